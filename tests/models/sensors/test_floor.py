import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from models.sensors import floor
from schemas.channels import CHANNELS, SMOKE, TEMPERATURE
from schemas.config.sites import FloorLimits, Room


def first_limit_row(times_s, temperatures_c, smokes_pct_m, room=None):
    values = np.full((len(times_s), len(CHANNELS)), np.nan, np.float32)
    values[:, TEMPERATURE], values[:, SMOKE] = temperatures_c, smokes_pct_m
    baselines = np.full((len(times_s), 4), values[0, TEMPERATURE], np.float32)
    nodes = floor.new_nodes(1)
    floor.set_limits(nodes, slice(None), room or Room())
    limits = floor.reached(nodes, np.zeros(len(times_s), np.int32), np.array(times_s, float), values, baselines)
    return next(iter(np.flatnonzero(limits)), None)


def first_limit_row_from_the_whole_history(times_s, heat, smoke):
    def heating(row):
        return heat[row] - heat[max([0] + [k for k in range(row) if times_s[k] <= times_s[row] - 60])]

    def lasted(holds, row, seconds):
        starts = [k for k in range(row + 1) if times_s[row] - times_s[k] >= seconds]
        return bool(starts) and all(map(holds, range(starts[-1], row + 1)))

    for row in range(len(times_s)):
        if (
            lasted(lambda k: smoke[k] >= 8, row, 40)
            or lasted(lambda k: smoke[k] >= 2.3 and heating(k) >= 5, row, 10)
            or lasted(lambda k: heat[k] >= 60 or (heat[k] - heat[0] >= 25 and heating(k) >= 10), row, 2)
            or (row and min(smoke[row - 1 : row + 1]) >= 15)
        ):
            return row
    return None


STEPS = st.tuples(st.sampled_from([4, 5, 10, 60, 300]), st.integers(-3, 6), st.sampled_from([0, 2.3, 2.3, 8, 8, 15]))


@given(st.lists(STEPS, min_size=1, max_size=60))
def test_the_fixed_size_floor_equals_the_rule_on_the_whole_history(steps):
    waits_s, warming_k, smoke = map(list, zip(*steps, strict=True))
    times_s, heat = np.cumsum(waits_s).tolist(), (20 + np.cumsum(warming_k)).tolist()
    assert first_limit_row(times_s, heat, smoke) == first_limit_row_from_the_whole_history(times_s, heat, smoke)


def test_a_profile_and_a_rooms_own_limit_move_the_floor():
    hot = [0, 10, 20], [65, 65, 65], [0, 0, 0]
    assert first_limit_row(*hot) == 1
    assert first_limit_row(*hot, Room(profile="kitchen")) is None
    assert first_limit_row(*hot, Room(profile="kitchen", floor=FloorLimits(temperature_c=64))) == 1


def test_other_channels_messages_do_not_confirm_a_spike():
    assert first_limit_row([0, 20, 40, 60], [20, 30, 31, 32], [20, np.nan, np.nan, 0]) is None
