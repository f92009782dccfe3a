"""A home that the first release wrote, with that release's own code from the repository's history."""

import json
import re
import shutil
import subprocess
import sys

import psutil

from tests.support.git import git, repository
from tests.support.home import BUILTIN, CHECKOUT, PATIENT, ThrowawayHome
from tests.support.host import Host
from tests.support.waiting import wait_until

RELEASE = "9eeecb5"
PORT = "The staging database listens on port 7100."
CHINESE = "打印机在四楼的茶水间旁边。"
QUEUED = "The nightly export goes to the heron bucket."


def unpack_release(folder):
    archive = subprocess.check_output(["git", "archive", RELEASE, "sidecar", "plugin_shim"], cwd=CHECKOUT)
    subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)


def test_a_released_homes_workspaces_merge_into_projects_and_keep_every_memory(home, tmp_path):
    release = home.folder("release")
    unpack_release(release)

    def old(*arguments, cwd=None):
        command = [sys.executable, "-P", "-m", "sidecar", *arguments]
        return home.execute(command, cwd=cwd, env={"PYTHONPATH": str(release)}).stdout

    one = repository(home.root / "one", "https://example.org/acme/app.git")
    two = repository(home.root / "two", "git@example.org:acme/app")
    alone, plain = repository(home.root / "alone"), home.folder("plain")
    old("install", "--no-model", *(f"--set={key}={value}" for key, value in (PATIENT | BUILTIN).items()))
    for folder in (one, two, alone, plain, lost := home.folder("lost")):
        old("remember", f"Said in {folder.name}.", cwd=folder)
    export = home.scratch / "export.jsonl"
    export.write_text(old("export", "--all"), "utf-8")
    old("stop")
    shutil.rmtree(release / "sidecar")
    renamed = lost.rename(home.root / "renamed")

    def said(cwd, home=home):
        return [record["user"] for record in home.export(cwd=cwd)]

    assert said(one) == ["Said in one.", "Said in two."]
    assert said(alone) + said(plain) == ["Said in alone.", "Said in plain."]
    assert home.run("import", export).stdout == "Added 0 records; 5 already stored.\n"
    assert f"dsh-memory move {lost}" in home.run("list", cwd=renamed).stdout
    git(two, "remote", "set-url", "origin", "https://example.org/acme/fork")
    assert (said(one), said(two)) == (["Said in one."], ["Said in two."])

    with ThrowawayHome(tmp_path / "second") as second:
        second.write_row()
        assert "Added 5 records" in second.run("import", export).stdout
        assert "dsh-workspace" not in second.run("workspaces").stdout
        [name] = re.findall(r'(\S+) has 1 memory, the latest "Said in plain', second.run("list").stdout)
        second.run("move", name)
        assert said(None, second) == ["Said in plain."]


def test_a_released_home_opens_whole_and_its_row_and_shim_carry_on(home, new_dsh, model):
    release = home.folder("release")
    unpack_release(release)
    before = {"PYTHONPATH": str(release)}

    def old(*arguments):
        return home.execute([sys.executable, "-P", "-m", "sidecar", *arguments], env=before).stdout

    def old_records():
        return [json.loads(line) for line in old("export", "--all").splitlines()]

    settings = PATIENT | BUILTIN
    old("install", "--no-model", *(f"--set={key}={value}" for key, value in settings.items()))
    assert old("--version").strip() == "0.1.0"
    config = settings | {"command": [sys.executable, "-P", "-m", "sidecar"]}
    host = Host(home, config, env=before, shim=home.files.shim / "index.mjs")
    for text in (PORT, CHINESE, "The cache holds 40 entries.", "My locker code is written on the door."):
        host.turn(text)
    old("remember", "Prices are integers, in cents.")
    old("remember", "--global", "Answer in British English.")
    wait_until(lambda: len(old_records()) == 6, "the records")
    ids = {record["user"]: record["id"] for record in old_records()}
    old("edit", ids["The cache holds 40 entries."], "The cache holds 80 entries.")
    old("forget", ids["My locker code is written on the door."])
    new_dsh.headless("This run is off the record.", env=before | {"DSH_MEMORY": "off"})
    written = old_records()
    export = home.scratch / "export.jsonl"
    export.write_text(old("export", "--all"), "utf-8")
    psutil.Process(json.loads(old("status", "--json"))["backends"][0]["pid"]).suspend()
    host.turn(QUEUED)
    wait_until(lambda: json.loads(old("status", "--json"))["backends"][0]["pending"], "the turn to be queued")
    home.kill_daemon()

    shutil.rmtree(release / "sidecar")

    assert "7100" in host.turn("Which port does the staging database listen on?").recalled
    assert home.status()["daemon"]["version"] != "0.1.0"
    assert "Remembered" in host.command("/memory remember Deploys happen on Tuesdays.")["text"]
    records = home.wait_for_records(len(written) + 3, "--all")
    assert [{key: record[key] for key in written[0]} for record in records[: len(written)]] == written
    assert records[len(written)]["user"] == QUEUED
    assert "80 entries" in home.run("search", "cache entries").stdout
    assert CHINESE in home.run("search", "打印机").stdout

    home.run("import", "--all")
    home.run("import", export)
    assert home.export("--all") == records

    home.run("stop")
    new_dsh.headless("Where does the nightly export go?")
    assert "heron bucket" in "".join(model.requests[-1].memories)
