"""Simulated malls whose nodes report in turn, with a few fires."""

from typing import Any, Self

import numpy as np

from models.simulation import fires
from schemas.packing import Array
from schemas.times import DAY_S

Reading = dict[str, Any]

NODES_PER_ROOM, NODES_PER_GATEWAY, INTERVAL_S = 4, 100, 10
WARM_UP_ROUNDS = 5  # in a round, every node reports once
LEAST_ROUNDS = 20  # after those, for every fire to be found
FIRES = (
    fires.flaming(reach_s=60),
    fires.smoldering(reach_s=90),
    fires.flaming(reach_s=90),
    fires.smoldering(reach_s=60),
)
_DECIMALS = {"temperature_c": 2, "smoke_pct_m": 2, "co_ppm": 1}
_SWING = np.array([2.0, 0.02, 0.3])  # over a day


class Estate:
    """The same arguments give the same readings."""

    def __init__(self, nodes: int, sites: int, interval_s: float = INTERVAL_S, burning: bool = True) -> None:
        self.nodes, self.interval_s, self.taken, self._start_s = nodes, interval_s, 0, 0.0
        self._random = random = np.random.default_rng(0)
        self.sites = [f"mall-{site:02}" for site in range(sites)]
        places = [(node % sites, node // sites) for node in range(nodes)]
        self._names = {
            "node": np.array([f"m{site:02}-{place:05}" for site, place in places], object),
            "site": np.array([self.sites[site] for site, _ in places], object),
            "room": np.array([f"room-{place // NODES_PER_ROOM}" for _, place in places], object),
            "gateway": np.array([f"gw{place // NODES_PER_GATEWAY}" for _, place in places], object),
        }
        self._rest = random.uniform([18, 0, 0], [26, 0.3, 2], (nodes, 3))
        self._noise = random.uniform([0.02, 0.01, 0.05], [0.15, 0.08, 0.4], (nodes, 3))
        lit = np.linspace(0, nodes - 1, len(FIRES)).astype(int).tolist() if burning else []
        self._fires = dict(zip(lit, FIRES, strict=False))
        self.burning = set(self._names["node"][list(self._fires)])

    def warm_a_tenth(self) -> Self:
        """As in a building with kitchens and plant rooms, whose readings the worker never takes for calm."""
        self._rest[::10, 0] = 33
        return self

    def set_clock(self, time_s: float) -> None:
        """Give the next reading this stamp."""
        self._start_s = time_s - self.taken * self.interval_s / self.nodes

    def columns(self, count: int) -> dict[str, Array]:
        """The next readings, as a column for each field."""
        number = np.arange(self.taken, self.taken + count)
        self.taken += count
        node, since_s = number % self.nodes, number * (self.interval_s / self.nodes)
        values = self._rest[node] + self._noise[node] * self._random.standard_normal((count, 3))
        values += np.sin(2 * np.pi * since_s / DAY_S)[:, None] * _SWING
        for burning, fire in self._fires.items():
            if len(rows := np.flatnonzero(node == burning)):
                values[rows] += fire.air(since_s[rows] - (WARM_UP_ROUNDS + 2) * self.interval_s)[:, :3]
        stamps = ((self._start_s + since_s) * 1000).astype("datetime64[ms]")
        columns = {field: names[node] for field, names in self._names.items()}
        columns["time"] = np.datetime_as_string(stamps, timezone="UTC")
        for (channel, decimals), column in zip(_DECIMALS.items(), values.T, strict=True):
            columns[channel] = column.clip(0).round(decimals)
        return columns

    def readings(self, count: int) -> list[Reading]:
        columns = self.columns(count)
        rows = zip(*(column.tolist() for column in columns.values()), strict=True)
        return [dict(zip(columns, row, strict=True)) for row in rows]


def call_point(site: str, name: str, time_s: float) -> Reading:
    """A reading that alarms at once, in a room of its own."""
    time = str(np.datetime_as_string(np.datetime64(int(time_s * 1000), "ms"), timezone="UTC"))
    return {"node": name, "site": site, "room": name, "gateway": "panel", "time": time, "device_alarm": True}
