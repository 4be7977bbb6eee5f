import numpy as np
import pytest

from models.detector.reference_rules import conventional_s, multi_sensor_s
from tests.models.detector.signals import ramp, series

TIME_S = np.arange(-100, 600, 2.0)


@pytest.mark.parametrize(
    ("ends", "conventional", "multi_sensor"),
    [
        ({"smoke_pct_m": (0, 50)}, 16 + 40, np.inf),  # dense smoke is the floor's limit, and not this rule's
        ({"smoke_pct_m": (0, 4), "co_ppm": (2, 12)}, np.inf, 50 + 10),
        ({"co_ppm": (1, 35)}, np.inf, 50 + 10),
        ({"temperature_c": (20, 70)}, 50 + 2, 12 + 10),
        ({"temperature_c": (20, 30), "device_alarm": (1, 1)}, np.inf, np.inf),
    ],
)
def test_each_rule_alarms_when_its_limit_has_held(ends, conventional, multi_sensor):
    node = series(TIME_S, **{name: ramp(TIME_S, *both, 100) for name, both in ends.items()})
    assert (conventional_s(node), multi_sensor_s(node)) == (conventional, multi_sensor)
