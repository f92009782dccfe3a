"""The cases that each model learns from. Most need no label: what one project was asked is unrelated to another."""

import random
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from scripts.recall import regression
from scripts.recall.histories import Exchange, History, Question
from scripts.recall.memory import SCOPE, Memory, by_meaning, query
from scripts.recall.regression import Case
from sidecar.engine.ranking import candidates, scoring, silence
from sidecar.engine.ranking.parameters import Parameters
from sidecar.engine.recall import by_words
from sidecar.engine.storage.index import Entry, Index
from sidecar.engine.storage.protocol import Filter
from sidecar.engine.text import analysis, turns

# What a set that is not of real sessions weighs, beside one that is.
OTHER_SET = 0.6
# What each kind of prompt weighs in a set. A missed answer costs more than a recall that was not needed, and another
# project's prompt may be related by chance.
QUESTIONS, UNRELATED, BORROWED_UNRELATED, BORROWED_OPENINGS, BORROWED_QUESTIONS = 7.0, 1.0, 0.5, 0.3, 0.1
FOLLOW_UPS = 2.5
BORROWED = 40


@dataclass
class Cases:
    passage: list[Case] = field(default_factory=list)
    evidence: list[Case] = field(default_factory=list)
    word_evidence: list[Case] = field(default_factory=list)
    novelty: list[Case] = field(default_factory=list)

    def fit(self, without_set: str = "", without_feature: str = "") -> Parameters:
        fitted = {}
        for model, names in FEATURES.items():
            cases = [case for case in getattr(self, model) if case.source != without_set]
            kept = [name for name in names or cases[0].features if f"{model}.{name}" != without_feature]
            fitted[model] = (regression.softmax if model == "passage" else regression.logistic)(cases, kept)
        return Parameters(**fitted)


# None stands for all that are computed.
FEATURES = {
    "passage": None,
    "evidence": ("looks_back", "inquires", "subject", "meaning", "best_match", "unknown", "records"),
    "word_evidence": ("looks_back", "inquires", "coverage", "matched", "unknown", "records"),
    "novelty": None,
}


def collect(sets: Mapping[str, Sequence[Memory]], real: Sequence[str]) -> Cases:
    cases, chance = Cases(), random.Random(0)
    sessions = {name: [each for memory in sets[name] for each in memory.history.sessions()] for name in real}
    for name, memories in sets.items():
        weight = 1 if name in real else OTHER_SET
        asked = [(memory, each) for memory in memories for each in memory.history.questions if each.kind != "resume"]
        others = [
            memory.history for other in sets if other != name for memory in sets[other] if memory.history.unrelated
        ]
        openings = [session[0].user for other in real if other != name for session in sessions[other]]
        for memory, question in asked:
            with memory.store.snapshot(Filter(SCOPE)) as index:
                cases.passage += _passages(index, question, name, weight / max(len(asked), 28))
        # The rules of the other sets are worded so that they stand, and need no thread.
        groups = [
            (
                QUESTIONS * weight,
                [(memory, each.query) for memory, each in asked if each.kind != "rule" or name in real],
            )
        ]
        if any(memory.history.unrelated for memory in memories):
            groups += _unrelated(memories, others, openings, chance)
            turns_of = sessions.get(name) or [session for each in sessions.values() for session in each]
            cases.novelty += _turning_away([question for _, question in asked], turns_of, name, weight, chance)
        for group, (share, prompts) in enumerate(groups):
            for memory, prompt in prompts:
                case = Case(name, weight * share / max(len(prompts), 10), {}, label=group == 0)
                _add_evidence(cases, memory, prompt, case)
        cases.novelty += _following_up(sessions.get(name, ()), name)
    return cases


def _passages(index: Index, question: Question, name: str, weight: float) -> Iterator[Case]:
    asked = query(question.query)
    if found := candidates.gather(index, asked, by_meaning):
        texts = (entry.passage(number) for entry in found.entries for number in range(len(entry.analysis.passages)))
        shares = np.minimum([question.share(text) for text in texts], 1)
        if shares.any():
            yield Case(name, weight, scoring.features(index, asked, found), shares == shares.max())


def _unrelated(
    memories: Sequence[Memory], others: Sequence[History], openings: list[str], chance: random.Random
) -> Iterator[tuple[float, list[tuple[Memory, str]]]]:
    yield UNRELATED, [(memory, prompt) for memory in memories for prompt in memory.history.unrelated]
    questions = [each.query for history in others for each in history.questions if each.kind != "resume"]
    unrelated = [prompt for history in others for prompt in history.unrelated]
    for share, prompts in (
        (BORROWED_UNRELATED, unrelated),
        (BORROWED_OPENINGS, openings),
        (BORROWED_QUESTIONS, questions),
    ):
        yield share, [(chance.choice(memories), each) for each in chance.sample(prompts, min(BORROWED, len(prompts)))]


def _add_evidence(cases: Cases, memory: Memory, prompt: str, case: Case) -> None:
    asked = query(prompt)
    with memory.store.snapshot(Filter(SCOPE)) as index:
        for into, embed in (cases.evidence, by_meaning), (cases.word_evidence, by_words):
            if turns.subject_size(asked.gist) and (found := candidates.gather(index, asked, embed)):
                # Words alone tell less, so there a doubt counts against giving anything.
                weight = case.weight / (3.5 if case.label and embed is by_words else 1)
                into.append(case._replace(weight=weight, features=silence.evidence(asked, found)))


def _following_up(sessions: Sequence[list[Exchange]], name: str) -> Iterator[Case]:
    """Every real turn after a session's first. A few of them do open a new subject."""
    count = sum(len(session) - 1 for session in sessions)
    for session in sessions:
        entries = list(map(_entry, session))
        for place, exchange in enumerate(session[1:], 1):
            if turns.subject_size((asked := query(exchange.user)).gist):
                recent = entries[max(0, place - silence.RECENT) : place]
                yield Case(name, FOLLOW_UPS / count, silence.novelty(asked, recent), label=False)


def _turning_away(
    questions: Sequence[Question], sessions: Sequence[list[Exchange]], name: str, weight: float, chance: random.Random
) -> Iterator[Case]:
    """Each question, asked at some points of real sessions."""
    for question in questions * 4:
        session, asked = chance.choice(sessions), query(question.query)
        recent = list(map(_entry, session[: chance.randint(1, len(session))][-silence.RECENT :]))
        yield Case(name, weight / len(questions) / 4, silence.novelty(asked, recent), label=True)


def _entry(exchange: Exchange) -> Entry:
    record = exchange.record("turn")
    return Entry(0, record, (0, 0), analysis.analyse(record)[0], dropped=False)
