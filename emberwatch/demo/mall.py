"""What the simulated mall's nodes send, and the weather over it."""

import datetime as dt
from dataclasses import dataclass

import numpy as np

from emberwatch.demo.story import BUILDING, GATEWAY_OF, HAPPENINGS, SITE, What
from models.material.simulated import material_readings
from models.simulation.days import ordinary_air
from models.simulation.scenes import CO_PPM, Dice
from models.simulation.sensors import Sensor
from schemas.channels import CHANNELS, CO, HUMIDITY, SMOKE, TEMPERATURE
from schemas.frames import NO_SEQUENCE, Readings
from schemas.packing import Array
from schemas.risk import SiteFactors

INTERVAL_S = 5.0
LASTS_S = 600.0  # then a fire is put out, and a gateway comes back
CLEARS_S = 25.0  # the time constant of the air afterwards
FAR_NODE_SHARE = 0.5  # of the change in the air, at a large room's second node
NEIGHBOUR_SHARE = 0.6
SPREADS_EVERY_S = 75.0
GASES = ("h2_ppm", "voc_ppb", "pm05_cm3", "pm1_cm3")
_GAS_COLUMNS = [CHANNELS.index(gas) for gas in GASES]


@dataclass
class Episode:
    """One happening in the mall, from its start to its end."""

    what: What
    room: str
    start_s: float
    end_s: float
    delays_s: dict[str, float]  # until it reaches each room

    def air(self, room: str, time_s: Array) -> Array:
        left = np.exp(np.minimum(self.end_s - time_s, 0) / CLEARS_S) * (1 if room == self.room else NEIGHBOUR_SHARE)
        since_s = np.minimum(time_s, self.end_s) - self.start_s - self.delays_s[room]
        air: Array = HAPPENINGS[self.what].scene.air(since_s) * left[:, None]
        return air


class Mall:
    """The nodes and their air. Flames reach one neighbour after another, on their own storey first."""

    def __init__(self, start_s: float, fires_spread: bool = True) -> None:
        self.now_s = start_s
        self._neighbours = BUILDING.neighbours() if fires_spread else {}
        self._dice = Dice(0)
        self._episodes: list[Episode] = []
        self._senders = [(name, node.room or name, node.gateway or "") for name, node in BUILDING.nodes.items()]
        rooms = [room for _, room, _ in self._senders]
        self._shares = [1.0 if rooms.index(room) == node else FAR_NODE_SHARE for node, room in enumerate(rooms)]
        self._sensors = [
            Sensor(
                (TEMPERATURE, SMOKE, CO, HUMIDITY),
                rest=(self._dice.between(19, 23), self._dice.between(0.1, 0.2), self._dice.between(0.5, 1), 45, 0),
            )
            for _ in rooms
        ]

    def start(self, what: What, room: str, start_s: float) -> None:
        if any((it.what, it.room) == (what, room) and it.end_s > start_s for it in self._episodes):
            return
        storey = BUILDING.room(room).storey
        neighbours = self._neighbours.get(room, set()) if HAPPENINGS[what].spreads else set()
        reached = [room, *sorted(neighbours, key=lambda other: (BUILDING.room(other).storey != storey, other))]
        delays_s = {other: SPREADS_EVERY_S * place for place, other in enumerate(reached)}
        self._episodes.append(Episode(what, room, start_s, start_s + LASTS_S, delays_s))

    def put_out(self, room: str) -> None:
        for episode in self._episodes:
            if HAPPENINGS[episode.what].fuel and episode.start_s + episode.delays_s.get(room, np.inf) <= self.now_s:
                episode.end_s = min(episode.end_s, self.now_s)

    def advance(self, reports: int) -> Readings:
        """Let every node report so many times."""
        time_s = self.now_s + INTERVAL_S * np.arange(1, reports + 1)
        self.now_s = float(time_s[-1])
        self._episodes = [episode for episode in self._episodes if episode.end_s + 10 * CLEARS_S > time_s[0]]
        nodes = range(len(self._senders))
        values = np.stack([self._read(node, time_s) for node in nodes], axis=1)
        report, sender = np.nonzero(np.stack([self._is_heard(node, time_s) for node in nodes], axis=1))
        stamp_s, sequence = time_s[report], np.full(len(report), NO_SEQUENCE)
        readings = Readings(self._senders, sender.astype(np.int32), stamp_s, stamp_s, sequence, values[report, sender])
        return readings.take(slice(None))

    def _read(self, node: int, time_s: Array) -> Array:
        room = self._senders[node][1]
        air = ordinary_air(time_s, Dice(node), swing_k=1.0)
        clean = _gases("wood", 0.0)
        gases = np.tile(clean, (len(time_s), 1))
        for episode in self._episodes:
            if room in episode.delays_s:
                change = self._shares[node] * episode.air(room, time_s)
                air += change
                if fuel := HAPPENINGS[episode.what].fuel:
                    gases += np.array([_gases(fuel, rise) for rise in change[:, CO_PPM]]) - clean
        values = self._sensors[node].read(time_s, air, self._dice)
        values[:, _GAS_COLUMNS] = (gases * self._dice.random.lognormal(0, 0.03, gases.shape)).round(2)
        return values

    def _is_heard(self, node: int, time_s: Array) -> Array:
        heard = np.ones(len(time_s), bool)
        for episode in self._episodes:
            if episode.what == "dead-gateway" and GATEWAY_OF[episode.room] == self._senders[node][2]:
                heard &= (time_s < episode.start_s) | (time_s > episode.end_s)
        return heard


def weather(day: dt.date, forecast: bool) -> SiteFactors:
    """Mild, wet spells that alternate with cold, dry ones."""
    number = day.toordinal()
    dice = Dice(number)
    dryness = 0.7 * np.sin(2 * np.pi * number / 13) + 0.3 * np.sin(2 * np.pi * number / 29) + dice.between(-0.25, 0.25)
    temperature_c, humidity_pct, wind_m_s = 11 - 7 * dryness, 70 - 19 * dryness, dice.between(2, 6)
    factors = {
        "temperature_mean_c": temperature_c,
        "temperature_max_c": temperature_c + 4 + 2 * dryness,
        "humidity_mean_pct": humidity_pct,
        "humidity_min_pct": humidity_pct - 17 - 5 * dryness,
        "wind_mean_m_s": wind_m_s,
        "wind_max_m_s": 1.6 * wind_m_s,
        "precipitation_mm": max(0, -9 * dryness),
    }
    rounded: dict[str, float | str | None] = {name: round(float(value), 1) for name, value in factors.items()}
    return SiteFactors(site=SITE, date=day, factors=rounded, forecast=forecast)


def _gases(fuel: str, co_rise_ppm: float) -> Array:
    levels = material_readings(fuel, co_rise_ppm)
    return np.array([levels[gas] for gas in GASES])
