"""What a turn does, told from its wording in English and Chinese: carry on, object, look back, or resume."""

import re

from sidecar.engine.text import terms


def any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.IGNORECASE)


_REACTION = any_of(
    r"^\W*(?:y|yes|yea|yeah|yep|yup|no|nope|nah|k|ok|okay|sure|right|alright|fine|good|great|nice|cool|perfect|awesome"
    r"|thanks?|sounds|looks|hm+|um+|ugh|meh|oh|ah|wait|sorry|but|and|also|so|then|now|next|actually|instead|same|still"
    r"|maybe|option|\d)\b",
    r"^\W*(?:好|行|对|嗯|是的|可以|不[是对行]|没有|还是|还有|那|但|然后|另外|再|也|又|现在|继续|先)",
)
_ANAPHOR = any_of(
    r"\b(?:it|this|these|those|them|here|above|again|still|too|the (?:other|same|rest|last|first|second))\b",
    r"(?:^|\b(?:is|was|do|doing|did|does|for|with|of|to|about|like|\w+s|\w+ed|fix|try|revert|undo|want) )that\b",
    r"\bthat(?:'s|\s*(?:[.,!?]|$))|\byou (?:just|were|said)\b",
    r"这[个些样里两]|那[样里]|那[个些两](?=\W|$|[也还就都不是])|它|上[面述]|以上|刚才|^还是",
)
# These point at what is at hand wherever they stand. The others may mean something that the sentence has named.
_DEICTIC = any_of(r"\b(?:this|these|here|above)\b|\byou (?:just|were|said)\b", r"这[个些样里两]|上[面述]|以上|刚才")
_OBJECTION = any_of(
    r"^\W*(?:no|nope|nah|wrong|actually|stop|ugh|meh)\b|\bstill\b|\bsame (?:thing|error|problem|issue)\b",
    r"\b(?:that's|that is|it's|you're) (?:wrong|not|incorrect)|\b(?:didn't|doesn't|did not|does not|not) (?:work|help"
    r"|fix)",
    r"\b(?:revert|undo|roll ?back|rip (?:it|that) out|scrap|never ?mind|not worth|instead)\b",
    r"(?:^|[，。！\s]|[这那也都]样?)(?:不[对行是]|错了|算了|没用)|还是[不没有一提报无会错]|仍然|依[然旧]|撤[销回]"
    r"|回[滚退]|[换改]掉",
)
_EARLIER_TALK = any_of(
    r"\b(?:we|i) (?:said|told|mentioned|discussed|decided|agreed|chose|picked|settled|ended up|went with)\b",
    r"\b(?:did|had|didn'?t|hadn'?t|weren'?t) (?:we|i)\b|\bwhy did you\b",
    r"\b(?:last (?:time|session|week|month)|remember|remind me|used to|once|back then"
    r"|a while (?:ago|back)|(?:days|weeks|months) ago|the other day|yesterday|earlier|previously|originally|at first"
    r"|in the end|end(?:ed)? up|finally|these days)\b",
    r"上次|上回|之前|以前|那次|那回|当时|当初|后来|最后|最终|曾经|来着|记得|说过|提到?过|有一[次回阵]|昨天|上周",
)
_PAST = any_of(r"\b(?:did|was|were|had|kept)\b", r"过[吗吧没的一]|[是怎么].{0,12}的[？?]")
_LEAD_IN = r"\W*(?:(?:so|and|but|in|on|at|for|to|from) )?"
_QUESTION = any_of(
    rf"(?:^|[.!?:;]\s+){_LEAD_IN}(?:what|which|who|whose|where|why|how|(?:is|are) there|do (?:we|i)|did)\b",
    # Not "when I save, it crashes", nor "the list, which is long".
    rf"(?:^|[.,!?:;]\s+){_LEAD_IN}(?:when|where|which|who) (?:d(?:id|o|oes)\b|[^.!?\n]*\?)",
    rf"(?:^|[.!?:;]\s+){_LEAD_IN}when (?:is|are|was|were|will|should)\b",
    rf",\s+{_LEAD_IN}(?:what|whose|why|how|(?:is|are) there|do (?:we|i)|did)\b",
    r"(?:^|[.,!?:;]\s+)\W*(?:is|are|was|were|do|does|has|have|can (?:i|we)|should)\b[^\n?]*\?",
    r"^\W*(?:tell me|remind me|list|explain|describe|(?:walk|talk) me through|give me the)\b",
    r"说说|讲讲|介绍一?下|告诉我|^列[出一]|^解释",
    r"什么|怎[么样]|如何|哪|多[少久长大]|[啥咋谁]|几[点个天次条]|来着|吗|(?:还是|能不能|是不是|有没有|是否)[^。！\n]*[？?]",
)
_ADDRESS = any_of(r"\b(?:you|your|let'?s|please|plz|pls)\b", r"请|你|帮我")
_REQUEST = any_of(
    r"\b(?:can|could|would|will) you (?!(?:please )?(?:tell|remind|recall|summari[sz]e|list|give me|show me"
    r"|walk me)\b)",
    r"\b(?:let'?s|help me|i(?:'?d| would) like|i (?:want|need) to(?! know| understand))\b|请你|帮我",
    r"(?:^|[.!?]\s+)(?:now |then |please )*(?:check|add|create|change|make|fix|update|implement|use|read)\b",
)
_CHORE = any_of(r"\b(?:commit|push|git|lint|run (?:the |all )*tests)\b", r"提交|推送|跑一?下?测试")
_ACKNOWLEDGEMENT = any_of(
    r"\b(?:ok|okay|sure|noted|understood|got it|will do|great|good|right|welcome|i (?:don'?t|do not) know)\b",
    r"明白|收到|不?知道|不清楚|记住|记下|抱歉|不客气|好",
)
_CHOICE = any_of(
    r"\b(?:first|second|third|last one|former|latter|option)\b|^\W*(?:(?:ok|yes|do)\W+)?[a-d1-4]\W*$",
    r"第[一二三四1-4]|方案|[前后]者",
)
_CATCHING_UP = any_of(
    r"\b(?:catch me up|bring me up to (?:speed|date)|where (?:did )?(?:we|i) (?:le(?:ft|ave) (?:off|things|it)|stop\w*)"
    r"|(?:last|latest|previous|most recent) (?:session|chat|conversation)|last thing (?:we|i)"
    r"|what (?:(?:were|was) (?:we|i)|(?:we|i) (?:were|was)) (?:last )?(?:in the middle|busy|working|doing|up to|on\b)"
    r"|(?:i'?m|i am) back|been away|where (?:we are|things stand)(?=\s*(?:[,.;?!]|$)))",
    r"[做干搞弄聊]到哪|上[次回].{0,6}(?:[做干搞忙弄聊][了的]?(?:什么|啥)|[停断]在)|我回来了",
)
_RESUMING = any_of(
    r"(?:^\W*|[.,!?]\s+|\b(?:let'?s|please|ok|okay|we|you)\s+)(?:continue|resume(?! \w+ (?:is|was|does)\b)|carry on"
    r"|keep (?:going|working)|go on|proceed)\b",
    r"\b(?:pick(?:ing)? ?(?:(?:it|things|this|back) )*up|catch me up|le(?:ft|ave) off"
    r"|where (?:were|was|are|did) (?:we|i)(?: (?:at|stop|get to|up to))?(?=\W*$)|what did (?:we|i) (?:do|work on)"
    r"|last (?:time|session|thing)|what(?:'s| is| was)? (?:left|next|remain\w*)|recap"
    r"|(?:was|were) (?:i|we) (?:working|doing)|back to work)\b",
    _CATCHING_UP.pattern,
    r"继续|接着|[做干搞进行说聊]+到哪|上[次回]|还剩|进[度展]",
)
_CHANGE = any_of(
    r"\b(?:no longer|any ?more|instead|rip(?:ped)? (?:\w+ )?out|(?:is|are) now|now (?:\w+s|run|use)|turn(?:s"
    r"|ed) out)\b",
    r"\b(?:remov|replac|mov|renam|chang|updat|rais|reduc|increas|decreas|migrat|delet|switch|revert|lower|bump"
    r"|dropp)ed\b",
    r"[改换][成为到用回掉]|[调提降升放缩扩延加减][^，。！？\s]?[到至成]|移除|去[掉除]|删[掉除]|替换|不再|废弃|撤销"
    r"|回滚",
)
_EXPLANATION = any_of(
    r"\b(?:because|cause|reason|the (?:issue|problem|fix|bug)|fixed|so that|instead)\b|原因|因为|由于|根源|解决|导致"
)
_DIRECTION = any_of(
    # Not "I don't know", nor a "don't write code yet" that was for one turn.
    r"(?<!\bi )\b(?:don'?t|do not)\b(?! (?:write (?:any )?code|\w+ anything|worry)|[^.!?\n]{0,40}\byet\b)",
    r"\b(?:never|always|must|shouldn'?t|just use|instead|avoid|rather|prefer|stay away|make sure|ha(?:s|ve) to"
    r"|need to be|(?:the )?same \w+(?: \w+)? as|(?:i|we) don'?t (?:want|like|need))\b|^\W*no\b",
    r"(?<!what )(?<!how )\bshould\b(?! (?:i|we)\b)",
    r"不要|必须|(?<![特区分识级类性])别|记住|不能够?随|不[需用准许]|而不是|禁止|避免|一定要|务必|应该|[只仅][能保需]",
)
_NARRATION = any_of(r"\b(?:let me|i'll|i will|now i|let's (?:check|see|look))\b|让我|我来|我将|现在我")
_OUTCOME = any_of(r"\b(?:now(?:adays)?|still|finally|eventually|end(?:ed)?|settled?|land(?:ed)?)\b|最[后终]|现在|后来")
_OWN_WORDS = any_of(r"\b(?:i|my)\b(?! (?:remember|think|know))|我(?!们|记得)")
_NEW_WORK = any_of(
    r"\b(?:add|create|write|build|make|implement|design|set up|want|need)(?: me)? (?:an?|some|another|new)\b",
    r"[加写做建][一]?[个份套]|新[增建写]",
)
_GO = any_of(r"\bgoing\b|\bgo (?:on|ahead|for|with|back)\b|^\W*(?:(?:ok|yes|let'?s)\W+)*go\W*$")
# Words that any turn may have, whatever its subject.
_GENERIC = frozenset(
    terms.terms(
        """ahead continue proceed keep carry resume pick catch recap leave left last time session thing work
        back next remind remain open stop start finish unfinished previous earlier status state today yesterday morning
        good great nice cool fine perfect awesome lgtm right alright sounds looks well understood makes sense wait hmm
        oh ah wow lol haha bye cheers lot many try fix broken fail wrong error problem issue revert undo change
        commit push option first second third k y n ugh meh want need think like know see tell say said talk discuss
        happen way use
        继续 接着 上次 上回 之前 做到 干到 进行 进度 进展 还剩 任务 工作 完成 没有 未完 收到 明白 知道 辛苦 感谢
        多谢 不错 不行 还是 不对 问题 错误 修复 早 就 行 好 对 先 再 在 吧 请 到 哪 昨天 今天 说 聊
        立即 执行 正确 非常 已经 回事"""
    )
)
# A turn's first words say whether it leans on the one before. Later pronouns refer to its own nouns.
_OPENING_TOKENS = 10
_INQUIRY_TOKENS = 100


def subject_size(text: str) -> float:
    """How many words it has that could name a subject. Two CJK characters count as one."""
    named = set(terms.terms(_GO.sub(" ", text))) - _GENERIC
    return sum((len(term) == 1) / 2 if terms.is_wide(term) else not term.isdigit() or len(term) > 2 for term in named)


def reacts(text: str) -> bool:
    return _REACTION.search(text) is not None


def refers(text: str) -> bool:
    """Whether its opening points at something outside it."""
    return _ANAPHOR.search(terms.head(text, _OPENING_TOKENS)) is not None


def points(text: str) -> bool:
    """Whether it is about what is at hand: it says "this", or "it" before it has named anything."""
    opening = terms.head(text, _OPENING_TOKENS)
    anaphor = _ANAPHOR.search(opening)
    is_unresolved = anaphor and not subject_size(opening[: anaphor.start()])
    # "Do we still use it?" asks how things stand, and "still broken" goes on.
    return bool(_DEICTIC.search(opening) or (is_unresolved and anaphor and not (anaphor[0] == "still" and asks(text))))


def objects(text: str) -> bool:
    """Whether it rejects what was just said or done."""
    return _OBJECTION.search(terms.head(text, 2 * _OPENING_TOKENS)) is not None


def continues(text: str) -> bool:
    """Whether it belongs to the turn before."""
    return subject_size(text) < 2 or refers(text) or objects(text) or (reacts(text) and subject_size(text) < 5)


def looks_back(text: str) -> bool:
    return _EARLIER_TALK.search(text) is not None


def without_looking_back(text: str) -> str:
    return _EARLIER_TALK.sub(" ", text)


def is_past(text: str) -> bool:
    return _PAST.search(text) is not None


def asks(text: str) -> bool:
    """A question for a fact, and not a request that is put as a question."""
    return _QUESTION.search(text) is not None


def inquires(text: str) -> bool:
    """Whether it wants to know something, rather than to have something done."""
    wants_work = _REQUEST.search(text) is not None and not (looks_back(text) or (asks(text) and is_past(text)))
    is_question = asks(text) or looks_back(text) or "?" in text or "？" in text
    return is_question and not wants_work and terms.cost(text) <= _INQUIRY_TOKENS


def only_asks(text: str) -> bool:
    """Whether it ends in a question that can be understood without the conversation."""
    question = re.split(r"(?<=[.!。！\n])\s*(?=\S)", text.strip())[-1]
    leans = reacts(text) or addresses(text) or points(text) or _DEICTIC.search(question)
    return asks(question) and not leans and subject_size(text) > 0


def announces_change(text: str) -> bool:
    return _CHANGE.search(text) is not None


def explains(text: str) -> bool:
    """Whether it gives a cause or a remedy."""
    return _EXPLANATION.search(text) is not None


def directs(text: str) -> bool:
    """Whether it says how work should or should not be done."""
    return _DIRECTION.search(text) is not None


def narrates(text: str) -> bool:
    """Whether it says what is about to be done, which is no result."""
    return _NARRATION.search(text) is not None


def seeks_outcome(text: str) -> bool:
    return _OUTCOME.search(text) is not None


def is_about_self(text: str) -> bool:
    return _OWN_WORDS.search(text) is not None


def orders_new(text: str) -> bool:
    """Whether it asks for something to be made that is not there yet."""
    return _NEW_WORK.search(text) is not None


def resumes(text: str) -> bool:
    return _RESUMING.search(text) is not None


def catches_up(text: str) -> bool:
    """Whether it asks where things stood, in words that can mean nothing else."""
    return _CATCHING_UP.search(text) is not None


def addresses(text: str) -> bool:
    """Whether it tells the assistant what to do next."""
    return _ADDRESS.search(text) is not None


def is_chore(text: str) -> bool:
    """Whether it only asks to commit, push, or run the checks, which says nothing of how the work ended."""
    return _CHORE.search(text) is not None and subject_size(_CHORE.sub(" ", text)) < 2


def named(text: str) -> set[str]:
    """Its terms that could name a subject. Of Chinese, only the pairs."""
    return {term for term in terms.terms(text) if len(term) > 1 and not term.isdigit()} - _GENERIC


def acknowledges(reply: str) -> bool:
    """Whether it says no more than that the user was heard, or that the answer is not known."""
    rest, found = _ACKNOWLEDGEMENT.subn(" ", terms.head(reply, 30))
    return not reply.strip() or (found > 0 and not terms.terms(rest))


def chooses(text: str) -> bool:
    """Whether it picks one of the options that the turn before offered."""
    return _CHOICE.search(text) is not None and subject_size(text) < 2
