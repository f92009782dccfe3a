"""Fit the ranking's weights, measure recall, or replay a history: `python -m scripts.recall --help`."""

import argparse
import json
import tempfile
from collections import defaultdict
from dataclasses import asdict
from pathlib import Path

from scripts.recall import fit, histories
from scripts.recall.measure import line, measure
from scripts.recall.memory import Memory, by_meaning
from sidecar.engine.ranking import parameters
from sidecar.engine.recall import by_words

OWN_SETS = sorted((Path(__file__).parents[2] / "tests" / "engine" / "histories").glob("*.jsonl"))


def stored(paths: list[Path]) -> dict[str, list[Memory]]:
    return {path.stem: [Memory.kept(history) for history in histories.read(path)] for path in paths}


def run_fit(args: argparse.Namespace) -> None:
    sets, real = stored([*args.real, *args.also]), [path.stem for path in args.real]
    cases = fit.collect(sets, real)
    fitted = cases.fit()
    parameters.FILE.write_text(json.dumps(asdict(fitted), indent=2) + "\n", "utf-8")
    left_out = {name: measure(memories, cases.fit(name), by_meaning) for name, memories in sets.items()}
    for name, marks in left_out.items():
        print(line(f"{name}, left out", marks), flush=True)
    print(line("the real ones, each left out", *(left_out[name] for name in real)), flush=True)
    for model, weights in asdict(fitted).items() if args.ablate else ():
        for feature in (f"{model}.{name}" for name in weights if name != "bias" and model != "word_evidence"):
            without = (measure(sets[name], cases.fit(name, feature), by_meaning) for name in real)
            print(line(f"the same without {feature}", *without), flush=True)


def run_measure(args: argparse.Namespace) -> None:
    embed, measured = by_words if args.no_model else by_meaning, []
    for name, memories in stored(args.sets or OWN_SETS).items():
        measured.append(measure(memories, parameters.FITTED, embed, show_misses=args.misses))
        print(line(name, measured[-1]), flush=True)
    print(line("pooled", *measured))


def run_replay(args: argparse.Namespace) -> None:
    (history,) = histories.read(args.history)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        replay(Memory(Path(folder, "replay.sqlite"), history))


def replay(memory: Memory) -> None:
    has = defaultdict[str, list[str]](list)
    for record in memory.history.records():
        session = record.session or ""
        first = session not in has
        given = memory.give(record.user, session, has[session], parameters.FITTED, by_meaning, first=first)
        row = {"first": first, "prompt": record.user, "standing": given.standing, "threads": given.threads}
        print(json.dumps({**row, "silence": given.recalled.silence, **given.recalled.odds}, ensure_ascii=False))
        memory.add([record])
        has[session] += [record.id, *given.ids]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m scripts.recall")
    commands = parser.add_subparsers(required=True)
    command = commands.add_parser(
        "fit", help="write parameters.json, and measure each set with weights fitted without it"
    )
    command.add_argument("real", nargs="+", type=Path, help="histories of real sessions")
    command.add_argument("--also", nargs="*", type=Path, default=[], help="other sets, which weigh less")
    command.add_argument("--ablate", action="store_true", help="measure again without each feature")
    command.set_defaults(run=run_fit)
    command = commands.add_parser("measure", help="measure with the weights in parameters.json")
    command.add_argument("sets", nargs="*", type=Path, help="by default, those of the tests")
    command.add_argument("--no-model", action="store_true")
    command.add_argument("--misses", action="store_true", help="print what was given wherever that was wrong")
    command.set_defaults(run=run_measure)
    command = commands.add_parser(
        "replay", help="print what each turn of a history would have been given, as JSON lines"
    )
    command.add_argument("history", type=Path)
    command.set_defaults(run=run_replay)
    args = parser.parse_args()
    args.run(args)


if __name__ == "__main__":
    main()
