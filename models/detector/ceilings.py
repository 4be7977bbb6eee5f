"""Under a high ceiling a fire is a small, fast rise at many nodes: its plume cools as it climbs, and then spreads.

Heating and sun are slower, and a jet of warm air reaches fewer nodes.
"""

import math

import msgspec
import numpy as np

from models.detector.features import HEAT_GAP, HEAT_STEP, HEAT_SURGE, STEAM
from schemas.channels import TEMPERATURE
from schemas.config.sites import Site
from schemas.frames import ALARM, CALM, WARNING
from schemas.packing import Array

HIGH_M, NODES = 5.0, 3
_CEILINGS_M, _SURGES_K = (HIGH_M, 15.0), (1.8, 1.4)
_TOGETHER_S, _SLOW_TOGETHER_S = 60.0, 660.0  # to alarm; to warn, where no later reading has come
_REACH_M, _REACH_PER_M = 15.0, 1.5  # two usual spacings of nodes, and more for each metre of ceiling
_SAME_SHARE = 0.9  # a glitch gives each node the same step, but a plume is warmer near its axis
_HELD_S = 2 * 3600.0
_KEPT_SPANS = 4


class Span(msgspec.Struct):
    """When a node surged by its own stamps. A gateway may send one node's buffer after another's."""

    began_s: float
    until_s: float
    step_k: float
    arrival_s: float


class Surges(msgspec.Struct):
    """By room and node."""

    rising_s: dict[str, dict[str, float]] = {}  # when its newest reading came, if that surged
    held: dict[str, dict[str, tuple[float, float]]] = {}  # the temperature at which it alarmed, and when
    steps_k: dict[str, dict[str, float]] = {}  # of the last surge: 0 unless it came in one step, NaN across a gap
    spans: dict[str, dict[str, list[Span]]] = {}


class HighCeilings:
    """Alarms where enough nearby nodes surge together, in one high room or in high rooms that adjoin."""

    def __init__(self, site: Site, state: Surges) -> None:
        self._site, self._rising_s, self._held = site, state.rising_s, state.held
        self._steps_k, self._spans = state.steps_k, state.spans
        self.surges_k = {
            name: float(np.interp(room.ceiling_m, _CEILINGS_M, _SURGES_K))
            for name, room in site.rooms.items()
            if room.ceiling_m and room.ceiling_m >= HIGH_M and room.profile != "kitchen"
        }
        self.least_surge_k = min(self.surges_k.values(), default=math.inf)
        adjoining = site.neighbours()
        self._spaces = {room: [room, *adjoining.get(room, set()) & self.surges_k.keys()] for room in self.surges_k}

    @property
    def watched_rooms(self) -> set[str]:
        """Those in which a reading matters even if it does not surge."""
        return self._rising_s.keys() | self._held.keys()

    def level(self, room: str, node: str, now_s: float, time_s: float, values: Array, features: Array) -> int:
        """Take in a reading that has a temperature. After its alarm, a node is not calm until it has cooled again."""
        rising_s, held = self._rising_s.pop(room, {}), self._held.pop(room, {})
        temperature_c, level = float(values[TEMPERATURE]), CALM
        rising_s = {it: at_s for it, at_s in rising_s.items() if it != node and now_s - at_s <= _SLOW_TOGETHER_S}
        held = {other: since for other, since in held.items() if now_s - since[1] <= _HELD_S}
        steps_k, step_k = self._steps_k.pop(room, {}), float(features[HEAT_STEP])
        if features[HEAT_SURGE] >= self.surges_k.get(room, math.inf) and not features[STEAM]:
            step_k = step_k if step_k >= _SAME_SHARE * features[HEAT_SURGE] else 0.0
            rising_s[node], steps_k[node] = now_s, math.nan if features[HEAT_GAP] else step_k
        if rising_s:
            self._rising_s[room], self._steps_k[room] = rising_s, {other: steps_k.get(other, 0) for other in rising_s}
        self._note_span(room, node, now_s, time_s, steps_k[node] if node in rising_s else None)
        if node in rising_s and len(near_k := self._steps_near_k(room, node, now_s, time_s)) >= NODES:
            held.setdefault(node, (temperature_c, now_s))
            sure_k = [each for each in near_k if not math.isnan(each)]
            level = WARNING if len(sure_k) < NODES or min(sure_k) > _SAME_SHARE * max(sure_k) else ALARM
        elif node in held and temperature_c >= held[node][0]:
            level = WARNING
        else:
            held.pop(node, None)
        if held:
            self._held[room] = held
        return level

    def _note_span(self, room: str, node: str, now_s: float, time_s: float, step_k: float | None) -> None:
        """`step_k` is None for a reading that does not surge."""
        spans = self._spans.get(room, {}).get(node, [])
        lasts = bool(spans) and spans[-1].began_s <= time_s < spans[-1].until_s
        if step_k is not None:
            span = Span(spans.pop().began_s if lasts else time_s, time_s + _TOGETHER_S, step_k, now_s)
            recent = {other: it for other, it in self._spans.get(room, {}).items() if it and _is_recent(it[-1], now_s)}
            self._spans[room] = recent | {node: [*spans, span][-_KEPT_SPANS:]}
        elif lasts:
            spans[-1].until_s = time_s

    def _steps_near_k(self, room: str, node: str, now_s: float, time_s: float) -> list[float]:
        reach_m = _REACH_M + _REACH_PER_M * (self._site.room(room).ceiling_m or 0)
        return [
            step_k
            for space in self._spaces[room]
            for other, step_k in self._surging(space, now_s, time_s).items()
            if self._distance_m(room, node, space, other) <= reach_m
        ]

    def _surging(self, room: str, now_s: float, time_s: float) -> dict[str, float]:
        """Each such node's step, or NaN if in doubt. By arrival, as clocks differ; by stamps, as gateways buffer."""
        by_stamps = {
            node: span.step_k
            for node, spans in self._spans.get(room, {}).items()
            for span in spans
            if span.began_s <= time_s < span.until_s and _is_recent(span, now_s)
        }
        steps_k, rising_s = self._steps_k.get(room, {}), self._rising_s.get(room, {})
        slow = {node: math.nan for node, at_s in rising_s.items() if now_s - at_s <= _SLOW_TOGETHER_S}
        by_arrival = {node: steps_k.get(node, 0) for node, at_s in rising_s.items() if now_s - at_s <= _TOGETHER_S}
        return slow | by_stamps | by_arrival

    def _distance_m(self, room: str, node: str, other_room: str, other: str) -> float:
        """0 where it is not known: a position is missing, or they are on different plans."""
        here, there = self._site.node(node), self._site.node(other)
        if here.x_m is None or here.y_m is None or there.x_m is None or there.y_m is None:
            return 0.0
        same_plan = self._site.room(room).storey == self._site.room(other_room).storey
        return math.hypot(here.x_m - there.x_m, here.y_m - there.y_m) if same_plan else 0.0


def _is_recent(span: Span, now_s: float) -> bool:
    return now_s - span.arrival_s <= _HELD_S
