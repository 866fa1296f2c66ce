"""When an automation is due: an RRULE, read on the wall clock of a named time zone.

Each time on that clock counts once. In an hour that repeats, the first counts. One that the clock skips falls at the
end of the gap, together with any other that does.

dateutil is asked only for days. It takes minutes over a rule that never yields, and would walk a frequent one minute
by minute from its start.
"""

import re
from collections.abc import Iterator
from datetime import UTC, date, datetime, timedelta
from itertools import groupby, islice, takewhile
from typing import Self
from zoneinfo import ZoneInfo

from msgspec import Struct

from lsp_agent.system.errors import ExplainedError

_MAX_LENGTH = 500
_YEARS = range(1970, 2100)
# dateutil gives up at the year 10000, and the calendar repeats every 400 years.
_YEARS_AHEAD = 7600
_DAY = 24 * 60
_MINUTES = {"MINUTELY": 1, "HOURLY": 60}
_WEEKDAY = "(MO|TU|WE|TH|FR|SA|SU)"
_ORDINAL_DAY = rf"([+-]?[1-9]\d?)?{_WEEKDAY}"
_WORDS = {
    "FREQ": ("MINUTELY|HOURLY|DAILY|WEEKLY|MONTHLY|YEARLY", "MINUTELY, HOURLY, DAILY, WEEKLY, MONTHLY or YEARLY"),
    "INTERVAL": (r"[1-9]\d{0,3}", "from 1 to 9999"),
    "COUNT": (r"[1-9]\d{0,3}", "from 1 to 9999"),
    "UNTIL": (r"\d{8}(T\d{6}Z?)?", "a date such as 20301231, or a time such as 20301231T090000Z"),
    "WKST": (_WEEKDAY, "a day such as MO"),
    "BYDAY": (f"{_ORDINAL_DAY}(,{_ORDINAL_DAY})*", "days such as MO,FR or -1SU"),
    "BYSECOND": ("00?", "0, as schedules go by the minute"),
}
_NUMBERS = {
    "BYMINUTE": (0, 59),
    "BYHOUR": (0, 23),
    "BYMONTH": (1, 12),
    "BYMONTHDAY": (-31, 31),
    "BYYEARDAY": (-366, 366),
    "BYWEEKNO": (-53, 53),
    "BYSETPOS": (-366, 366),
}
_ABOUT_DAYS = ("WKST", "BYDAY", "BYMONTH", "BYMONTHDAY", "BYYEARDAY", "BYWEEKNO", "BYSETPOS")


class ScheduleError(ExplainedError):
    pass


class Recurrence(Struct, frozen=True):
    parts: dict[str, str]
    zone: str
    start: datetime
    """On the wall clock. It gives the time and the day where the rule does not."""

    @classmethod
    def read(cls, rule: str, zone: str, start: str | None, now: float) -> Self:
        parts = _parts(rule)
        if start is None and "BYHOUR" in parts and parts["FREQ"] != "MINUTELY":
            parts.setdefault("BYMINUTE", "0")
        wall = datetime.fromtimestamp(now, _zone(zone)) if start is None else _start(start, _zone(zone))
        recurrence = cls(parts, zone, wall.replace(second=0, microsecond=0, tzinfo=None, fold=0))
        if "BYSETPOS" in parts and (parts["FREQ"] not in ("MONTHLY", "YEARLY") or len(recurrence._times()[0]) > 1):
            raise ScheduleError("BYSETPOS needs FREQ=MONTHLY or YEARLY, and a single time of day.")
        return recurrence

    def __str__(self) -> str:
        return f"{self.rule} in {self.zone}"

    @property
    def rule(self) -> str:
        return _written(self.parts)

    def after(self, instant: float) -> float | None:
        """The first occurrence that is later, if there is one before the year 2100."""
        count = int(self.parts.get("COUNT", 0))
        since = date.min if count else datetime.fromtimestamp(instant, _zone(self.zone)).date()
        until = self._until()
        instants = (each for each, _ in groupby(map(self._instant, self._wall_times(since))))
        return next((each for each in islice(takewhile(until.__ge__, instants), count or None) if each > instant), None)

    def first_after(self, instant: float) -> float:
        """For a schedule that is being started, which must have an occurrence."""
        if (due := self.after(instant)) is None:
            raise ScheduleError(f"{self} never occurs from now on.")
        return due

    def _wall_times(self, since: date) -> Iterator[datetime]:
        times, cycle = self._times(), self._cycle
        for day in self._days():
            if day.date() >= since:
                phase = (self.start.date() - day.date()).days * _DAY % cycle
                walls = (day + timedelta(minutes=minute) for minute in times.get(phase, ()))
                yield from (wall for wall in walls if wall >= self.start)

    @property
    def _cycle(self) -> int:
        """The minutes from one tick of a sub-daily rule to the next. For any other, each minute is a tick."""
        unit = _MINUTES.get(self.parts["FREQ"])
        return unit * int(self.parts.get("INTERVAL", 1)) if unit else 1

    def _times(self) -> dict[int, list[int]]:
        """The minutes of a day, by where the first midnight lies in the cycle, counted from that day's."""
        unit, start = _MINUTES.get(self.parts["FREQ"]), self.start
        hours = self._numbers("BYHOUR") or (range(24) if unit else [start.hour])
        minutes = self._numbers("BYMINUTE") or (range(60) if unit == 1 else [start.minute])
        times: dict[int, list[int]] = {}
        for hour, minute in ((hour, minute) for hour in hours for minute in minutes):
            tick = (hour - start.hour) * 60 + (minute - start.minute if unit == 1 else 0)
            times.setdefault(tick % self._cycle, []).append(hour * 60 + minute)
        return times

    def _days(self) -> Iterator[datetime]:
        from dateutil.rrule import rrulestr

        kept = _ABOUT_DAYS if self.parts["FREQ"] in _MINUTES else (*_ABOUT_DAYS, "FREQ", "INTERVAL")
        parts = {"FREQ": "DAILY"} | {name: value for name, value in self.parts.items() if name in kept}
        first = datetime(self.start.year + _YEARS_AHEAD, self.start.month, self.start.day)
        try:
            for day in rrulestr(_written(parts), dtstart=first):
                if day.year - _YEARS_AHEAD not in _YEARS:
                    return
                yield day.replace(year=day.year - _YEARS_AHEAD)
        except (IndexError, ValueError):
            return  # It looked for a day such as the ninth Monday of a month, or for one past the year 9999.

    def _instant(self, wall: datetime) -> float:
        zone = _zone(self.zone)
        while wall.replace(tzinfo=zone).astimezone(UTC).astimezone(zone).replace(tzinfo=None) != wall:
            wall += timedelta(minutes=1)
        return wall.replace(tzinfo=zone).timestamp()

    def _until(self) -> float:
        text = self.parts.get("UNTIL", f"{_YEARS.stop}0101")
        try:
            until = datetime.fromisoformat(text if "T" in text else f"{text}T235959")
            return until.replace(tzinfo=until.tzinfo or _zone(self.zone)).timestamp()
        except ValueError:
            raise ScheduleError(f"UNTIL={text} is not a date.") from None

    def _numbers(self, name: str) -> list[int]:
        return sorted({*map(int, self.parts[name].split(","))}) if name in self.parts else []


def _written(parts: dict[str, str]) -> str:
    return ";".join(map("=".join, parts.items()))


def _parts(rule: str) -> dict[str, str]:
    if len(rule) > _MAX_LENGTH:
        raise ScheduleError(f"A schedule can be at most {_MAX_LENGTH} characters.")
    parts: dict[str, str] = {}
    for part in filter(None, "".join(rule.upper().split()).removeprefix("RRULE:").split(";")):
        name, _, value = part.partition("=")
        if name in parts:
            raise ScheduleError(f"The schedule has {name} twice.")
        parts[name] = _checked(name, value)
    if "FREQ" not in parts:
        raise ScheduleError("A schedule is an RRULE with a FREQ, such as FREQ=WEEKLY;BYDAY=MO;BYHOUR=9.")
    return parts


def _checked(name: str, value: str) -> str:
    if name in _WORDS:
        pattern, expected = _WORDS[name]
        fits = bool(re.fullmatch(pattern, value, re.ASCII))
    elif name in _NUMBERS:
        low, high = _NUMBERS[name]
        expected = f"numbers from {low} to {high}{', and not 0' if low < 0 else ''}"
        fits = all(
            re.fullmatch(r"[+-]?[0-9]+", each) and low <= int(each) <= high and (int(each) or not low)
            for each in value.split(",")
        )
    else:
        raise ScheduleError(
            f"{name!r} is no part of an RRULE, such as FREQ=DAILY;BYHOUR=9. Its start and zone are given separately."
        )
    if not fits:
        raise ScheduleError(f"{name}={value} is wrong: it must be {expected}.")
    return value


def _zone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ScheduleError(f"{name!r} is not a time zone. Name one such as Europe/Berlin or UTC.") from None


def _start(text: str, zone: ZoneInfo) -> datetime:
    try:
        start = datetime.fromisoformat(text)
    except ValueError:
        raise ScheduleError(f"The start {text!r} is not a time such as 2030-01-31T09:00.") from None
    if start.year not in _YEARS:
        raise ScheduleError(f"The start must be in the years {_YEARS[0]} to {_YEARS[-1]}.")
    return start.astimezone(zone) if start.tzinfo else start
