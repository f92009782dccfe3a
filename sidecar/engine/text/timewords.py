"""The span of time that a prompt points at: "yesterday", "last week", "in March", "上周", "3 天前"."""

import re
from collections.abc import Callable
from datetime import date, datetime, time, timedelta, tzinfo

Days = tuple[date, date]  # The first day, and the day after the last.

_MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
_WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday".split()  # noqa: SIM905
_NUMBERS = {
    **{word: n for n, word in enumerate("one two three four five six seven eight nine ten".split(), 1)},  # noqa: SIM905
    **{word: n for n, word in enumerate("一二三四五六七八九十", 1)},
    "a": 1,
    "两": 2,
    "十一": 11,
    "十二": 12,
}
_UNITS = {"天": "day", "日": "day", "周": "week", "星期": "week", "礼拜": "week", "月": "month", "年": "year"}
_NUMBER = rf"(\d{{1,3}}|{'|'.join(sorted(_NUMBERS, key=len, reverse=True))})"
_DAY = r"(\d\d?)(?:st|nd|rd|th)?"
_MONTH = f"({'|'.join(_MONTHS)})"


def _number(word: str) -> int:
    return _NUMBERS.get(word) or int(word)


def _month(year: int, month: int) -> Days:
    first, following = (divmod(12 * year + month - 1 + step, 12) for step in (0, 1))
    return date(first[0], first[1] + 1, 1), date(following[0], following[1] + 1, 1)


def _back(today: date, unit: str, count: int) -> Days:
    """The calendar day, week, month or year that lies `count` of them before today's."""
    unit = _UNITS.get(unit, unit)
    if unit == "year":
        return date(today.year - count, 1, 1), date(today.year - count + 1, 1, 1)
    if unit == "month":
        return _month(today.year, today.month - count)
    length = 7 if unit == "week" else 1
    first = today - timedelta(length * count + today.weekday() % length)
    return first, first + timedelta(length)


def _named(today: date, year: str | None, month: int, day: str | None) -> Days:
    """Without a year, the latest such month."""
    first, end = _month(int(year) if year else today.year - (month > today.month), month)
    return _back(first.replace(day=int(day)), "day", 0) if day else (first, end)


_PATTERNS: list[tuple[str, Callable[..., Days]]] = [
    (r"\b(?:the )?day before yesterday\b|前天", lambda today: _back(today, "day", 2)),
    (r"\byesterday\b|\blast night\b|昨[天日晚]", lambda today: _back(today, "day", 1)),
    (r"\btoday\b|\bthis (?:morning|afternoon)\b|今[天早]", lambda today: _back(today, "day", 0)),
    (r"\bthe other day\b|前[几两]天", lambda today: (today - timedelta(7), today)),
    (rf"\b{_NUMBER} (day|week|month|year)s? ago\b", lambda today, n, unit: _back(today, unit, _number(n))),
    (rf"{_NUMBER}\s*个?(天|周|星期|月|年)以?前", lambda today, n, unit: _back(today, unit, _number(n))),
    (r"\b(last|this) (week|month|year)\b", lambda today, which, unit: _back(today, unit, which == "last")),
    (r"(上上|上|本|这)个?(周|星期|礼拜|月)", lambda today, which, unit: _back(today, unit, which.count("上"))),
    (r"(去|今)年(?!\s*\d+\s*月)", lambda today, which: _back(today, "year", which == "去")),
    (
        rf"\b(?:last|on) ({'|'.join(_WEEKDAYS)})\b",
        lambda today, name: _back(today, "day", (today.weekday() - _WEEKDAYS.index(name)) % 7 or 7),
    ),
    (r"\b(\d{4})-(\d\d)-(\d\d)\b", lambda today, year, month, day: _named(today, year, int(month), day)),
    (
        rf"\b(?:in|on|during|of|last) (?:{_DAY} )?{_MONTH}(?: {_DAY})?(?:,? (\d{{4}}))?\b",
        lambda today, before, name, after, year: _named(today, year, _MONTHS.index(name) + 1, before or after),
    ),
    (
        rf"(?:(\d{{4}})\s*年\s*)?{_NUMBER}\s*月份?(?:\s*(\d\d?)\s*[日号])?",
        lambda today, year, month, day: _named(today, year, _number(month), day),
    ),
]
_COMPILED = [(re.compile(pattern, re.IGNORECASE), days) for pattern, days in _PATTERNS]


def find(text: str, now: datetime, zone: tzinfo | None) -> tuple[tuple[float, float] | None, str]:
    """The span that the text names, in seconds since 1970, and the text without those words."""
    for pattern, days in _COMPILED:
        if match := pattern.search(text):
            try:
                span = days(now.astimezone(zone).date(), *(group and group.casefold() for group in match.groups()))
                start, end = (datetime.combine(day, time(), zone).timestamp() for day in span)
            except (ValueError, OverflowError, OSError):
                continue  # No such date.
            return (start, end), f"{text[: match.start()]} {text[match.end() :]}"
    return None, text
