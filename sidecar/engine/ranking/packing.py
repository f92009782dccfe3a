"""Filling the budget with threads: for each its subject, the passages that answer, its ending and later mentions."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from datetime import tzinfo

import numpy as np

from sidecar.engine.arrays import Array
from sidecar.engine.ranking import excerpts, mentions, scoring, threads
from sidecar.engine.ranking.candidates import Candidates
from sidecar.engine.ranking.excerpts import Excerpt
from sidecar.engine.ranking.threads import Thread
from sidecar.engine.storage.index import Entry, Index
from sidecar.engine.text import terms, turns
from sidecar.engine.text.analysis import CHORE, OBJECTS

# A side of at most this many tokens is shown whole, since its parts would cost about as much.
BRIEF_TOKENS, BRIEF_ENDING_TOKENS = 70, 110
# About what a further turn costs beside its passage, with its heading and its request, and with the heading alone.
TURN_TOKENS, HEADING_TOKENS = 30, 12
# So many of the best threads are searched for later mentions.
FOLLOWED = 3
# After this many passages did not fit, the budget counts as full: what would still fit is short rather than good.
MAX_MISSES = 6
# The cosine below which texts have nothing to do with each other.
ALIKE = 0.2
# Less holds little more than a heading.
LEAST_TOKENS = 15
# A request with fewer words needs the thread's first one beside it.
SUBJECT_WORDS = 4


@dataclass(frozen=True)
class Limits:
    tokens: float
    threads: int
    # How far below the best passage's log-odds one may be to bring in a thread. Within a thread, one more.
    margin: float


@dataclass
class Packer:
    index: Index
    found: Candidates
    scores: Array
    limits: Limits
    zone: tzinfo | None
    # The ids of records that the reader has, or must not be given.
    without: Collection[str] = ()
    # By passage, whether it may be given with its thread. By default any may.
    eligible: Array | None = None
    # By passage, whether it is the user's direction, which is worth giving without what was done about it.
    directions: Array | None = None
    chosen: list[Excerpt] = field(default_factory=list)
    _costs: list[float] = field(default_factory=list)
    _threads: list[Thread] = field(default_factory=list)
    # The records of which the user's side is shown. More of what they pasted would add little.
    _pasted: set[int] = field(default_factory=set)
    _said: list[set[int]] = field(default_factory=list)

    def pack(self) -> list[Excerpt]:
        """Greedily by likelihood per token, as for a knapsack. The best thread comes first."""
        found = self.found
        slots = np.argsort(-self.scores)[: int(self.limits.tokens / 12) + 8]
        slots = slots[~found.passages["idle"][slots]]
        slots = slots[self.scores[slots] >= -self.limits.margin - 1]
        owners, sizes = found.owner[slots], found.passages["tokens"][slots] + 4.0
        is_open, waiting, misses = np.zeros(len(found.entries), bool), np.ones(len(slots), bool), 0
        while misses < MAX_MISSES and waiting.any():
            worth = self.scores[slots] - np.log(sizes + TURN_TOKENS * ~is_open[owners])
            place = int(np.where(waiting, worth, -np.inf).argmax())
            waiting[place] = False
            entry, slot = found.entries[owners[place]], slots[place]
            taken = self._offer(entry, int(slot - found.starts[owners[place]]), float(self.scores[slot]))
            is_open[owners[place]] |= bool(taken)
            misses += taken is False
        return self.chosen

    def _offer(self, entry: Entry, number: int, score: float) -> bool | None:
        """Whether the passage fitted. None if it was not wanted."""
        rows = entry.analysis.passages
        start = int(rows["terms"][:number].sum())
        keys = set(entry.analysis.keys[start : start + int(rows["terms"][number])].tolist())
        if entry.record.id in self.without or not keys or any(keys <= other for other in self._said):
            return None
        if rows["by_user"][number] and rows["language"][number] < 50 and entry.body in self._pasted:
            return None
        place = next((place for place, thread in enumerate(self._threads) if entry in thread.turns), None)
        if place is not None and entry.has(CHORE) and entry not in self.chosen[place].shown and score < -1:
            return None
        if not self._is_eligible(entry, number) and not self._directs(entry, number):
            return None
        if place is None and not self._may_open(entry, score):
            return None
        least = rows["tokens"][number] + (place is None) * HEADING_TOKENS
        if self.chosen and least > self.limits.tokens - sum(self._costs):
            return False
        if place is None:
            taken = self._open(entry, number, score)
        else:
            taken = self._commit({place: _with(self.chosen[place], entry, number)})
        if taken:
            self._said.append(keys)
            if rows["by_user"][number]:
                self._pasted.add(entry.body)
        return taken

    def _is_eligible(self, entry: Entry, number: int) -> bool:
        return self.eligible is None or bool(self.eligible[self.found.rows[entry.body].start + number])

    def _directs(self, entry: Entry, number: int) -> bool:
        return self.directions is not None and bool(self.directions[self.found.rows[entry.body].start + number])

    def _may_open(self, entry: Entry, score: float) -> bool:
        """A record needs some likeness to the prompt of its own, however good its neighbours and its wording."""
        scores = scoring.explain(self.found, entry, score)
        is_alike = scores["words"] > 0 or scores.get("meaning", 0) >= ALIKE
        return len(self.chosen) < self.limits.threads and score >= -self.limits.margin and is_alike

    def _open(self, entry: Entry, number: int, score: float) -> bool:
        thread = threads.around(self.index, [entry])[entry.body]
        if self._is_eligible(entry, number):
            excerpt = self._framed(thread, entry, number, score)
        else:
            excerpt = self._bare(thread, entry, number, score)
        place = len(self.chosen)
        changes, opened = {place: excerpt}, [thread]
        later = (
            mentions.latest(self.index, excerpt.text(None).partition("\n")[2], thread.turns[-1])
            if place < FOLLOWED
            else None
        )
        if later and later[0].record.id not in self.without:
            other = next((other for other, each in enumerate(self._threads) if later[0] in each.turns), None)
            if other is None:
                opened.append(threads.around(self.index, [later[0]])[later[0].body])
                changes[place + 1] = self._framed(opened[1], *later, score)
            else:
                changes[other] = _with(self.chosen[other], later[0], later[1])
        if self._commit(changes):
            self._threads += opened
            return True
        if self.chosen:
            return False
        # Short of room for even the best thread, its last word goes alone.
        last, last_number = later or next(
            ((turn, self._best(turn)) for turn in thread.ending(entry)[-1:]), (entry, number)
        )
        alone = Excerpt(last, last_number, scores=excerpt.scores, cap=self.limits.tokens - 1).adding(last, last_number)
        if self.limits.tokens >= LEAST_TOKENS and self._commit({0: alone}):
            self._threads.append(Thread((last,)))
        return bool(self.chosen)

    def _lead(self, entry: Entry, number: int, score: float) -> Excerpt:
        return _with(Excerpt(entry, number, scores=scoring.explain(self.found, entry, score)), entry, number)

    def _framed(self, thread: Thread, entry: Entry, number: int, score: float) -> Excerpt:
        excerpt = self._lead(entry, number, score)
        if number < entry.first_reply and _answers(entry):
            excerpt = _with(excerpt, entry, self._best(entry))
        if thread.subject.record.id not in self.without and turns.subject_size(entry.request) < SUBJECT_WORDS:
            excerpt = excerpt.adding(thread.subject)
        if (place := thread.turns.index(entry)) and turns.chooses(terms.head(entry.record.user, 60)):
            offer = thread.turns[place - 1]
            if offer.record.id not in self.without and _answers(offer):
                excerpt = _with(excerpt, offer, self._best(offer), BRIEF_ENDING_TOKENS)
        for turn in thread.ending(entry):
            if turn.record.id not in self.without:
                excerpt = _with(excerpt, turn, self._best(turn), BRIEF_ENDING_TOKENS)
        return excerpt

    def _bare(self, thread: Thread, entry: Entry, number: int, score: float) -> Excerpt:
        """The user's words, and their last objection to what came of them."""
        excerpt = self._lead(entry, number, score)
        for turn in thread.ending(entry):
            if turn.has(OBJECTS) and turn.record.id not in self.without:
                excerpt = _with(excerpt, turn, 0)
        return excerpt

    def _best(self, turn: Entry) -> int:
        """The number of its reply's best passage, or of the user's first if the reply says nothing."""
        if not _answers(turn):
            return 0
        if turn.body not in self.found.rows:
            return turn.first_reply
        return turn.first_reply + int(self.scores[self.found.rows[turn.body]][turn.first_reply :].argmax())

    def _commit(self, changes: Mapping[int, Excerpt]) -> bool:
        costs = dict(enumerate(self._costs))
        costs |= {place: terms.cost(each.text(self.zone) + excerpts.SEPARATOR) for place, each in changes.items()}
        if sum(costs.values()) > self.limits.tokens:
            return False
        merged = dict(enumerate(self.chosen)) | dict(changes)
        self.chosen, self._costs = (
            [merged[place] for place in sorted(merged)],
            [costs[place] for place in sorted(costs)],
        )
        return True


def _answers(turn: Entry) -> bool:
    return not turn.analysis.passages["idle"][turn.first_reply :].all()


def _with(excerpt: Excerpt, turn: Entry, number: int, brief: int = BRIEF_TOKENS) -> Excerpt:
    rows = turn.analysis.passages
    side = np.flatnonzero(rows["by_user"] == rows["by_user"][number])
    return excerpt.adding(turn, *(side.tolist() if rows["tokens"][side].sum() <= brief else [number]))
