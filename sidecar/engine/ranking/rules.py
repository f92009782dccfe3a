"""What stands: the user's notes, and the lasting instructions in their own prose that they did not take back."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import tzinfo

import numpy as np

from sidecar.engine.ranking import excerpts
from sidecar.engine.ranking.query import key_ranges
from sidecar.engine.storage.index import PER_TEMPLATE, Entry, Index
from sidecar.engine.text import instructions, prose, terms, turns
from sidecar.engine.text.analysis import REPLACES, RETRACTS
from sidecar.engine.text.brevity import clipped
from sidecar.engine.text.instructions import Instruction

REFERENT_TOKENS = 50
# How many turns later a "stop doing that" can still mean the rule.
REACH = 3
# The most notes that are read for what they replace.
REPLACEMENTS = 1000


@dataclass(frozen=True)
class Rule:
    """All that stands of one record."""

    entry: Entry
    sentences: tuple[str, ...]
    everywhere: bool
    # What it refers to, if it leans on the turn before.
    referent: str = ""
    # Sentences of it that no longer hold.
    withdrawn: tuple[str, ...] = ()
    # The latest remark that took back some of it, or may have.
    later: tuple[Entry, str] | None = None
    # The note whose quote retired it.
    retired_by: Entry | None = None

    @property
    def text(self) -> str:
        return " ".join(self.sentences)

    @property
    def stands(self) -> bool:
        return bool(self.sentences) and not (self.entry.dropped or self.retired_by)

    @property
    def has_task(self) -> bool:
        """Whether its record has more to say than the rule."""
        if self.entry.record.kind == "note":
            return self.entry.record.author != "user"
        rest = terms.head(self.entry.record.user, 400)
        for sentence in (*self.sentences, *self.withdrawn):
            rest = rest.replace(sentence, " ")
        return turns.subject_size(rest) >= 2

    def line(self, zone: tzinfo | None, tokens: float) -> str:
        line = f"- [{excerpts.date(self.entry, zone)}] {clipped(self.text, tokens)}"
        if self.referent:
            line += f" (said after: {self.referent})"
        if self.later:
            remark = clipped(self.later[1], REFERENT_TOKENS)
            line += f" (later, on {excerpts.date(self.later[0], zone)}: {remark})"
        return line


def stated(index: Index, entries: Sequence[Entry], *, only_everywhere: bool = False) -> list[Rule]:
    """The rules of these records, without those of templates, and with what they lean on."""
    found = [rule for entry in entries if (rule := _rule(entry, only_everywhere=only_everywhere))]
    templates = Counter(entry.analysis.template for entry in entries if entry.analysis.template)
    attached = Counter(rule.text for rule in found if rule.has_task)
    found = [
        rule
        for rule in found
        if (templates[rule.entry.analysis.template] < PER_TEMPLATE or (not rule.has_task and _was_heard(rule)))
        and (attached[rule.text] < PER_TEMPLATE or not rule.has_task)
    ]
    leaning = [rule.entry.body for rule in found if rule.entry.record.kind != "note" and instructions.leans(rule.text)]
    before = {body: index.load(each.before) for body, each in index.neighbours(leaning, 1).items()}
    referents = {body: _referent(earlier[0]) for body, earlier in before.items() if earlier}
    # Without the turn before, such a rule means nothing.
    found = [rule for rule in found if rule.entry.body in referents or rule.entry.body not in leaning]
    return [replace(rule, referent=referents.get(rule.entry.body, "")) for rule in found]


def _rule(entry: Entry, *, only_everywhere: bool) -> Rule | None:
    found = [(text, each) for text, each in _instructions(entry) if each.is_rule]
    found = [(text, each) for text, each in found if each.everywhere or not only_everywhere]
    return Rule(entry, tuple(text for text, _ in found), any(each.everywhere for _, each in found)) if found else None


def _instructions(entry: Entry) -> list[tuple[str, Instruction]]:
    """A teammate's record was analysed where it was the user's own."""
    said, found = instructions.source(entry.record), entry.analysis.instructions
    return [(said[each.start : each.end], each) for each in found] if entry.record.member is None else []


def _was_heard(rule: Rule) -> bool:
    """A rule that is said again and again gets a promise. A scheduled prompt gets a report."""
    return instructions.promises(rule.entry.record.assistant)


def _referent(earlier: Entry) -> str:
    """What was done comes last in a short reply, and first in a long one."""
    reply = earlier.record.assistant.strip()
    if turns.acknowledges(terms.head(reply, 30)):
        return f"User: {clipped(earlier.record.user, REFERENT_TOKENS)}"
    if REFERENT_TOKENS < terms.cost(reply) <= 2 * REFERENT_TOKENS:
        starts = [start for span, _ in prose.lines(reply) for start, _ in prose.sentences(reply, span)]
        reply = next((reply[start:] for start in starts if terms.cost(reply[start:]) <= REFERENT_TOKENS), reply)
    return f"Assistant: {clipped(reply, REFERENT_TOKENS)}"


def revised(index: Index, found: Sequence[Rule]) -> list[Rule]:
    """The same rules, after what the user said later in these scopes."""
    if not found:
        return []
    subjects = sorted({term for rule in found for term in instructions.subject(f"{rule.text} {rule.referent}")})
    bodies = index.matching(key_ranges(subjects), np.ones(len(subjects)), 32 + 4 * len(found), flag=RETRACTS)
    remarks = [(entry, said) for entry in index.load(bodies) for said in _retractions(entry)]
    remarks += [(rule.entry, said) for rule in found for said in rule.sentences if (rule.entry, said) not in remarks]
    remarks.sort(key=lambda remark: remark[0].order)
    subject_of = {said: instructions.subject(said) for _, said in remarks}
    neighbours = index.neighbours([rule.entry.body for rule in found], REACH)
    following = {entry.body: entry for entry in index.load([b for each in neighbours.values() for b in each.after])}
    result, replacing = [], retired(index)
    for rule in found:
        after = neighbours[rule.entry.body].after if rule.entry.body in neighbours else []
        rule = _after_objection(rule, [following[body] for body in after if body in following])
        for entry, said in remarks:
            if entry.order > rule.entry.order:
                rule = _after_remark(rule, entry, said, subject_of)
        note = replacing.get(rule.entry.record.id)
        # Only the user's words retire the user's words.
        result.append(
            replace(rule, retired_by=note) if note and (note.record.quote or note.record.author == "user") else rule
        )
    return result


def retired(index: Index) -> dict[str, Entry]:
    """The notes that replace another record, by that record's id. One that the user has dropped replaces nothing."""
    notes = index.load(index.latest(REPLACEMENTS, flag=REPLACES))
    notes.sort(key=lambda note: bool(note.record.quote))
    return {
        note.record.replaces: note
        for note in notes
        if note.record.replaces and not (note.dropped or note.record.member)
    }


def _retractions(entry: Entry) -> Iterator[str]:
    return (text for text, each in _instructions(entry) if each.retracts)


def _after_objection(rule: Rule, following: list[Entry]) -> Rule:
    """A "stop doing that" means the rule if it comes next, or after a reply that kept to it."""
    subject = instructions.subject(rule.text)
    for previous, entry in zip([rule.entry, *following], following, strict=False):
        at_hand = previous is rule.entry or len(subject & instructions.subject(terms.head(previous.text, 400))) >= 2
        if at_hand and entry.has(RETRACTS) and any(map(instructions.takes_back, _retractions(entry))):
            return _without(rule, rule.sentences, (entry, prose.own_text(entry.record.user)))
    return rule


def _after_remark(rule: Rule, entry: Entry, said: str, subject_of: dict[str, set[str]]) -> Rule:
    """A remark on the very subject withdraws a sentence. One that only touches it is given with it."""
    named, retracts = subject_of[said], instructions.retracts(said)
    overlaps = {sentence: (own := subject_of[sentence], len(own & named)) for sentence in rule.sentences}
    if retracts:
        rejected = instructions.rejected(said)
        gone = [
            sentence
            for sentence, (own, shared) in overlaps.items()
            if instructions.contradicts(said, sentence)
            and (shared >= max(2, min(len(own), len(named)) / 2) or 0 < len(own) <= 2 * len(own & rejected))
        ]
        if gone:
            return _without(rule, gone, (entry, said))
        if any(shared and shared >= min(len(own), len(named)) / 3 for own, shared in overlaps.values()):
            return replace(rule, later=(entry, said))
    # Said again in the same words, or turned into its opposite: the later one stands in its place.
    same = [sentence for sentence, (own, shared) in overlaps.items() if shared and own == named]
    return _without(rule, same, rule.later) if same and rule.entry.record.kind != "note" else rule


def _without(rule: Rule, sentences: Sequence[str], remark: tuple[Entry, str] | None) -> Rule:
    """A note was saved on purpose, so only forgetting or dropping ends it."""
    if rule.entry.record.kind == "note":
        return replace(rule, later=remark)
    kept = tuple(sentence for sentence in rule.sentences if sentence not in sentences)
    return replace(rule, sentences=kept, withdrawn=(*rule.withdrawn, *sentences), later=remark)
