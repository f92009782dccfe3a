"""What a sentence does, told from its wording: lay down a rule, announce a change, agree, ask, or only acknowledge."""

import re

from sidecar.engine.text import terms

# The marks of a passage by the user. An exchange has those of all its passages.
RULE, CHANGE, VALUE, ASSENT = 1, 2, 4, 8


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.IGNORECASE)


_RULE = _any_of(
    # "always" and "never" before a bare verb, as in a command: not "it always fails" or "never seen that".
    r"(?:^|[.!?:;,\n]\s*|\b(?:and|but|so|please|btw|also|you|we|should|must|to)\s+)(?:always|never)\s+"
    r"(?!\w+[^e]ed\b|\w{3,}ing\b|(?:mind|been|seen|had|thought|know|when|a|the|in|on)\b)\w",
    r"\b(?:from now on|from here on|going forward|in (?:the )?future,|no exceptions|do(?:n'?t| not) ever)",
    r"\b(?:whenever|every time|each time|any ?time) (?:you|we)\b|\b(?:rule|convention|policy):|\bas a rule\b",
    r"\b(?:every|all|any)\b[^.!?,\n]{1,60}(?<!\bI)(?<!\bwe) (?:must|has to|have to|should|needs? to)\b",
    r"(?:^|[，。！？：；…,.!?;\s]|对了|记住|另外|还有|那|请)(?:以后|今后|往后|从现在|从今)|以后[都全别不请]",
    r"一律|凡是|务必|必须|不许|不准|禁止|严禁|永远|始终|统一[用放走]|不要[在再]",
    r"(?:每次|所有|任何)[^。！？\n]{0,30}都[要得用不]",
)
_CHANGE = _any_of(
    r"(?<=\w )(?<!right )(?<!for )(?<!from )(?<!ok )(?<!and )now\b",
    r"\b(?:no longer|any ?more|instead|actually|correction|from today|as of|new(?= \w+ is)|make (?:it|that))\b",
    r"\b(?:chang|mov|renam|replac|updat|rais|reduc|increas|decreas|migrat|upgrad|reschedul|postpon)(?:e|ed|es|ing)\b",
    r"\b(?:(?:switch|bump|lower|extend|revert|shorten)(?:ed|es|ing)?|drop(?:ped)?|scratch that)\b",
    r"[改换][成为到用回]|[调提降升加减放延缩挪搬迁移][^，。！？\s]?[到至成]|[改换迁搬变][^，。！？\s]{0,4}了",
    r"调整|更正|纠正|不再|现在[是用叫]",
)
_ASSENT = _any_of(
    r"\b(?:first|second|third|last one|former|latter|option|go (?:with|ahead)|do (?:it|that)|that one|both)\b",
    r"^\W*(?:(?:yes|yeah|yep|ok|okay|sure)\W*)?(?:[a-d1-4]\W*)?(?:please\W*)?$",
    r"第[一二三四1-4]|方案|[前后]者|就[按这]|^(?:好的?|行|可以|是的?|对)\W*$",
)
_QUESTION = _any_of(
    r"^\W*(?:what|which|who|whose|when|where|why|how|is|are|was|were|do (?:we|i|you)|does|did|has|have)(?:'?s)?\b",
    r"什么|怎么|哪|多[少久长大]|[啥咋谁吗]|几[点个天次条]|来着|是不是",
)
_PAST_OR_OURS = _any_of(r"\b(?:did|was|were|has|had|our|we|again|earlier|previously)\b|以前|当时|后来|我们|咱们")
_EARLIER_TALK = _any_of(
    r"\b(?:i|you|we) (?:say|said|tell|told|mention(?:ed)?|discuss(?:ed)?|decided?|agreed?)\b",
    r"\b(?:last time|remember|remind me|from memory|as noted|as mentioned)\b",
    r"上次|上回|之前|那次|来着|记得|说过|提到?过",
)
_HAPPENING = _any_of(
    r"\b(?:did|done|work|talk|discuss|happen|chang|finish|decid|summar|recap|remind|say|said|ask|leave|left)\w*",
    r"总结|回顾|讨论|决定|工作|事情|内容|进展|[做干聊说改忙问过些都事到]",
)
_SMALL_TALK = _any_of(
    r"\b(?:good|great|nice|cool|fine|perfect|awesome|lgtm|right|alright|sounds|looks|works?|job|well|lot|many)\b",
    r"\b(?:morning|afternoon|evening|night|bye|goodbye|see|later|understood|makes sense|wait|hmm|oh|ah|wow|lol|haha)\b",
    r"\b(?:go|ahead|continue|proceed|keep going|carry on|next|try|cheers)\b",
    r"继续|接着|收到|明白|知道|辛苦|感谢|多谢|没问题|不错|再见|可以|[早晚]上好|[上中下]午好|[早晚]安|在吗|你好|[好行对早]",
)
_ASSENT_TOKENS = 8
_WORD = re.compile(r"[A-Za-z0-9]+(?:[-_./:][A-Za-z0-9]+)*")
_VALUE = re.compile(r"[-_./:0-9]|[a-z][A-Z]")
_QUANTITY = re.compile(r"(?<![A-Za-z0-9_])(?:[0-9]+(?:[.:][0-9]+)* ?(?:%|([A-Za-z]+|[^\W\d_]))|[A-Za-z_]+=[0-9]+)")
_CLAUSE_END = re.compile(r"[.,;:!?]\s|[，。；：！？\n]")


def marks(text: str) -> int:
    brief = terms.cost(text) <= _ASSENT_TOKENS
    found = {
        RULE: _RULE.search(text),
        CHANGE: _CHANGE.search(text),
        VALUE: values(text),
        ASSENT: brief and _ASSENT.search(text),
    }
    return sum(mark for mark, present in found.items() if present)


def values(text: str) -> set[str]:
    """Numbers, paths and identifiers: the words that no paraphrase changes."""
    return {word.casefold() for word in _WORD.findall(text) if _VALUE.search(word)}


def quantities(text: str) -> set[str]:
    """The kinds of quantity named, as terms: "02:15 UTC" and "04:40 UTC" are both "#:# utc"."""
    found = (match[0] for match in _QUANTITY.finditer(text) if not match[1] or terms.terms(match[1]))
    return {re.sub("[0-9]+", "#", quantity).casefold() for quantity in found}


def subject(text: str) -> set[str]:
    """What a change is about: the terms of its clause, apart from the values and the words for changing."""
    clauses = _CLAUSE_END.split(text)
    clause = " ".join([each for each in clauses if _CHANGE.search(each)] or clauses)
    return set(
        terms.terms(_WORD.sub(lambda word: "" if re.search(r"\d", word[0]) else word[0], _CHANGE.sub(" ", clause)))
    )


def substance(text: str) -> set[str]:
    """The terms of a text without its "as you told me earlier"."""
    return set(terms.terms(_PAST_OR_OURS.sub(" ", _EARLIER_TALK.sub(" ", text))))


def is_question(text: str) -> bool:
    return _QUESTION.search(text) is not None


def looking_back(text: str) -> int:
    """2 if it refers to an earlier conversation, 1 if it speaks of the past or of what is ours, else 0."""
    return 2 if _EARLIER_TALK.search(text) else int(bool(_PAST_OR_OURS.search(text)))


def is_small_talk(text: str) -> bool:
    return not terms.terms(_SMALL_TALK.sub(" ", text))


def asks_what_happened(text: str) -> bool:
    """True of "what did we work on", which has no subject to search for."""
    rest = _HAPPENING.sub(" ", text)
    return rest != text and not terms.terms(rest)
