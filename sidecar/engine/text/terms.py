"""From text to search terms: English stems, CJK characters and pairs, identifiers both whole and split."""

import re
import threading
import unicodedata
from functools import lru_cache
from itertools import pairwise
from zlib import crc32

import Stemmer

CJK = "\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_LETTER = rf"[^\W_{CJK}]"
_TOKEN = re.compile(rf"[{CJK}]+|{_LETTER}+(?:(?:[-./:']|_+){_LETTER}+)*")
_WIDE = re.compile(f"[{CJK}]+")
_JOINT = re.compile(r"[-./:_]+")
_HUMP = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_LONGEST_TOKEN = 200

# Words of grammar and of politeness, which say nothing about the subject.
_ENGLISH_FILLER = frozenset(
    """a about again all also am an and another any anything are as at be because been before being both btw but by can
    cannot cant could did didnt do does doesnt doing done dont each either else etc even ever few for from get gets got
    had has have having he her here hers him his how i if im in into is isnt it its itself ive just let lets me might
    mine more most much must my myself no nor not now of off on once one only onto or other our ours out over own really
    same shall she should so some something still such than that thats the their theirs them then there these they this
    those though through to too under until up upon us very via was wasnt we were what whats when where whether which
    while who whom whose why will with within without won wont would yet you your yours don doesn didn isn wasn aren
    ok okay yes yeah yep nope hi hey hello thanks thank thx please pls sorry sure""".split()  # noqa: SIM905
)
_CHINESE_FILLER = re.compile(
    "为什么|什么|怎么样|怎么|怎样|如何|哪个|哪些|哪里|多少|我们|你们|他们|咱们|这个|那个|这些|那些|这样|那样|一下|一个|是不是|有没有|"
    "可以|帮我|给我|谢谢|你好|好的|麻烦|来着|[的了吗呢吧啊呀哦嗯哈啦嘛啥我你他她它这那是]"
)
_PREFIX_LEVELS = (2, 3, 4, 5, 6)
_stemmer = Stemmer.Stemmer("english", 0)
_stemmer_lock = threading.Lock()


def terms(text: str) -> list[str]:
    """The text's terms in order, with repeats."""
    found = _TOKEN.findall(unicodedata.normalize("NFKC", text).replace("’", "'"))
    tokens = (token if len(token) <= _LONGEST_TOKEN or is_wide(token) else token[:_LONGEST_TOKEN] for token in found)
    return [term for token in tokens for term in (_word_terms(token) if token.isascii() else _expand(token))]


def is_wide(term: str) -> bool:
    return not term.isascii() and _WIDE.match(term) is not None


def _expand(token: str) -> tuple[str, ...]:
    if not is_wide(token):
        return _word_terms(token)
    runs = _CHINESE_FILLER.split(token)
    return tuple(term for run in runs for term in (*run, *map("".join, pairwise(run))))


@lru_cache(maxsize=30_000)
def _word_terms(token: str) -> tuple[str, ...]:
    token = token.partition("'")[0]
    pieces = _JOINT.split(token)
    parts = [part.casefold() for piece in pieces for part in _HUMP.split(piece)]
    wholes = {token, *token.split("/"), *pieces}
    with _stemmer_lock:
        stems: list[str] = _stemmer.stemWords([part for part in parts if part not in _ENGLISH_FILLER])
        joined: list[str] = _stemmer.stemWords(sorted({whole.casefold() for whole in wholes}.difference(parts)))
    return (*stems, *joined)


@lru_cache(maxsize=30_000)
def key(term: str) -> int:
    """A 64-bit hash, so that the index holds no words. Terms that begin alike get neighbouring keys."""
    leading = bytes(crc32(term[:length].encode()) & 0xFF for length in _PREFIX_LEVELS)
    return int.from_bytes(leading) << 24 | crc32(term.encode()) >> 8


def prefix_keys(prefix: str) -> tuple[int, int]:
    """The first and last key of a range that holds every term with this prefix of two or more letters."""
    free = (1 << 64 - 8 * sum(length <= len(prefix) for length in _PREFIX_LEVELS)) - 1
    return key(prefix) & ~free, key(prefix) | free


def cost(text: str) -> float:
    """Estimated model tokens: one for a CJK character, a quarter for any other."""
    return len(text) / 4 if text.isascii() else len(text) - 0.75 * len(_WIDE.sub("", text))
