"""The built-in engine's file and models, as the commands show them."""

import json
import shutil
import sqlite3
from contextlib import closing, suppress

import pytest

from sidecar.engine import models
from tests.support.home import ThrowawayHome
from tests.support.waiting import wait_until


def import_notes(home, texts):
    lines = [
        {"id": f"n{n}", "kind": "note", "at": "2026-03-01T12:00:00Z", "workspace": "w", "user": text}
        for n, text in enumerate(texts)
    ]
    (file := home.root / "notes.jsonl").write_text("".join(f"{json.dumps(line)}\n" for line in lines))
    home.run("import", file, "--here", "--yes")


def findings(home, check):
    report = json.loads(home.run("doctor", "--json", check=False).stdout)
    return [(each["status"], each["detail"]) for each in report["checks"] if each["check"] == check]


def test_a_copy_of_the_running_store_alone_restores_into_a_home_that_has_another_user(home, tmp_path):
    home.write_row(idleExitMs=60_000)
    home.run("remember", "The staging port is 7200.")

    def copied():
        with (
            suppress(sqlite3.DatabaseError),
            closing(sqlite3.connect(shutil.copy(home.files.builtin_database, copy))) as db,
        ):
            return db.execute("SELECT 1 FROM records").fetchall()

    copy = tmp_path / "copy.sqlite"
    wait_until(copied, "the file alone to hold the note", timeout=10)
    with ThrowawayHome(tmp_path / "new") as fresh:
        fresh.write_row()
        assert "Nothing found" in fresh.run("search", "staging", cwd=home.project).stdout
        fresh.run("stop")
        shutil.copy(copy, fresh.files.builtin_database)

        assert "7200" in fresh.run("search", "staging", cwd=home.project).stdout


def test_a_store_that_is_deleted_while_in_use_begins_again_and_status_says_so(home):
    home.write_row(idleExitMs=60_000)
    home.run("remember", "before")
    home.files.builtin_database.unlink()
    home.run("remember", "after")

    assert "was deleted" in home.run("status").stdout
    home.run("stop")
    assert [record["user"] for record in home.export()] == ["after"]


def test_a_damaged_store_exports_what_can_be_read_and_counts_the_rest(home):
    home.write_row(idleExitMs=60_000)
    import_notes(home, [f"Parcel number {n} arrived on time." for n in range(1500)])
    home.run("stop")
    with home.files.builtin_database.open("r+b") as file:
        file.seek(file.read().index(b"Parcel number 700 ") // 4096 * 4096)
        file.write(bytes(4096))

    done = home.run("export", "--all", check=False)

    saved = [line for line in done.stdout.splitlines() if "Parcel" in line]
    assert 1300 < len(saved) < 1500
    assert (done.returncode, f"{1500 - len(saved)} memories could not be read" in done.stderr) == (1, True)
    assert "is damaged" in home.run("status").stdout


def test_search_labels_a_global_note_and_reaches_every_match(home):
    home.write_row(idleExitMs=60_000)
    import_notes(home, [f"Parcel {n} arrived." for n in range(12)])
    home.run("remember", "--global", "Parcel lockers need a code.")

    first, second = (home.run("search", "parcel", *more).stdout for more in ([], ["--offset", "10"]))

    assert ("--offset 10" in first, "--offset" in second) == (True, False)
    assert len({line for line in (first + second).splitlines() if "Parcel" in line}) == 13
    assert "(every workspace)" in home.run("search", "lockers").stdout


@pytest.mark.parametrize("variable", ["HF_HOME", "HUGGINGFACE_HUB_CACHE"])
def test_install_the_engine_and_doctor_look_for_the_models_in_one_place(home, variable):
    for name in models.wanted(None).values():
        models.fetch(name)
    folder = home.folder("models")
    (home.path / ".env").write_text(f"{variable}={folder / 'hub' if variable.endswith('CACHE') else folder}\n")
    install = ("install", "--engine=builtin", "--no-model", "--set=startupTimeoutMs=60000")
    assert "words alone" in home.run(*install).stdout
    [(status, detail)] = findings(home, "model")
    assert (status, str(folder / "hub") in detail) == ("warn", True)

    (folder / "hub").symlink_to(models.cache())
    assert "words alone" not in home.run(*install).stdout
    assert findings(home, "model") == [("ok", f"{models.ENGLISH} and {models.MULTILINGUAL}")]
