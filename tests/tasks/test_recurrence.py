"""When a rule falls due, across changes of the clock."""

import time
from datetime import UTC, datetime, timedelta
from itertools import islice
from zoneinfo import ZoneInfo

import pytest
from dateutil.rrule import rrulestr
from hypothesis import given, settings
from hypothesis import strategies as st

from lsp_agent.tasks.recurrence import Recurrence, ScheduleError

NOW = datetime(2027, 1, 4, 15, 37, 20, tzinfo=UTC).timestamp()


def occurrences(recurrence, after=0):
    while (after := recurrence.after(after)) is not None:
        yield datetime.fromtimestamp(after, ZoneInfo(recurrence.zone))


@pytest.mark.parametrize(
    ("rule", "zone", "start", "expected"),
    [
        ("FREQ=DAILY", "Europe/Berlin", "2027-03-27T02:30", "27 02:30+0100, 28 03:00+0200, 29 02:30+0200"),
        ("FREQ=DAILY", "Europe/Berlin", "2027-10-30T02:30", "30 02:30+0200, 31 02:30+0200, 01 02:30+0100"),
        ("FREQ=DAILY;BYHOUR=2,3", "Europe/Berlin", "2027-03-28", "28 03:00+0200, 29 02:00+0200"),
        ("FREQ=HOURLY", "America/New_York", "2027-03-14T01:00", "14 01:00-0500, 14 03:00-0400, 14 04:00-0400"),
        ("FREQ=HOURLY", "America/New_York", "2027-11-07T00:30", "07 00:30-0400, 07 01:30-0400, 07 02:30-0500"),
        ("FREQ=HOURLY;INTERVAL=12", "Europe/Berlin", "2027-03-27T21:00", "27 21:00+0100, 28 09:00+0200"),
        (
            "FREQ=MINUTELY;INTERVAL=20;COUNT=3",
            "Europe/Berlin",
            "2027-03-28T01:50",
            "28 01:50+0100, 28 03:00+0200, 28 03:10+0200",
        ),
        ("FREQ=MINUTELY;INTERVAL=30", "Europe/Berlin", "2027-10-31T02:30", "31 02:30+0200, 31 03:00+0100"),
        ("FREQ=DAILY", "Australia/Lord_Howe", "2027-10-03T02:15", "03 02:30+1100, 04 02:15+1100"),
        ("FREQ=DAILY", "America/Santiago", "2027-09-04", "04 00:00-0400, 05 01:00-0300, 06 00:00-0300"),
        ("FREQ=DAILY", "Pacific/Apia", "2011-12-29", "29 00:00-1000, 31 00:00+1400, 01 00:00+1400"),
        (" rrule:freq=weekly; byday=tu;byhour=9;\r\n", "Asia/Kolkata", None, "05 09:00+0530, 12 09:00+0530"),
    ],
)
def test_each_time_on_the_clock_counts_once(rule, zone, start, expected):
    found = islice(occurrences(Recurrence.read(rule, zone, start, NOW)), expected.count(",") + 1)
    assert ", ".join(f"{each:%d %H:%M%z}" for each in found) == expected


def test_asked_in_the_repeated_hour_it_does_not_go_back():
    recurrence = Recurrence.read("FREQ=DAILY", "Europe/Berlin", "2027-10-01T02:30", NOW)
    second_time = datetime.fromisoformat("2027-10-31T02:10+01:00").timestamp()
    assert next(occurrences(recurrence, second_time)).isoformat() == "2027-11-01T02:30:00+01:00"


@pytest.mark.parametrize(
    ("ending", "count"),
    [("COUNT=2", 2), ("UNTIL=20270103", 3), ("UNTIL=20270103T000000Z", 3), ("UNTIL=20270103T080000", 2)],
)
def test_a_rule_ends(ending, count):
    assert len([*occurrences(Recurrence.read(f"FREQ=DAILY;{ending}", "Asia/Tokyo", "2027-01-01T09:00", NOW))]) == count


@settings(max_examples=60)
@given(
    st.sampled_from(["MINUTELY", "HOURLY", "DAILY", "WEEKLY", "MONTHLY", "YEARLY"]),
    st.sampled_from([1, 11, 13]),
    st.sets(st.sampled_from(["BYHOUR=9,17", "BYMINUTE=5,50", "BYDAY=MO,SA", "BYMONTH=2,3", "WKST=SU"])),
    st.integers(0, 600_000),
)
def test_without_clock_changes_it_agrees_with_dateutil(frequency, interval, parts, minutes):
    rule = ";".join([f"FREQ={frequency};INTERVAL={interval}", *sorted(parts)])
    start = datetime(2027, 1, 1, tzinfo=UTC) + timedelta(minutes=minutes)
    ours = occurrences(Recurrence.read(rule, "UTC", start.isoformat(), NOW))
    assert [*islice(ours, 4)] == [*islice(rrulestr(rule, dtstart=start), 4)]


@pytest.mark.parametrize(
    "rule",
    [
        "FREQ=MINUTELY;BYHOUR=3;BYMONTH=2;BYMONTHDAY=30",
        "FREQ=MINUTELY;INTERVAL=2;BYMINUTE=" + ",".join(map(str, range(0, 60, 2))),
        "FREQ=DAILY;INTERVAL=7;BYDAY=TU",
        "FREQ=MONTHLY;BYDAY=53MO",
        "FREQ=MONTHLY;BYDAY=MO;BYSETPOS=" + ",".join(map(str, range(10, 99))),
        "FREQ=MINUTELY;UNTIL=20200101",
    ],
)
def test_a_rule_that_never_occurs_is_seen_through_quickly(rule):
    began = time.process_time()
    assert Recurrence.read(rule, "UTC", None, NOW).after(NOW) is None
    assert time.process_time() - began < 2


@pytest.mark.parametrize(
    ("rule", "zone", "start", "said"),
    [
        ("", "UTC", None, "RRULE with a FREQ"),
        ("0 9 * * *", "UTC", None, "no part of an RRULE"),
        ("FREQ=SECONDLY", "UTC", None, "must be MINUTELY"),
        ("FREQ=DAILY;INTERVAL=0", "UTC", None, "from 1 to 9999"),
        ("FREQ=DAILY;FREQ=DAILY", "UTC", None, "twice"),
        ("FREQ=DAILY;BYHOUR=24", "UTC", None, "from 0 to 23"),
        ("FREQ=DAILY;BYMONTHDAY=0", "UTC", None, "and not 0"),
        ("FREQ=HOURLY;BYSETPOS=5", "UTC", None, "BYSETPOS needs"),
        ("FREQ=DAILY;UNTIL=20271301", "UTC", None, "not a date"),
        ("FREQ=DAILY;BYHOUR=" + "1," * 500, "UTC", None, "at most 500"),
        ("FREQ=DAILY", "Europe", None, "not a time zone"),
        ("FREQ=DAILY", "../../etc/passwd", None, "not a time zone"),
        ("FREQ=DAILY", "UTC", "tomorrow", "not a time"),
        ("FREQ=DAILY", "UTC", "0001-01-01", "1970 to 2099"),
    ],
    ids=lambda value: str(value)[:25],
)
def test_a_mistake_is_named(rule, zone, start, said):
    with pytest.raises(ScheduleError, match=said):
        Recurrence.read(rule, zone, start, NOW).after(NOW)
