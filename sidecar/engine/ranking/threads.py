"""Threads: the turn that names a subject, and the turns after it that only carry on."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise

from sidecar.engine.storage.index import Entry, Index
from sidecar.engine.text.analysis import CHORE, CONTINUES, OBJECTS, SUBSTANTIAL

# How many turns to either side of a match are looked at.
REACH = 6
# The cohesion from which a turn follows on from the one before: if its wording hints at that, and if not.
HINTED, UNHINTED = 0.2, 0.7
# A turn with fewer terms shares few with any other.
BRIEF = 40


@dataclass(frozen=True)
class Thread:
    turns: tuple[Entry, ...]

    @property
    def subject(self) -> Entry:
        return self.turns[0]

    def ending(self, after: Entry) -> list[Entry]:
        """Of the later turns: the last that objected, and the last that came to anything."""
        later = [turn for turn in self.turns if turn.order > after.order and turn.has(SUBSTANTIAL)]
        objections = [turn for turn in later if turn.has(OBJECTS)]
        outcomes = [turn for turn in later if not turn.has(CHORE)]
        return list(dict.fromkeys(objections[-1:] + outcomes[-1:]))


def cohesion(one: Entry, other: Entry) -> float:
    """The share of the shorter turn's terms that the longer has: Hearst's lexical cohesion."""
    fewer = min(len(one.vocabulary), len(other.vocabulary))
    return len(one.vocabulary & other.vocabulary) / fewer if fewer >= BRIEF else HINTED


def follows(turn: Entry, earlier: Entry) -> bool:
    return turn.has(OBJECTS) or cohesion(turn, earlier) >= (HINTED if turn.has(CONTINUES) else UNHINTED)


def around(index: Index, entries: Sequence[Entry], reach: int = REACH) -> dict[int, Thread]:
    """The thread of each entry, by its body. Entries of one thread may see different parts of a very long one."""
    neighbours = index.neighbours([entry.body for entry in entries], reach)
    known = {entry.body: entry for entry in entries}
    wanted = {body for each in neighbours.values() for body in (*each.before, *each.after)}
    known |= {entry.body: entry for entry in index.load(sorted(wanted - set(known)))}

    def conversation(bodies: Iterable[int]) -> list[Entry]:
        return [known[body] for body in bodies if body in known and known[body].record.kind != "note"]

    threads = {}
    for entry in entries:
        run = [entry]
        if entry.record.kind != "note" and entry.body in neighbours:
            for earlier in conversation(neighbours[entry.body].before):
                if not follows(run[0], earlier):
                    break
                run.insert(0, earlier)
            for later in conversation(neighbours[entry.body].after):
                if not follows(later, run[-1]):
                    break
                run.append(later)
        threads[entry.body] = Thread(tuple(run))
    return threads


def of_record(index: Index, record_id: str, reach: int = 2 * REACH) -> Thread | None:
    """The thread that holds the record with this id."""
    entries = index.load(index.find([record_id]))[:1]
    return next(iter(around(index, entries, reach).values()), None)


def links(index: Index, record_ids: Sequence[str]) -> dict[str, str]:
    """For each of these records that carries on a thread, the id of the turn before it."""
    found = around(index, index.load(index.find(record_ids)), reach=2).values()
    pairs = {later.record.id: earlier.record.id for thread in found for earlier, later in pairwise(thread.turns)}
    return {name: pairs[name] for name in record_ids if name in pairs}
