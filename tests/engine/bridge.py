"""A real engine process and a plain client for it."""

import http.client
import json
import os
import subprocess
import sys
import time
import uuid
from contextlib import closing
from urllib.parse import urlsplit

from sidecar.model.contract import DATABASE_VARIABLE, MODEL_VARIABLE, TOKEN_VARIABLE
from tests.support.home import SCRIPTS
from tests.support.postgres import add_member

TOKEN = "engine-test-token"
COMMAND = [sys.executable, "-m", "sidecar.engine", "--host", "127.0.0.1", "--recommended", "--port"]


def environment(database, model="none"):
    return os.environ | {TOKEN_VARIABLE: TOKEN, DATABASE_VARIABLE: str(database), MODEL_VARIABLE: model}


def until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.02)
    return value


def record(name, user, assistant="Noted.", *, at="2026-03-01T10:00:00Z", session=None, kind="exchange"):
    return {
        "id": name,
        "kind": kind,
        "at": at,
        "workspace": "w",
        "session": session,
        "user": user,
        "assistant": assistant,
        "author": "user",
    }


class Bridge:
    def __init__(self, env, command=(*COMMAND, "0"), **options):
        self.process = subprocess.Popen(
            command, env=env, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options
        )
        self.ready = json.loads(self.process.stdout.readline())
        self.url = self.ready["url"]

    def send(self, method, path, body=None, headers=None):
        with closing(http.client.HTTPConnection(urlsplit(self.url).netloc, timeout=60)) as connection:
            connection.request(method, path, body, headers or {})
            response = connection.getresponse()
            return response.status, json.load(response)

    def health(self):
        return self.send("GET", "/healthz")[1]

    def wait_until_embedded(self):
        until(lambda: (health := self.health())["embedding"]["state"] != "loading" and not health["indexBacklog"])

    def memory(self, user=None, workspace="w", agent="dsh"):
        scope = {"userId": user or uuid.uuid4().hex, "workspaceId": workspace, "agentId": agent}
        return Memory(self, {key: value for key, value in scope.items() if value})

    def token(self, user):
        return TOKEN

    def stop(self):
        """Returns all that the process printed after its ready line."""
        self.process.terminate()
        return "".join(self.process.communicate(timeout=20))


class TeamBridge(Bridge):
    """On PostgreSQL. Each user is a member, who is added at their first request."""

    tokens = {}

    def __init__(self, database, *arguments, model="none"):
        self.database = database
        command = [SCRIPTS / "dsh-memory", "bridge", "--database", database, *arguments]
        super().__init__(os.environ | {MODEL_VARIABLE: model}, command)

    def token(self, user):
        if (self.database, user) not in self.tokens:
            self.tokens[self.database, user] = add_member(self.database, user)
        return self.tokens[self.database, user]


class Memory:
    """The operations of one scope."""

    def __init__(self, bridge, scope):
        self.bridge, self.scope = bridge, scope

    def elsewhere(self, workspace, agent="dsh"):
        return self.bridge.memory(self.scope["userId"], workspace, agent)

    def in_session(self, session):
        return Memory(self.bridge, self.scope | {"sessionId": session})

    def post(self, operation, **fields):
        body = {"scope": self.scope, "caller": self.scope | {"authorizedOperations": [operation]}, **fields}
        headers = {"authorization": f"Bearer {self.bridge.token(self.scope['userId'])}"}
        return self.bridge.send("POST", f"/memory/{operation}", json.dumps(body), headers)

    def call(self, operation, **fields):
        status, reply = self.post(operation, **fields)
        assert status == 200, reply
        return reply.get("result", reply)

    def add(self, *records):
        return self.call("remember-many", records=records)["stored"]

    def recall(self, query, **fields):
        return self.call("recall-context", query=query, **fields)["contextText"]

    def search(self, query, **fields):
        return [hit["record"]["id"] for hit in self.call("search", query=query, **fields)["hits"]]

    def records(self, **fields):
        page = self.call("list", **fields)
        return page["records"] + (self.records(**fields | {"cursor": page["next"]}) if page["next"] else [])

    def ids(self, **fields):
        return [found["id"] for found in self.records(**fields)]
