"""What to put before the model, by a deadline."""

import asyncio
import functools
import time
from collections.abc import Collection
from datetime import datetime
from typing import Any

from sidecar.backends.protocol import BackendError, Query, Recalled
from sidecar.daemon.attachment import Attachment
from sidecar.dsh.fold import instant, is_off, is_subagent, switch_in
from sidecar.model.errors import SidecarError
from sidecar.model.frame import framed
from sidecar.model.settings import Settings
from sidecar.model.text import storable
from sidecar.redaction import PRIVATE, REDACTED, redact
from sidecar.redaction.gate import clean_ends, prompts
from sidecar.service.capture import LONG_TEXT, Intake
from sidecar.service.given import Sessions
from sidecar.service.workspaces import Scope
from sidecar.system.log import log

# A long prompt is mostly a paste; the question stands before or after it.
QUERY_END_CHARS = 2000
# So that the shim hears why, rather than nothing.
REPLY_SECONDS = 0.04


async def answer(client: Attachment, intake: Intake, sessions: Sessions, request: dict[str, Any]) -> dict[str, Any]:
    """The reply to the shim's `recall`. A failure is a notice in it, never an error."""
    began, header, channel = time.monotonic(), request["header"], client.channel
    said = prompts(request["messages"])
    if not said or not _wanted(client.settings, request, said):
        return {"text": None}
    session = storable(header["id"])
    scope = intake.scope(client.settings, header.get("cwd"), session)
    where = {"phase": "recall", "session": session, "turn": request["turn"]}
    seconds = request["timeoutMs"] / 1000
    recalled = Recalled()
    failure: SidecarError | None = None
    try:
        async with asyncio.timeout(max(seconds - REPLY_SECONDS, seconds / 2)):
            if not await channel.courier.barrier(scope.key, seconds / 2):
                log.warning("read before write", **where)
            recalled = await look_up(client, scope, session, "\n\n".join(said), sessions.carried(request["context"]))
    except TimeoutError:
        failure = BackendError("the backend did not answer within recallTimeoutMs; run `dsh-memory doctor`")
    except SidecarError as error:
        failure = error
    channel.note("recall", failure)
    text = injection(client.settings, recalled)
    counts = {"ms": round((time.monotonic() - began) * 1000, 1), "chars": len(text or "")}
    if failure:
        log.warning("recall failed", error=failure, **where, **counts)
    else:
        log.info("recalled", **where, **counts)
    report = {"at": instant(time.time()), "session": session, "turn": request["turn"], "workspace": scope.workspace}
    report |= {**counts, "memories": recalled.memories, "error": failure and str(failure)}
    sessions.record(channel.key, report, text, request["id"], recalled.ids)
    return {"text": text, "notices": [f"a turn went on without memory: {failure}"] if failure else channel.notices()}


async def look_up(client: Attachment, scope: Scope, session: str | None, said: str, had: Collection[str]) -> Recalled:
    ends = functools.partial(clean_ends, said, QUERY_END_CHARS)
    text = await asyncio.to_thread(ends) if len(said) > LONG_TEXT else ends()
    if not text.replace(PRIVATE, "").replace(REDACTED, "").strip():
        return Recalled()
    return await client.channel.backend.recall(Query(scope, session, text, client.settings, had))


def injection(settings: Settings, recalled: Recalled) -> str | None:
    """Redacted again, since a store that others wrote may hold credentials."""
    if not recalled.text.strip():
        return None
    return framed(redact(storable(recalled.text)), settings.recall_max_chars, f"{datetime.now().astimezone():%Y-%m-%d}")


def _wanted(settings: Settings, request: dict[str, Any], said: list[str]) -> bool:
    if not settings.recall or (is_subagent(request["header"]) and not settings.include_subagents):
        return False
    return not is_off(request["switches"]) and all(switch_in(text) is None for text in said)
