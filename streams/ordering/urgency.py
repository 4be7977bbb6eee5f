"""Telling, before any stage has run, which readings may show a fire."""

import msgspec
import numpy as np

from models.sensors.floor import PROFILE_LIMITS
from schemas.channels import CHANNELS, CO, DEVICE_ALARM, PM25, SMOKE, TEMPERATURE
from schemas.frames import Readings
from schemas.packing import Array

WARM_C = 40.0  # the limit on rise can be reached from here on
# A reading at or above one of these is urgent. Others are gathered briefly, which only saves work: all are scored.
URGENT_FROM = {TEMPERATURE: 30.0, SMOKE: 0.6, CO: 5.0, PM25: 50.0, DEVICE_ALARM: 0.01}
_URGENT_FROM = np.array([URGENT_FROM.get(channel, np.inf) for channel in range(len(CHANNELS))], np.float32)
MOST_NEW_NODES = 1000  # near a fixed limit, in one frame
MOST_REMEMBERED_NODES, REMEMBERED_FOR_S = 500_000, 3600.0


def is_urgent(readings: Readings) -> bool:
    """Whether any of them is unlike the air of a room at rest, or has a device's alarm."""
    flags = readings.flags
    return bool((readings.values >= _URGENT_FROM).any() or (flags and flags.having("alarm", "doubt").any()))


def near_fixed_limit(readings: Readings) -> Array:
    """The rows that could take part in reaching a fixed limit, whatever came before them."""
    values, least_smoke = readings.values, PROFILE_LIMITS["standard"].smoke_with_heat_pct_m
    near: Array = (values[:, DEVICE_ALARM] > 0) | (values[:, SMOKE] >= least_smoke) | (values[:, TEMPERATURE] >= WARM_C)
    return near | readings.flags.having("alarm", "doubt") if readings.flags else near


class AlarmFlood(msgspec.Struct):
    """Cuts a site's flood of alarms into turns. A new alarm costs a hundred readings' time, and other sites wait."""

    nodes: set[str] = set()  # those that have had their turn
    until_s: float = 0.0

    def rows_in_turn(self, readings: Readings, ready: int, running_s: float) -> int:
        """How many of the first `ready` rows go into this frame."""
        if self.nodes and (running_s > self.until_s or len(self.nodes) > MOST_REMEMBERED_NODES):
            self.nodes.clear()
        if ready <= MOST_NEW_NODES or len(near := np.flatnonzero(near_fixed_limit(readings)[:ready])) <= MOST_NEW_NODES:
            return ready
        self.until_s, most = running_s + REMEMBERED_FOR_S, len(self.nodes) + MOST_NEW_NODES
        for row, sender in zip(near.tolist(), readings.sender[near].tolist(), strict=True):
            if (node := readings.senders[sender][0]) not in self.nodes:
                if len(self.nodes) == most:
                    return int(row)
                self.nodes.add(node)
        return ready
