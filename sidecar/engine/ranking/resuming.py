"""What the last sessions were about and how they ended, for a prompt that has no subject to search for."""

from collections import Counter
from collections.abc import Collection, Iterator
from datetime import tzinfo

from sidecar.engine.ranking import excerpts
from sidecar.engine.ranking.excerpts import Excerpt
from sidecar.engine.storage.index import ALWAYS, PER_TEMPLATE, Entry, Index, Period
from sidecar.engine.text import prose, terms, turns
from sidecar.engine.text.analysis import SUBSTANTIAL

TOKENS = 700
LOOKED_AT = 80
LAST_TURNS = 3
# A session of one exchange with a shorter reply answered a passing question.
WORK_TOKENS = 60


def last_session(index: Index, without: Collection[str], tokens: float, zone: tzinfo | None) -> list[Excerpt]:
    """Of the last session that did real work."""
    sessions = list(_sessions(index, without, ALWAYS))
    worked = (
        each
        for each in sessions
        if len(each) > 1 or terms.cost(each[0].record.assistant) >= WORK_TOKENS or not turns.asks(each[0].record.user)
    )
    session = next(worked, sessions[0] if sessions else None)
    return _digest(session, tokens, zone) if session else []


def period(index: Index, without: Collection[str], when: Period, tokens: float, zone: tzinfo | None) -> list[Excerpt]:
    """Of each session in the period, as far as they fit."""
    sessions = list(_sessions(index, without, when))[: max(1, int(tokens // 120))]
    return [excerpt for session in sessions for excerpt in _digest(session, tokens / len(sessions), zone)]


def _sessions(index: Index, without: Collection[str], when: Period) -> Iterator[list[Entry]]:
    """The turns of each that came to anything, in order. The session that was last active comes first."""
    entries = index.load(index.latest(LOOKED_AT, period=when))
    runs = Counter(entry.analysis.template for entry in entries if entry.analysis.template)
    sessions: dict[object, list[Entry]] = {}
    for entry in entries:
        if (
            entry.record.id not in without
            and entry.record.kind != "note"
            and entry.record.member is None
            and runs[entry.analysis.template] < PER_TEMPLATE
        ):
            sessions.setdefault(entry.record.session or entry.body, []).insert(0, entry)
    for session in sessions.values():
        work = [turn for turn in session if turn.has(SUBSTANTIAL)]
        # Asking where things stood is not work, unless more came of it than a short answer.
        while work and _only_asks(work[0]):
            del work[0]
        if work:
            yield work


def _only_asks(turn: Entry) -> bool:
    said = prose.own_text(turn.record.user)
    if not said or turns.subject_size(said) >= 1:
        return False
    return turns.asks(said) or terms.cost(turn.record.assistant) < WORK_TOKENS


def _digest(session: list[Entry], tokens: float, zone: tzinfo | None) -> list[Excerpt]:
    """The requests say what it was about, and the last replies how it ended."""
    last = session[-LAST_TURNS:][::-1]
    named = [turn for turn in (*session[:-8][:3], *session[-8:]) if turns.subject_size(turn.request) >= 2]
    places = [
        ((place + 1) * 2**age, turn, number)
        for age, turn in enumerate(last)
        for place, number in enumerate(_telling(turn))
    ]
    # The last reply gets twice the room of the one before it.
    offers = [(turn, [number]) for _, turn, number in sorted(places, key=lambda each: each[0])]
    offers[1:1] = [(turn, []) for turn in (*named[-1:], *named[:1])]
    offers += [(turn, []) for turn in (*last, *named[::-1])]
    excerpt = Excerpt(last[0], last[0].first_reply)
    for turn, numbers in offers[:30]:
        longer = excerpt.adding(turn, *numbers)
        if terms.cost(longer.text(zone) + excerpts.SEPARATOR) <= tokens:
            excerpt = longer
    return [excerpt] if excerpt.shown else []


def _telling(turn: Entry) -> list[int]:
    """A reply's opening says what was done and its close what is left. Code says neither."""
    rows = turn.analysis.passages
    numbers = [number for number in range(turn.first_reply, len(rows)) if rows["language"][number] > 50]
    return list(dict.fromkeys([*numbers[:2], *numbers[-1:], *numbers[2:8]]))
