"""The block of notes and rules that opens a session."""

from collections.abc import Iterable, Sequence
from datetime import tzinfo

import numpy as np

from sidecar.engine import formulas
from sidecar.engine.ranking import candidates, rules
from sidecar.engine.ranking.query import Embed, Query
from sidecar.engine.ranking.rules import Rule
from sidecar.engine.storage.index import Index
from sidecar.engine.text import terms
from sidecar.engine.text.analysis import STANDS

TOKENS = 300
# Of one rule, when they do not all fit.
RULE_TOKENS = 100
# So many of the newest are considered, and as many of those that share the prompt's words.
CANDIDATES = 32


def considered(index: Index, query: Query) -> list[Rule]:
    statistics = index.statistics(query.ranges)
    weights = formulas.idf(statistics.frequencies, statistics.records)
    bodies = [*index.latest(CANDIDATES, flag=STANDS), *index.matching(query.ranges, weights, CANDIDATES, flag=STANDS)]
    return rules.stated(index, index.load(list(dict.fromkeys(bodies))))


def choose(
    index: Index, query: Query, embed: Embed, found: Sequence[Rule], tokens: float, zone: tzinfo | None
) -> dict[Rule, str]:
    """If not all fit, those closest to the prompt are taken."""
    standing = [rule for rule in found if rule.stands]
    lines = fitting(standing, tokens, zone)
    return (
        lines if len(lines) == len(standing) else fitting(_closest_first(index, query, embed, standing), tokens, zone)
    )


def budget(recall_tokens: float) -> int:
    return int(min(TOKENS, recall_tokens / 2))


def fitting(preferred: Sequence[Rule], tokens: float, zone: tzinfo | None) -> dict[Rule, str]:
    """Each rule with its line, the oldest first. Long ones are cut only if not all fit."""
    lines = {rule: rule.line(zone, tokens) for rule in preferred if rule.stands}
    if sum(terms.cost(f"{line}\n") for line in lines.values()) > tokens:
        offered, lines = lines, {}
        for rule in offered:
            line = rule.line(zone, RULE_TOKENS)
            if terms.cost(f"{line}\n") <= tokens:
                lines[rule] = line
                tokens -= terms.cost(f"{line}\n")
    return dict(sorted(lines.items(), key=lambda pair: pair[0].entry.order))


def _closest_first(index: Index, query: Query, embed: Embed, found: list[Rule]) -> list[Rule]:
    entries = [rule.entry for rule in found]
    cosines, *_ = candidates.similarities(index, entries, candidates.embedded(index, query, embed))
    starts = np.cumsum([0, *(len(entry.analysis.passages) for entry in entries)])
    asked = set(query.weights)

    def closeness(slot: int) -> tuple[float, tuple[int, int]]:
        meaning = np.nan_to_num(cosines[starts[slot] : starts[slot + 1]], nan=0.1).max(initial=0)
        shared = len(asked.intersection(terms.terms(terms.head(found[slot].text, RULE_TOKENS))))
        return float(meaning) + shared / (len(asked) + 1), entries[slot].order

    return [found[slot] for slot in sorted(range(len(found)), key=closeness, reverse=True)]


def ids(given: Iterable[Rule]) -> list[str]:
    """What a reader of these rules has: the whole of a short message that was only a rule."""
    whole = (rule for rule in given if not rule.has_task and terms.cost(rule.text) <= RULE_TOKENS)
    return [rule.entry.record.id for rule in whole]
