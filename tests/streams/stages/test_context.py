"""What other nodes and other channels say of a reading: high ceilings, steam, gases and site-wide rises."""

import numpy as np
import pytest

from tests.streams.stages.story import AIR, CALM, Story, at, series

HEAT_ONLY = {"temperature_c": 20.0}
PLUME = [20.0] * 30 + [21.0, 22.0, 22.8, 23.3, 23.5]


def hall(nodes=3, warmth=PLUME, count=60, **settings):
    parts = [series(-300, count, f"n{k}", base=HEAT_ONLY, room="hall", temperature_c=warmth) for k in range(nodes)]
    return Story(sites={"default": {"rooms": {"hall": {"ceiling_m": 15}}, **settings}}).hear(*parts)


def test_three_small_rises_under_a_high_ceiling_alarm_and_the_alarm_lasts_while_it_is_warm():
    story = hall(count=200)
    (alarm,) = story.alarms
    assert at(alarm) == 10 and alarm.fire == "flaming" and "high ceiling" in alarm.reason
    assert not story.incidents[-1].subsided and hall(warmth=[*PLUME, 20.0], count=200).incidents[-1].subsided


@pytest.mark.parametrize(
    "change",
    [
        {"nodes": 2},
        {"rooms": {"hall": {"ceiling_m": 3}}},
        {"warmth": [20.0] * 30 + list(20 + np.arange(60) / 6), "count": 90},  # heating, at 1 K a minute
        {"warmth": [20.0] * 30 + [85.0, 20.0]},  # all reset at once
        {"warmth": [20.0] * 10 + [14.0] * 20 + [17.0, 19.0, 20.0]},  # a door is shut
        {"warmth": [20.0, 22.0] * 30},
    ],
)
def test_what_is_no_plume_does_not_alarm(change):
    assert not hall(**change).alarms


@pytest.mark.parametrize(("apart_m", "adjoin", "alarms"), [(10, True, True), (10, False, False), (60, True, False)])
def test_nodes_back_each_other_up_across_adjoining_rooms_within_reach(apart_m, adjoin, alarms):
    rooms = {"east": {"ceiling_m": 12, "neighbours": ["west"] * adjoin}, "west": {"ceiling_m": 12}}
    nodes = {f"n{k}": {"room": "east" if k else "west", "x_m": k * apart_m, "y_m": 0} for k in range(3)}
    story = Story(sites={"default": {"rooms": rooms, "nodes": nodes}})
    story.hear(*(series(-300, 60, node, base=HEAT_ONLY, temperature_c=PLUME) for node in nodes), frame_rows=7)
    assert bool(story.alarms) == alarms


def humid(humidity_pct, temperature_c=(26, 31, 36, 40, 42), **others):
    channels = {"temperature_c": temperature_c, "humidity_pct": humidity_pct, **others}
    calm = {**AIR, **CALM}
    return Story().hear(series(-600, 75, base=calm, **{k: [calm[k]] * 60 + list(v) for k, v in channels.items()}))


def test_steam_only_warns_and_says_why():
    story = humid([60, 75, 85, 90, 92])
    assert not story.alarms and "steam" in story.incidents[0].doubt


@pytest.mark.parametrize(
    "fire",
    [
        {"humidity_pct": [36, 28, 21, 17, 15]},
        {"humidity_pct": [45]},  # the hygrometer lags
        {"humidity_pct": [60, 75, 85, 90, 92], "co_ppm": [3, 8, 15, 25]},
        {"humidity_pct": [60, 75, 85, 90, 92], "smoke_pct_m": [0.5, 1.2, 2.0]},
        {"humidity_pct": [60, 75, 85, 90, 92], "temperature_c": [26, 31, 36, 45, 55, 62, 66]},
        {"humidity_pct": [60, 70, 40, 25, 18], "temperature_c": [25, 27, 33, 39, 44]},  # steam, then a flame
    ],
)
def test_steam_excuses_no_fire(fire):
    assert humid(**fire).alarms


@pytest.mark.parametrize(("channel", "calm", "risen"), [("voc_ppb", 100, 3000), ("h2_ppm", 0.5, 20)])
def test_a_gas_alone_warns_but_its_spike_or_a_high_background_does_not(channel, calm, risen):
    def told(values):
        return Story().hear(series(-600, 80, **{channel: values})).incidents

    (warning, *rest) = told([calm] * 60 + [risen])
    assert (
        (warning.level, at(warning)) == ("warning", 10) and "has risen" in warning.doubt and "is up" in warning.reason
    )
    assert all(event.level == "warning" for event in rest)
    assert not told([calm] * 60 + [risen, calm]) and not told([risen] * 60 + [2 * risen])


def test_a_cooling_room_alarms_as_soon_as_a_level_one():
    def alarm_s(cooled_k):
        before = series(-6 * 3600, 360, every_s=60, temperature_c=list(np.linspace(22 + cooled_k, 22, 360)))
        return at(
            Story().hear(before, series(0, 60, every_s=5, temperature_c=list(22 + 0.6 * np.arange(60)))).alarms[0]
        )

    assert alarm_s(6) <= alarm_s(0) + 5


SITE_WIDE = {"heat": ("temperature_c", 9.0, 200), "smoke": ("smoke_pct_m", 6.0, 600)}


def site_wide(signal, rooms=40, **first_room):
    channel, height, over_s = SITE_WIDE[signal]
    parts, since_s = [], np.arange(-300, 3600, 20)
    for k in range(rooms):
        rise = height * (1 - 0.1 * (k % 4)) * np.interp(since_s, [0, over_s, 1200, 1500], [0, 1, 1, 0])
        channels = {channel: list(CALM[channel] + rise), **(first_room if k == 0 else {})}
        parts.append(series(-300 + k / 4, len(since_s), f"n{k}", 20, **channels))
    return parts


@pytest.mark.parametrize("signal", SITE_WIDE)
def test_a_rise_in_many_rooms_is_one_notice_whatever_the_frames(signal):
    assert Story().hear(*site_wide(signal, rooms=8)).incidents
    story, cut = (Story().hear(*site_wide(signal), frame_rows=rows) for rows in (100_000, 333))
    assert not story.incidents and story.events == cut.events
    assert [(each.kind, each.details["signal"], each.details["change"]) for each in story.notices] == [
        ("site-wide", signal, "began"),
        ("site-wide", signal, "ended"),
    ]


@pytest.mark.parametrize("signal", SITE_WIDE)
def test_a_fire_among_them_warns_and_alarms_no_later(signal):
    fire = {"co_ppm": [0.5] * 45 + list(np.arange(1.0, 90))}
    among, alone = (Story().hear(*site_wide(signal, rooms, **fire)) for rooms in (40, 1))
    assert [at(each) for each in among.alarms] == [at(each) for each in alone.alarms] != []
    assert {event.room for event in among.incidents} == {"n0"}


def test_smoke_that_spreads_after_an_alarm_is_the_fires_own():
    story = Story().hear(*site_wide("smoke", smoke_pct_m=[0.0] * 10 + [9.0, 18.0, 25.0]))
    assert not story.notices and len({event.room for event in story.incidents}) > 10


def test_rooms_that_burn_one_after_another_hold_back_no_warning():
    heat = [CALM["temperature_c"]] * 6 + list(CALM["temperature_c"] + 1.5 * np.arange(1, 30))
    story = Story().hear(*(series(15 * k, len(heat), f"n{k}", temperature_c=heat) for k in range(30)))
    assert [event.level for event in story.incidents if event.change == "raised"] == ["warning"] * 30
    assert not story.notices
