"""From fused belief to each row's level and kind of fire, by the room's profile."""

from typing import NamedTuple

import numba
import numpy as np

from models.detector.features import CO_LEVEL, HEAT_LEVEL, HEAT_RISE, PM_SHARE, SMOKE_LEVEL
from models.evidence.decision import FIRE_OF_UNKNOWN_KIND, decide
from models.evidence.dempster import FLAMING, NO_FIRE, SMOLDERING, fire_mass
from schemas.config.sites import Profile
from schemas.frames import ALARM, CALM, FLAMING_FIRE, SMOLDERING_FIRE, UNKNOWN, WARNING
from schemas.packing import Array

# Beliefs are of a fire against no fire, Theta aside. Training sets their scale by how many nuisances reach each.
EAGER_WARNING_BELIEF, WARNING_BELIEF, EAGER_ALARM_BELIEF, SHARED_ALARM_BELIEF, ALARM_BELIEF = 0.3, 0.5, 0.7, 0.85, 0.9


class _Demands(NamedTuple):
    warning: float = WARNING_BELIEF
    alarm: float = ALARM_BELIEF
    alarm_together: float = SHARED_ALARM_BELIEF  # where another node of the room is this sure too
    confirm_s: float = 0.0
    # Belief counts only beside a signal that neither noise nor the room's own work makes: one of these must be reached.
    heat_k: float = 2.5
    smoke_pct_m: float = 1.0
    co_ppm: float = 4.0
    # These warn whatever the belief: the models cannot tell haze from smoke, but a person can.
    haze_pct_m: float = 5.0
    pm_share: float = 0.9


_PROFILES: dict[Profile, _Demands] = {
    "standard": _Demands(),
    "kitchen": _Demands(confirm_s=20, heat_k=30, smoke_pct_m=10, co_ppm=25, haze_pct_m=10, pm_share=np.inf),
    "car-park": _Demands(heat_k=8, smoke_pct_m=1.8, co_ppm=150),
    "sensitive": _Demands(EAGER_WARNING_BELIEF, EAGER_ALARM_BELIEF, EAGER_ALARM_BELIEF, haze_pct_m=1, pm_share=0.3),
}
PROFILES = tuple(_PROFILES)
STANDARD = PROFILES.index("standard")
_SETTINGS = np.array(list(_PROFILES.values()), [(name, "f8") for name in _Demands._fields])
WARNING_BELIEFS = _SETTINGS["warning"]  # by profile
_AGREE_WITHIN_S = 60.0
_KIND_SHARE = 0.55  # of the belief in fire: any closer, and the kind is unknown
_HOT_K, _SMOKY_PCT_M = 12.0, 1.0


def new_nodes(count: int) -> Array:
    nodes = np.zeros(count, [("sure_since_s", "f8")])
    nodes["sure_since_s"] = np.inf
    return nodes


def new_rooms(count: int) -> Array:
    """The last two different nodes of each room to be nearly sure of a fire, the later one first."""
    rooms = np.zeros(count, [("time_s", "f8"), ("other_time_s", "f8"), ("node", "i8")])
    rooms["time_s"] = rooms["other_time_s"] = -np.inf
    return rooms


def judge(
    nodes: Array,
    rooms: Array,
    node: Array,
    room: Array,
    profile: Array,
    steady_s: Array,
    time_s: Array,
    fused: Array,
    features: Array,
) -> tuple[Array, Array]:
    """Each row's level, and the best guess at its kind of fire. Updates `nodes` and `rooms` in place."""
    decided = np.zeros(len(fused), np.bool_)
    if len(likely := np.flatnonzero(fire_mass(fused) > WARNING_BELIEF)):
        # The profile sets the lead that the epsilon rule asks for; the rule's test of Theta holds for all.
        verdicts = decide(fused[likely], min_lead=0)
        decided[likely] = (verdicts <= SMOLDERING) | (verdicts == FIRE_OF_UNKNOWN_KIND)
    level, fire = np.empty((2, len(fused)), np.int8)
    _judge(_SETTINGS, nodes, rooms, node, room, profile, steady_s, time_s, fused, decided, features, level, fire)
    return level, fire


@numba.njit(cache=True)
def _judge(
    profiles: Array,
    nodes: Array,
    rooms: Array,
    node: Array,
    room: Array,
    profile: Array,
    steady_s: Array,
    time_s: Array,
    fused: Array,
    decided: Array,
    features: Array,
    level: Array,
    fire: Array,
) -> None:
    for row in range(len(node)):
        own, shared, asked = nodes[node[row]], rooms[room[row]], profiles[profile[row]]
        flaming, smoldering = fused[row, FLAMING], fused[row, SMOLDERING]
        belief = (flaming + smoldering) / (flaming + smoldering + fused[row, NO_FIRE] + 1e-30)
        unusual = (
            features[row, HEAT_RISE] >= asked.heat_k
            or features[row, SMOKE_LEVEL] >= asked.smoke_pct_m
            or features[row, CO_LEVEL] >= asked.co_ppm
        )
        sure = False
        if unusual and decided[row] and belief >= asked.alarm_together:
            if shared.node != node[row]:
                shared.node, shared.other_time_s = node[row], shared.time_s
            shared.time_s = time_s[row]
            sure = belief >= asked.alarm or abs(time_s[row] - shared.other_time_s) <= _AGREE_WITHIN_S
        own.sure_since_s = min(own.sure_since_s, steady_s[row]) if sure else np.inf

        hazy = features[row, SMOKE_LEVEL] >= asked.haze_pct_m or features[row, PM_SHARE] >= asked.pm_share
        if steady_s[row] - own.sure_since_s >= asked.confirm_s:
            level[row] = ALARM
        elif (unusual and belief >= asked.warning) or hazy:
            level[row] = WARNING
        else:
            level[row] = CALM

        if belief >= WARNING_BELIEF:
            named = max(flaming, smoldering) > _KIND_SHARE * (flaming + smoldering)
            fire[row] = UNKNOWN if not named else FLAMING_FIRE if flaming > smoldering else SMOLDERING_FIRE
        else:  # the models see no fire to name, but the floor may
            smoky = features[row, SMOKE_LEVEL] >= _SMOKY_PCT_M
            hot = features[row, HEAT_LEVEL] >= _HOT_K
            fire[row] = FLAMING_FIRE if hot else SMOLDERING_FIRE if hazy or smoky else UNKNOWN
