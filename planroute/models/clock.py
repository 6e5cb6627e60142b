"""There is one clock. If the caller's prompt says what day it is, that is the turn's day."""

import re
from contextlib import suppress
from datetime import UTC, datetime

from planroute.state.plan import zone

_STATED = re.compile(
    r"\b(?:today(?:'s date)?|(?:current|present) (?:date|time|day)(?: and time|time)?|the date|right now it)"
    r"(?: is|:|=)[\s:*]*(?:[a-z]+day,? )?(?:the )?"
    r"(?P<day>\d{4}-\d\d-\d\d|[a-z]{3,9}\.? \d\d?(?:st|nd|rd|th)?,? \d{4}"
    r"|\d\d?(?:st|nd|rd|th)? (?:of )?[a-z]{3,9},? \d{4})"
    r"(?:[^\d.\n]{0,30}(?P<time>\d\d?:\d\d(?::\d\d)?)(?: ?(?P<half>[ap])\.?m)?)?",
    re.IGNORECASE,
)


def stated_time(prompt: str, timezone: str) -> datetime | None:
    """The time that a prompt gives. With only a day, the time of day is the real one."""
    if not (found := _STATED.search(prompt)):
        return None
    words = re.sub(r"(?<=\d)(?:st|nd|rd|th)|[,.]| of", "", found["day"], flags=re.IGNORECASE)
    now = datetime.now(UTC).astimezone(zone(timezone))
    for form in ("%Y-%m-%d", "%B %d %Y", "%b %d %Y", "%d %B %Y", "%d %b %Y"):
        with suppress(ValueError):
            day = datetime.strptime(words, form)
            hour, minute, second = map(int, f"{found['time'] or now.strftime('%H:%M:%S')}:0".split(":")[:3])
            hour = hour % 12 + 12 * (found["half"].lower() == "p") if found["half"] else hour
            return day.replace(hour=hour, minute=minute, second=second, tzinfo=zone(timezone))
    return None
