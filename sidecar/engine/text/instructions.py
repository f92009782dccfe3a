"""Finding the sentences in which a user lays down a lasting rule, or takes one back. English and Chinese."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from sidecar.engine.text import prose, terms, turns
from sidecar.engine.text.turns import any_of
from sidecar.model.record import Record

LONGEST_TOKENS = 90

_CLAUSE = r"(?:^\W*|[:;,(—]\s*|\s-\s|\b(?:please|btw|also|just|ok|okay)\s+)"
_CLAUSE_ZH = r"(?:^|[，：；…,:;\s]|对了|另外|还有|请你?|你|那)"
_NO_COMMAND = "mind|been|seen|saw|heard|had|thought|knew|got|was|did|came|went|a|the|when|on|in|at|here|there|good"
_EVERYWHERE = any_of(
    r"\b(?:in|for|across|on|to) (?:all|every|any)(?: of)?(?: my| our| the)? (?:projects?|repos?|repositor\w+"
    r"|workspaces?)\b",
    r"\b(?:whatever|whichever|no matter (?:which|what|the)|regardless of(?: the)?) (?:project|repo)\b",
    r"(?:所有|任何|每个|全部|(?:不管|无论)(?:在|是)?(?:哪个|什么))的?(?:项目|仓库|工程)",
)
# Wording that by itself makes an instruction last.
_LASTING = any_of(
    # Before a bare verb, as in a command: not "it always fails" or "never seen that".
    rf"(?:{_CLAUSE}|(?<!that )\b(?:you|we|ai|agent|assistant) (?:should|must|need to|have to|are to) |\byou to "
    rf"|\bremember to )"
    rf"(?:always|never)\s+(?!\w+[^e]ed\b|\w{{2,}}[^r]ing\b|\w+[^su]s\b|(?:{_NO_COMMAND})\b)\w",
    r"\bwe (?:always|never) (?:use|run|write|put|keep|commit|push|deploy|merge|squash|name)\b|\bmust (?:always"
    r"|never)\b",
    r"\b(?:from now on|from here on|henceforth|no exceptions|do(?:n'?t| not) ever|at all times)\b",
    rf"{_CLAUSE}(?:going|moving) forward\b|\bgoing forward\W*$",
    r"^\W*(?:in (?:the )?future|next time),? (?!i\b|i'|we\b|we'|it\b|the\b|this\b)",
    rf"{_CLAUSE}(?:whenever|every time|each time|any ?time) you\b|\b(?:rule|convention|policy)(?: is)?:|\bas a rule\b",
    rf"{_CLAUSE}do(?:n'?t| not) (?!need|have|know|see|think|want|care|worry)\w+ .*\b(?:any ?more|ever again)\b",
    rf"{_CLAUSE}(?:remember|keep in mind)(?::| that (?:i|we)\b)",
    rf"{_CLAUSE_ZH}(?:以后|今后|往后|从现在|从今)(?!再说|再[做看弄]|可能|也许|会|有空|考虑|如果)|以后[都全别不请]",
    r"一律|凡是|严禁|永远[不别都]|始终[使用保]|(?:不要|别)再|每次[^。！？\n]{0,60}(?:都需?要|都得|都先|必须|记得)",
    # Not the "remember me" of a login form.
    r"(?:请你?|你要|一定要)记住|记住(?=\W|$|[了这不别以]|我们)",
)
# An instruction that may be for the moment. It lasts if it is said of the whole project, or answered with a promise.
_DIRECTIVE = any_of(
    rf"{_CLAUSE}(?:do(?:n'?t| not)|avoid|only|prefer|stick (?:to|with)|keep|use|no \w+ (?:in|on)|answer|reply|respond"
    rf"|ask)\b",
    r"\b(?:must|(?:you|all|every|\w+s) (?:should|ha(?:s|ve) to|needs? to)|i prefer|we (?:only )?use|is off limits"
    r"|go(?:es)? (?:in|under|through))\b",
    r"(?<!'ve )(?<!have )(?<!\bi )\b(?:always|never)\b(?!-)|\w, not \w|^\W*(?:before|after|when) (?:you|every|each"
    r"|\w+ing)\b",
    r"不要|[^特区分识级类性]别|^别|不[许准能得]|禁止|必须|务必|尽量|统一|都[要用得]|只[用能]|用中文|用英文",
)
_WHOLE_PROJECT = any_of(
    r"\b(?:in|for|throughout|across) (?:this|the whole|our) (?:project|repo\w*|codebase)\b|^\W*this (?:project|repo)\b",
    r"(?:这个|本|整个|我们的?)(?:项目|仓库)(?!规)|(?:加[到入进]|写[到入进]).{0,8}(?:规则|规范)",
)
_CHOICE_OF_TOOL = any_of(
    rf"{_CLAUSE}(?:we )?use [\w.+-]+(?: here)?,? (?:and )?(?:never|not) [\w.+-]+\W*(?:$|[,;])",
    r"用\s*[a-z][\w.+-]*\s*[，,]?\s*(?:别|不要)用",
    rf"{_CLAUSE}do(?:n'?t| not) (?:touch|edit|modify) \S*[/.]\w",
)
_PROMISE = any_of(
    r"^\W*(?:(?:ok|okay|sure)\W+)?(?:understood|noted|will do|got it|i will|i'll (?:always|never|keep|remember"
    r"|only))\b",
    r"\bfrom now on\b|^\W*(?:ok|okay|sure)\W*$|^(?:明白|收到|记住了|记下了|了解|知道了)|^好的?\W*$|以后|今后",
)
_FOR_NOW = any_of(
    r"\b(?:yet|for now|right now|this time|today|for the moment|for this (?:one|task|pr|change|step)|until)\b",
    r"暂时|先[别不]|这次|本次|今天",
)
_QUESTION = any_of(
    r"[?？]\W*$", r"^\W*(?:why|how|what|should|is|are|does|do (?:we|you|i))\b", r"[吗呢]\W*$|为什么|为啥|怎么|你有什么"
)
_POLITE = any_of(r"^\W*(?:from now on,? )?(?:can|could|would|will) you\b")
_QUOTED = re.compile(r'"[^"\n]{12,}"|“[^”\n]{6,}”|「[^」\n]{6,}」|`[^`\n]+`')
_RETRACTS = any_of(
    r"\b(?:any ?more|no longer|no need to|never ?mind|scratch that|take (?:that|it) back|changed? my mind"
    r"|instead of)\b",
    rf"{_CLAUSE}(?:you can )?(?:stop \w+ing|forget|ignore|disregard|drop|skip)\b|\b(?:switch\w*|mov(?:ed|ing)"
    rf"|migrat(?:ed|ing)) (?:\w+ ){{0,3}}(?:from|to|off)\b",
    r"\b(?:do(?:n'?t| not) (?:need|have) to|(?:you can|you may|feel free to|(?:it's|is) (?:ok|okay|fine)) .*\b(?:now"
    r"|again))\b",
    r"不用再?|不[必再]|别再|不要再|不需要|取消|作废|收回|[改换][用成回]|可以.{0,20}了",
)
_MALFUNCTION = any_of(r"\b(?:i (?:can'?t|cannot)|(?:not|\w+n'?t) (?:work|load|start)\w*)\b.*\bany ?more\b")
_TAKES_BACK = any_of(
    r"\b(?:stop doing|forget|scratch|ignore|disregard|drop|cancel) (?:that|this|it|what i)\b|\bnever ?mind\b",
    r"\btake (?:that|it) back\b|\bchanged my mind\b|\bdo(?:n'?t| not) do (?:that|this)\b|^\W*actually,? (?:no"
    r"|don'?t)\b",
    r"(?:^|[，。…\s])算了|当我没说|收回|(?:不用|别|不要)再?这[样么]|(?:刚才|[那这]条).{0,8}(?:不算|作废|取消|不用)",
)
_LEANS = any_of(
    r"\b(?:do|does|doing|needs?|gets?|ha(?:ve|s)|use|like|add|include|run|remember) (?:that|this|it|those|so|the same)"
    r"(?=\s*(?:$|[.,!;]|(?:from|in|for|on|to|too|again|going|before|after|when|first|way)\b))",
    r"这样|这么|那样|[照按][这那]个",
)
_GIVEN_UP = any_of(
    r"\b(?:instead of|from|off|drop|stop using|no longer use|forget about) ((?:the )?[\w.+-]+)|(?:不再|不用"
    r"|别再)[使用]*\s*([\w.+-]{1,12})"
)
_FORBIDS = any_of(
    r"^\W*(?:(?:please|btw|also|and|ok|from now on),? )*(?:never|do(?:n'?t| not) (?!need|have)|stop|avoid|no more)",
    r"^(?:以后|今后|请)*(?:不要|别|不许|不准|禁止)",
)
_WORDING = frozenset(
    terms.terms(
        """always never ever anymore longer need stop forget ignore disregard drop skip rule instead switch move use run
        forward going goes hold apply repo future time remember project free feel fine add make keep said told
        以后 今后 不用 不再 不要 别再 取消
        改用 换成 所有 项目 都 用 记住 每次 必须"""
    )
)


class Instruction(NamedTuple):
    """One sentence can both lay down a rule and take back another."""

    start: int
    end: int
    is_rule: bool
    retracts: bool
    everywhere: bool


def source(record: Record) -> str:
    """The user's own words: of the assistant's note that is its quote."""
    if record.kind != "note":
        return record.user
    return (record.user if record.author == "user" else record.quote or "").strip()


def of_record(record: Record) -> list[Instruction]:
    """With their places in its `source`. A teammate's record has none."""
    said = source(record)
    if record.member is not None or not said:
        return []
    if record.kind != "note":
        return find(said, record.assistant)
    # A quote that is there to retire something stands only if it lays down something new.
    if record.replaces is not None and record.author != "user":
        return find(said, "")
    return [Instruction(0, len(said), is_rule=True, retracts=retracts(said), everywhere=holds_everywhere(said))]


def find(user: str, assistant: str) -> list[Instruction]:
    sentences = [span for line in prose.own(user) for span in prose.sentences(user, line)]
    brief = terms.cost(user) <= LONGEST_TOKENS
    promised = brief and promises(assistant)
    return list(_classify(user, sentences, promised=promised))


def _classify(user: str, sentences: list[prose.Span], *, promised: bool) -> Iterator[Instruction]:
    announced = everywhere = False
    # "That goes for all my projects" widens the sentences beside it.
    if len(sentences) <= 4:
        everywhere = any(
            _EVERYWHERE.search(said := user[slice(*span)]) and len(subject(said)) < 2 for span in sentences
        )
    for start, end in sentences:
        said = _QUOTED.sub("x", user[start:end].replace("’", "'"))
        if terms.cost(said) > LONGEST_TOKENS or (_QUESTION.search(said) and not _POLITE.match(said)):
            continue
        if _FOR_NOW.search(said) and not _LASTING.search(said):
            continue
        directive = _DIRECTIVE.search(said) is not None
        is_rule = bool(
            announced
            or _LASTING.search(said)
            or _CHOICE_OF_TOOL.search(said)
            or (directive and (promised or everywhere or holds_everywhere(said) or _WHOLE_PROJECT.search(said)))
        )
        # "From now on:" makes rules of the lines under it.
        if (is_rule or holds_everywhere(said)) and said.rstrip().endswith((":", "：")):
            announced, everywhere = True, everywhere or holds_everywhere(said)
            continue
        withdraws = retracts(said) or takes_back(said)
        # "We should always show it" names too little to be about more than the matter in hand.
        is_rule = is_rule and not takes_back(said) and (len(subject(said)) > turns.refers(said) or leans(said))
        if is_rule or withdraws:
            yield Instruction(start, end, is_rule, withdraws, everywhere or holds_everywhere(said))


def holds_everywhere(text: str) -> bool:
    return _EVERYWHERE.search(text) is not None


def takes_back(text: str) -> bool:
    """Whether it withdraws what was just said, without naming it."""
    return _TAKES_BACK.search(text) is not None


def leans(text: str) -> bool:
    """Whether it makes no sense without the turn before, as "every migration needs that"."""
    return _LEANS.search(text) is not None and turns.subject_size(text) < 6


def subject(text: str) -> set[str]:
    """Its terms, without the wording of a rule or a retraction. Of Chinese, only the pairs."""
    return {term for term in terms.terms(text) if len(term) > 1} - _WORDING


def promises(reply: str) -> bool:
    return _PROMISE.search(terms.head(reply, 40)) is not None and terms.cost(reply) <= 40


def retracts(text: str) -> bool:
    return _RETRACTS.search(_MALFUNCTION.sub(" ", text)) is not None


def rejected(text: str) -> set[str]:
    """The terms of what a retraction gives up: "pnpm" in "use bun instead of pnpm"."""
    return {term for match in _GIVEN_UP.finditer(text) for term in subject(match[1] or match[2])}


def contradicts(retraction: str, rule: str) -> bool:
    """ "Don't push any more" does not take back "never push": it says the same."""
    return not (_FORBIDS.search(retraction) and _FORBIDS.search(rule))
