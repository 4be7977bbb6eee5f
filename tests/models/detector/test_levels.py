import numpy as np
import pytest

from models.detector import levels
from models.detector.features import CO_LEVEL, FEATURE_NAMES
from schemas.config.detection import Detection
from schemas.frames import ALARM, CALM, FLAMING_FIRE, SMOLDERING_FIRE, UNKNOWN, WARNING
from tests.models.detector.signals import ramp, reaction, series


def masses(belief, theta=0.0, flaming_share=0.0):
    shares = belief * flaming_share, belief * (1 - flaming_share), 1 - belief
    return [*((1 - theta) * share for share in shares), theta]


def judge(fused, node=0, room=0, time_s=0.0, profile="standard", co_ppm=10, **epsilons):
    def column(values, dtype):
        return np.broadcast_to(values, len(fused)).astype(dtype)

    features = np.zeros((len(fused), len(FEATURE_NAMES)), np.float32)
    features[:, CO_LEVEL] = co_ppm
    rows = column(node, np.int32), column(room, np.int32), column(levels.PROFILES.index(profile), np.int8)
    times = column(time_s, float), column(time_s, float)
    records = levels.thresholds(Detection(**epsilons)), levels.new_nodes(2), levels.new_rooms(2)
    level, fire, _ = levels.judge(*records, *rows, *times, np.float32(fused), features, levels.new_context(len(fused)))
    return level.tolist(), fire.tolist()


def test_levels_follow_the_belief():
    beliefs = [masses(belief) for belief in (0.1, 0.4, 0.6, 0.8, 0.95)]
    assert judge(beliefs)[0] == [CALM, CALM, WARNING, WARNING, ALARM]
    assert judge(beliefs, profile="sensitive")[0] == [CALM, WARNING, WARNING, ALARM, ALARM]


def test_the_epsilons_decide_what_is_an_alarm():
    beliefs = [masses(belief, theta=0.1) for belief in (0.6, 0.8, 0.92, 0.97)]
    assert judge(beliefs, min_lead=0.5)[0] == [WARNING, ALARM, ALARM, ALARM]
    assert judge(beliefs, min_lead=0.9)[0] == [WARNING, WARNING, WARNING, ALARM]
    assert judge(beliefs, max_theta=0.05)[0] == [WARNING] * 4


def test_belief_without_a_signal_is_noise():
    assert judge([masses(0.6), masses(0.95)], co_ppm=1)[0] == [CALM, CALM]


def test_ignorance_is_no_alarm_and_names_no_fire():
    assert judge([masses(0.99, theta=0.3), masses(0, theta=1)]) == ([WARNING, CALM], [SMOLDERING_FIRE, UNKNOWN])


def test_belief_split_between_the_kinds_is_still_an_alarm():
    split = [masses(0.96, flaming_share=share) for share in (0.1, 0.5, 0.9)]
    assert judge(split) == ([ALARM] * 3, [SMOLDERING_FIRE, UNKNOWN, FLAMING_FIRE])


@pytest.mark.parametrize(
    ("node", "room", "time_s", "second"),
    [
        ([0, 1], 0, [0, 30], ALARM),
        (0, 0, [0, 30], WARNING),
        ([0, 1], [0, 1], [0, 30], WARNING),
        ([0, 1], 0, [0, 90], WARNING),
    ],
)
def test_only_two_nodes_of_one_room_at_one_time_alarm_sooner(node, room, time_s, second):
    assert judge([masses(0.87)] * 2, node, room, time_s)[0] == [WARNING, second]


def test_a_kitchen_waits_for_belief_to_last():
    beliefs = [masses(belief) for belief in (0.99, 0.99, 0.6, 0.99, 0.99, 0.99)]
    assert judge(beliefs, time_s=np.arange(6) * 10, profile="kitchen", co_ppm=40)[0] == [WARNING] * 5 + [ALARM]


@pytest.mark.parametrize(
    ("profile", "its_own_work", "fire"),
    [
        ("kitchen", {"temperature_c": (22, 44)}, {"smoke_pct_m": (0, 6), "co_ppm": (0, 50)}),
        ("car-park", {"co_ppm": (0, 110), "smoke_pct_m": (0, 1)}, {"smoke_pct_m": (0, 4), "co_ppm": (0, 50)}),
    ],
)
def test_a_profile_lets_the_rooms_own_work_pass_but_not_a_fire(profile, its_own_work, fire):
    def node(ends):
        time_s = np.arange(-200, 900, 5.0)
        return series(time_s, **{name: ramp(time_s, *both, 90) for name, both in ends.items()})

    assert reaction(node(its_own_work))[1] < np.inf
    assert reaction(node(its_own_work), profile=profile) == (np.inf, np.inf)
    assert reaction(node(fire), profile=profile)[1] < 200


def test_co_that_a_co_alarm_would_sound_on_warns_whatever_the_belief():
    assert judge([masses(0)] * 2, co_ppm=[30, 40]) == ([CALM, WARNING], [UNKNOWN, SMOLDERING_FIRE])
    assert judge([masses(0)], co_ppm=40, profile="car-park")[0] == [CALM]
