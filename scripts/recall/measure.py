"""The figures of docs/recall.md, from the engine's ranking alone."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from statistics import mean

from scripts.recall.histories import Prompt
from scripts.recall.memory import Memory
from sidecar.engine.ranking.parameters import Parameters
from sidecar.engine.ranking.query import Embed
from sidecar.engine.text.terms import cost

Marks = dict[str, list[float]]


def marks(memories: Sequence[Memory], parameters: Parameters, embed: Embed) -> Iterator[tuple[str, float, str]]:
    """Each figure's name, a prompt's mark for it, and what that prompt was given."""
    for memory in memories:
        history = memory.history
        for question in history.questions:
            given = memory.converse(question, parameters, embed)
            text = "\n".join(f"{each.standing}\n{each.threads}" for each in given)
            told = f"{question.query}\n{given[-1].recalled.odds}\n{text}"
            yield "hit", question.is_hit(text), told
            yield f"hit/{question.kind}", question.is_hit(text), ""
            if question.kind != "resume":
                yield "hit/later" if question.before else "hit/first", question.is_hit(text), ""
            if question.stale:
                yield "misled", question.is_misled(text), ""
        for prompt in (*(Prompt(query=each) for each in history.unrelated), *history.followups):
            last = memory.converse(prompt, parameters, embed)[-1]
            where = "later" if prompt.before else "first"
            yield f"quiet/{where}", not last.threads, f"{prompt.query}\n{last.recalled.odds}\n{last.threads}"
            yield f"tokens/{where}", cost(last.threads), ""


def measure(memories: Sequence[Memory], parameters: Parameters, embed: Embed, *, show_misses: bool = False) -> Marks:
    found: Marks = defaultdict(list)
    for name, mark, told in marks(memories, parameters, embed):
        found[name].append(mark)
        if show_misses and told and not mark:
            print(f"### {name}: {told}\n")
    return found


def line(name: str, *measured: Mapping[str, list[float]]) -> str:
    figures = sorted({figure for each in measured for figure in each})
    pooled = {figure: round(mean(mark for each in measured for mark in each.get(figure, ())), 2) for figure in figures}
    return f"{name}: {json.dumps(pooled)}"
