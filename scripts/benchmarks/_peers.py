"""Another program, timed on the same history. It runs under that program's Python: `_peers.py KIND HISTORY FOLDER`.

It prints a line once it is ready, and then for each prompt that it reads, as a JSON line, the milliseconds it took.
"""

import contextlib
import itertools
import json
import os
import shutil
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

Exchanges = list[dict[str, str]]
Timed = Callable[[str], float]


@contextlib.contextmanager
def mempalace(exchanges: Exchanges, folder: Path) -> Iterator[Timed]:
    """Its own miner and search with their defaults, called in its process."""
    os.environ |= {"ANONYMIZED_TELEMETRY": "False", "ORT_DISABLE_TELEMETRY": "1"}
    from mempalace.convo_miner import mine_convos
    from mempalace.searcher import search_memories

    (logs := folder / "logs").mkdir()
    for number, (_, session) in enumerate(itertools.groupby(exchanges, lambda exchange: exchange["session"])):
        lines = (
            {"type": role, "timestamp": exchange["at"], "message": {"role": role, "content": exchange[role]}}
            for exchange in session
            for role in ("user", "assistant")
        )
        (logs / f"{number}.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
    mine_convos(str(logs), str(folder / "palace"))

    def search(prompt: str) -> float:
        started = time.perf_counter()
        assert search_memories(prompt, str(folder / "palace"), n_results=20)["results"]
        return (time.perf_counter() - started) * 1000

    yield search


@contextlib.contextmanager
def checkout(exchanges: Exchanges, folder: Path) -> Iterator[Timed]:
    """The checkout in the working directory, through its shim and daemon, each recall directly after a write."""
    from tests.support.home import ThrowawayHome
    from tests.support.host import Host
    from tests.support.waiting import wait_until

    with ThrowawayHome(folder / "home") as home:
        home.env["HF_HUB_CACHE"] = os.environ["HF_HUB_CACHE"]
        store, scope = home.folder("store") / "memory.sqlite", json.loads(os.environ["BENCH_SCOPE"])
        if filled := os.environ.get("BENCH_STORE"):
            shutil.copy(filled, store)
        home.write_row(engine="builtin", databasePath=str(store), scope=scope, idleExitMs=1_800_000)
        host, written = Host(home), itertools.cycle(exchanges)
        if not filled:
            records = (
                {**each, "id": f"m{n}", "kind": "exchange", "workspace": None} for n, each in enumerate(exchanges)
            )
            (file := folder / "history.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
            home.run("import", str(file), "--here", "--yes")

        def settle() -> None:
            def is_idle() -> bool:
                # Each look costs a process, which would slow the embedding.
                time.sleep(1)
                backend = home.status()["backends"][0]
                return (
                    not backend["pending"]
                    and not backend.get("indexBacklog")
                    and (backend["embedding"] or {}).get("state") == "ready"
                )

            wait_until(is_idle, "the history to be embedded", timeout=3600)

        def recall(prompt: str) -> float:
            exchange = next(written)
            host.turn(exchange["user"], exchange["assistant"])
            waited = host.turn(prompt, reason="aborted").waited_ms
            # The exchange is embedded before the next side is timed.
            time.sleep(0.7)
            return waited

        host.turn("Start the engine.", reason="aborted")
        settle()
        yield recall


def main() -> None:
    kind, history, folder = sys.argv[1:]
    sys.path[0], out = str(Path.cwd()), sys.stdout
    exchanges = json.loads(Path(history).read_text("utf-8").partition("\n")[0])["exchanges"]
    with (
        contextlib.redirect_stdout(None),
        {"mempalace": mempalace, "checkout": checkout}[kind](exchanges, Path(folder)) as timed,
    ):
        print("ready", file=out, flush=True)
        for line in sys.stdin:
            print(timed(json.loads(line)), file=out, flush=True)


if __name__ == "__main__":
    main()
