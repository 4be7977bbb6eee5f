"""Properties that hold for any input."""

from hypothesis import given
from hypothesis import strategies as st

from tests.streams.stages.story import START, Story

VALUES = st.fixed_dictionaries(
    {},
    optional={
        "temperature_c": st.sampled_from([22, 23, 40, 70, 85.0, -127, "nan"]),
        "smoke_pct_m": st.sampled_from([0, 0, 0, 3, 20]),
        "co_ppm": st.sampled_from([0, 0, 50, 400]),
        "battery_pct": st.sampled_from([5, 90]),
    },
).filter(bool)
# A spell: the node, the wait before it, its length, its stamps' offset, and its values.
SPELLS = st.tuples(
    st.integers(0, 3),
    st.sampled_from([0, 1, 10, 400]),
    st.integers(1, 40),
    st.sampled_from([0, 0, 0, -7200, 999]),
    VALUES,
)


def readings_of(spells):
    readings, now_s = [], START
    for node, wait_s, count, offset_s, values in spells:
        now_s += wait_s
        for _ in range(count):
            now_s += 10
            place = {"node": f"n{node}", "room": f"r{node // 2}", "gateway": f"g{node % 2}"}
            readings.append({**place, "time": now_s + offset_s, "received": now_s, **values})
    return readings


def gist(story):
    return [(event.id, event.reason) for event in story.events]


@given(st.lists(SPELLS, min_size=1, max_size=10), st.integers(1, 60), st.integers(0, 400))
def test_events_do_not_depend_on_frame_cuts_or_restarts(spells, frame_rows, restart_row):
    readings = readings_of(spells)
    cut = Story().hear(readings[: restart_row + 1], frame_rows=frame_rows).restart().hear(readings[restart_row + 1 :])
    assert gist(cut) == gist(Story().hear(readings))


@given(st.lists(SPELLS, min_size=1, max_size=10))
def test_no_alarm_closes_and_no_fault_is_raised_twice_without_a_person(spells):
    story = Story().hear(readings_of(spells)).wait_until(86_400)
    assert not [event for event in story.incidents if event.level == "alarm" and event.change == "closed"]
    assert len({fault.id for fault in story.faults}) == len(story.faults)
