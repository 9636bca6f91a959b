import time as clock
from datetime import UTC, datetime, time, timedelta
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pulse.base.units import epoch, utc
from pulse.fleet.rules.model import Schedule

DAILY = frozenset(range(7))
#: A day on which each zone changed its clocks: at midnight, by half an hour, by a whole day.
CHANGES = [
    ("America/New_York", "2026-03-08"),
    ("America/New_York", "2026-11-01"),
    ("Europe/London", "2026-10-25"),
    ("America/Santiago", "2026-09-06"),
    ("America/Havana", "2026-11-01"),
    ("America/Nuuk", "2026-03-28"),
    ("Australia/Lord_Howe", "2026-10-04"),
    ("Australia/Lord_Howe", "2026-04-05"),
]
times = st.builds(time, st.sampled_from([0, 1, 2, 3, 9, 23]), st.sampled_from([0, 15, 30, 59]))


def slots_fired(schedule, start, ticks):
    fired, since = [], start
    for now in ticks:
        if slot := schedule.due(since, now):
            fired.append(since := slot)
    return fired


@given(st.sampled_from(CHANGES), times, st.integers(1700, 40_000))
def test_each_day_fires_once_across_a_change_of_clocks(change, at, interval):
    zone, day = ZoneInfo(change[0]), datetime.fromisoformat(change[1])
    first, last = (datetime.combine(day + timedelta(n), at, zone).timestamp() for n in (-2, 2))
    ticks = range(int(first), int(last) + interval, interval)
    fired = slots_fired(Schedule(DAILY, at, zone), first - 1, ticks)
    assert len(fired) == 5
    for offset, slot in enumerate(fired, -2):
        local = datetime.fromtimestamp(slot, zone).replace(tzinfo=None)
        late = local - datetime.combine(day + timedelta(offset), at)
        assert timedelta(0) <= late <= timedelta(hours=1 if offset == 0 else 0)


@given(st.sampled_from(CHANGES), times, st.lists(st.integers(0, 20 * 86400), max_size=30))
def test_no_slot_fires_twice_or_early_however_the_clock_jumps(change, at, offsets):
    schedule, start = Schedule(DAILY, at, ZoneInfo(change[0])), epoch(change[1] + "T00:00Z") - 8e5
    ticks = [start + offset for offset in offsets]
    fired = slots_fired(schedule, start, ticks)
    assert fired == sorted(set(fired))
    assert not fired or fired[-1] <= max(ticks) < schedule.next_after(fired[-1])


@pytest.mark.parametrize(
    ("zone", "days", "at", "now", "slot"),
    [
        ("Asia/Shanghai", DAILY, "09:00", "2026-05-04T00:59:59Z", "2026-05-04T01:00:00Z"),
        ("America/New_York", DAILY, "02:30", "2026-03-08T05:00:00Z", "2026-03-08T07:30:00Z"),
        ("America/New_York", DAILY, "01:30", "2026-11-01T04:00:00Z", "2026-11-01T05:30:00Z"),
        ("America/New_York", DAILY, "01:30", "2026-11-01T05:30:00Z", "2026-11-02T06:30:00Z"),
        # Friday in UTC is already Saturday there.
        ("Pacific/Auckland", range(5), "09:00", "2026-05-08T13:00:00Z", "2026-05-10T21:00:00Z"),
        ("UTC", [2], "09:00", "2026-05-06T09:00:00Z", "2026-05-13T09:00:00Z"),
    ],
)
def test_the_next_slot(zone, days, at, now, slot):
    schedule = Schedule(frozenset(days), time.fromisoformat(at), ZoneInfo(zone))
    assert utc(schedule.next_after(epoch(now))) == slot


def test_a_month_of_missed_ticks_fires_once():
    start = epoch("2026-05-01T00:00:00Z")
    fired = slots_fired(Schedule(DAILY, time(9), UTC), start, [start + 30 * 86400] * 2)
    assert list(map(utc, fired)) == ["2026-05-30T09:00:00Z"]


@pytest.mark.skipif(not hasattr(clock, "tzset"), reason="the zone cannot be changed")
def test_no_zone_is_the_machines_own_with_its_changes(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "America/New_York")
        clock.tzset()
        start = int(epoch("2026-10-31T00:00:00Z"))
        fired = slots_fired(Schedule(DAILY, time(1, 30)), start, range(start, start + 250_000, 900))
    clock.tzset()
    assert [utc(slot)[5:16] for slot in fired] == ["10-31T05:30", "11-01T05:30", "11-02T06:30"]
