"""Properties that hold for any input."""

from hypothesis import example, given, settings
from hypothesis import strategies as st

from tests.streams.stages.story import START, Story, series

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
            place = {"node": f"n{node}", "room": f"r{node // 2}", "gateway": f"g{(node + count) % 2}"}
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


# An episode: the node, the calm before it, its length, its air, and the verdict with the readings left when it comes.
EPISODES = st.tuples(
    st.integers(0, 2),
    st.sampled_from([5, 60, 60]),
    st.sampled_from([10, 20]),
    st.sampled_from([{"pm25_ugm3": 1000}, {"pm25_ugm3": 1000}, {"smoke_pct_m": 6, "co_ppm": 25}, {"smoke_pct_m": 20}]),
    st.sampled_from(["nuisance", "nuisance", "nuisance", "fire", None]),
    st.sampled_from([0, 55]),
)
STILL = {"pm25_ugm3": 10, "smoke_pct_m": 0, "co_ppm": 0}


def told_with_verdicts(episodes, days_apart, frame_rows=100_000, restart=lambda story: story):
    """Between the episodes may lie days, which are warmer from the second episode on."""
    story, now_s, unheard = Story(), 0, []
    for number, (node, calm, count, air, verdict, early) in enumerate(episodes):
        still = STILL | {"temperature_c": 28 if number and days_apart else 20}
        place = {"node": f"n{node}", "room": f"r{node // 2}", "base": still}
        unheard += series(now_s, 96 * days_apart, every_s=900, **place)
        now_s += 86_400 * days_apart
        values = {name: [still[name]] * calm + [value] * count + [still[name]] for name, value in air.items()}
        unheard += series(now_s, calm + count + 50, **place, **values)
        now_s += 10 * (calm + count + 50)
        heard, unheard = unheard[: len(unheard) - early], unheard[len(unheard) - early :]
        restart(story.hear(heard, frame_rows=frame_rows))
        if verdict and story.incidents:
            story.command("close", incident=story.incidents[-1].incident, verdict=verdict, cause="dust")
        restart(story)
    for room in ("r0", "r1"):
        story.command("inspect", room=room)
    return story


@settings(max_examples=30)
@given(st.lists(EPISODES, min_size=3, max_size=6), st.sampled_from([0, 0, 4]), st.integers(3, 60))
@example([(0, 60, 10, {"pm25_ugm3": 1000}, "nuisance", 55)] * 4, 4, 7)
def test_nor_does_what_rooms_learn(episodes, days_apart, frame_rows):
    cut, whole = (
        told_with_verdicts(episodes, days_apart, frame_rows, Story.restart),
        told_with_verdicts(episodes, days_apart),
    )
    assert cut.notices == whole.notices
    assert [(event.id, event.reason, event.evidence.keys()) for event in cut.incidents] == [
        (event.id, event.reason, event.evidence.keys()) for event in whole.incidents
    ]
