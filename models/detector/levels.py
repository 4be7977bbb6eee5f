"""From fused masses to each row's level and kind of fire, by the epsilon rule, its room's profile and its context.

Belief is the mass of fire over that of fire and no fire together. A lead of fire over no fire is a share of the same
total, so that it means the same for any choice of sources: a lead of 0.8 is a belief of 0.9.
"""

from typing import Any, NamedTuple

import numpy as np

from models.compiling import helper, kernel, max, min
from models.detector.features import CO_LEVEL, HEAT_LEVEL, HEAT_RISE, PM_SHARE, SMOKE_LEVEL, STEAM, VOC_RISE
from models.detector.gases import GASES
from models.evidence.decision import UNCERTAIN, decide
from models.evidence.dempster import FLAMING, NO_FIRE, SMOLDERING, THETA
from schemas.config.detection import Detection
from schemas.config.sites import Profile
from schemas.frames import ALARM, CALM, FLAMING_FIRE, SMOLDERING_FIRE, UNKNOWN, WARNING
from schemas.packing import Array

EAGER_WARNING_BELIEF, WARNING_BELIEF, EAGER_ALARM_BELIEF, SHARED_ALARM_BELIEF, ALARM_BELIEF = 0.3, 0.5, 0.7, 0.85, 0.9
# The scale of belief: training lets these shares of the simulator's nuisances reach each.
NUISANCES_REACHING = {
    EAGER_WARNING_BELIEF: 0.25,
    WARNING_BELIEF: 0.08,
    EAGER_ALARM_BELIEF: 0.015,
    SHARED_ALARM_BELIEF: 0.001,
    ALARM_BELIEF: 0.0002,
}


class _Thresholds(NamedTuple):
    warning: float = WARNING_BELIEF
    lead: float = 1.0  # that an alarm needs, in units of epsilon 1
    lead_together: float = 0.875  # where another node of the room has it too
    confirm_s: float = 0.0
    # Belief counts only beside a signal that neither noise nor the room's own work makes: one of these must be reached.
    heat_k: float = 2.5
    smoke_pct_m: float = 1.0
    co_ppm: float = 4.0
    # These warn whatever the belief: the models cannot tell haze from smoke, but a person can.
    haze_pct_m: float = 5.0
    pm_share: float = 0.9
    hot_k: float = 25.0  # however slowly it came, or unseen: many sensors' scales end short of the heat limit
    co_alone_ppm: float = 38.0  # a CO alarm sounds on a lasting 50 ppm, of which the baseline may have taken 10
    max_theta: float = 1.0


_PROFILES: dict[Profile, _Thresholds] = {
    "standard": _Thresholds(),
    "kitchen": _Thresholds(
        confirm_s=20, heat_k=30, smoke_pct_m=10, co_ppm=25, haze_pct_m=10, pm_share=np.inf, hot_k=40
    ),
    "car-park": _Thresholds(heat_k=8, smoke_pct_m=1.8, co_ppm=150, co_alone_ppm=np.inf),
    "sensitive": _Thresholds(EAGER_WARNING_BELIEF, lead=0.5, lead_together=0.5, haze_pct_m=1, pm_share=0.3, hot_k=20),
}
PROFILES = tuple(_PROFILES)
STANDARD = PROFILES.index("standard")
_AGREE_WITHIN_S = 60.0
_KIND_SHARE = 0.55  # of the belief in fire: any closer, and the kind is unknown
_HOT_K, _SMOKY_PCT_M = 12.0, 1.0
_FIRST_DAY_GAS = np.array([gas.first_day_rise for gas in GASES])

# The basis of a row's level, as bits. With none, it is what the models make of the node alone.
LEARNED, STEAMY, GAS_ALONE, MANY_NODES = 1, 2, 4, 8
_FIRST_DAY = np.array(
    [(np.nan, _FIRST_DAY_GAS, CALM, False)],
    [
        ("lead", "f4"),  # that the room has learned, in place of its profile's
        ("gas_limits", "f4", (len(GASES),)),
        ("least_level", "i1"),  # that other nodes back
        ("excused", "u1"),  # from a warning
    ],
)


def new_context(count: int) -> Array:
    """What the room's past and the other nodes say of each row: nothing yet."""
    return _FIRST_DAY.repeat(count)


def thresholds(settings: Detection) -> Array:
    """A record for each of PROFILES, with the epsilons filled in."""
    table = np.array(list(_PROFILES.values()), [(name, "f8") for name in _Thresholds._fields])
    table["lead"] *= settings.min_lead
    table["lead_together"] *= settings.min_lead
    table["max_theta"] = settings.max_theta
    return table


def new_nodes(count: int) -> Array:
    nodes = np.zeros(count, [("sure_since_s", "f8")])
    nodes["sure_since_s"] = np.inf
    return nodes


def new_rooms(count: int) -> Array:
    """The last two different nodes of each room to be nearly sure of a fire, the later one first."""
    rooms = np.zeros(count, [("time_s", "f8"), ("other_time_s", "f8"), ("node", "i8")])
    rooms["time_s"] = rooms["other_time_s"] = -np.inf
    return rooms


def screen(profiles: Array, profile: Array, fused: Array, features: Array) -> tuple[Array, Array]:
    """Each row's belief, or 0 where no signal backs it, and whether it would warn in a room with no past."""
    belief, warns = np.zeros(len(fused), np.float32), np.empty(len(fused), np.bool_)
    _screen(profiles, profile, fused, features, belief, warns)
    return belief, warns


@kernel
def _screen(profiles: Array, profile: Array, fused: Array, features: Array, belief: Array, warns: Array) -> None:
    for row in range(len(fused)):
        limits = profiles[profile[row]]
        if _is_unusual(limits, features[row]):
            belief[row] = _belief(fused[row])
        warns[row] = belief[row] >= limits.warning or _is_high(limits, features[row])


def judge(
    profiles: Array,
    nodes: Array,
    rooms: Array,
    node: Array,
    room: Array,
    profile: Array,
    steady_s: Array,
    time_s: Array,
    fused: Array,
    features: Array,
    context: Array,
) -> tuple[Array, Array, Array]:
    """Each row's level, the best guess at its kind of fire, and the level's basis. Updates `nodes` and `rooms`."""
    level, fire, basis = np.zeros(len(node), np.int8), np.empty(len(node), np.int8), np.zeros(len(node), np.int8)
    _judge(profiles, nodes, rooms, node, room, profile, steady_s, time_s, fused, features, context, level, fire, basis)
    return level, fire, basis


@kernel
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
    features: Array,
    context: Array,
    level: Array,
    fire: Array,
    basis: Array,
) -> None:
    for row in range(len(node)):
        own, limits, masses, known = nodes[node[row]], profiles[profile[row]], fused[row], context[row]
        belief, unusual, high = (
            _belief(masses),
            _is_unusual(limits, features[row]),
            _is_high(limits, features[row]),
        )
        # Steam excuses its heat, but no smoke or CO beside it.
        steamy = features[row, STEAM] > 0 and not _has_fumes(limits, features[row])
        sure = on_first_day = False
        if unusual and not steamy:
            sure = on_first_day = _is_sure(limits, rooms[room[row]], node[row], time_s[row], masses)
            if not np.isnan(known.lead):
                on_first_day &= not known.excused  # two nodes see a habit too
                sure = _is_fire(masses, known.lead, limits.max_theta) or (on_first_day and known.lead < limits.lead)
        own.sure_since_s = min(own.sure_since_s, steady_s[row]) if sure else np.inf

        fire[row] = _kind(masses, features[row], belief, high)
        if steady_s[row] - own.sure_since_s >= limits.confirm_s:
            level[row], basis[row] = ALARM, 0 if on_first_day else LEARNED
        elif on_first_day or ((high or (unusual and belief >= limits.warning)) and not known.excused):
            level[row], basis[row] = WARNING, LEARNED if on_first_day and not sure else STEAMY * steamy
        elif unusual and 2 * belief - 1 > limits.lead:  # it would alarm but for steam or Theta: nothing excuses that
            level[row], basis[row] = WARNING, STEAMY * steamy
        else:
            for gas in range(len(_FIRST_DAY_GAS)):
                rise = features[row, VOC_RISE + gas]
                if rise >= known.gas_limits[gas]:
                    level[row], basis[row] = WARNING, GAS_ALONE | LEARNED * (rise < _FIRST_DAY_GAS[gas])
        if known.least_level > level[row]:
            level[row], basis[row], fire[row] = known.least_level, MANY_NODES, FLAMING_FIRE


@helper
def _is_sure(limits: Any, room: Any, node: int, time_s: float, masses: Array) -> bool:
    """Alone, or together with another node of the room."""
    if not _is_fire(masses, limits.lead_together, limits.max_theta):
        return False
    if room.node != node:
        room.node, room.other_time_s = node, room.time_s
    room.time_s = time_s
    return bool(abs(time_s - room.other_time_s) <= _AGREE_WITHIN_S or _is_fire(masses, limits.lead, limits.max_theta))


@helper
def _belief(masses: Array) -> float:
    fire = masses[FLAMING] + masses[SMOLDERING]
    return float(fire / (fire + masses[NO_FIRE] + 1e-30))


@helper
def _is_fire(masses: Array, lead: float, max_theta: float) -> bool:
    return decide(masses, lead * (1 - masses[THETA]), max_theta) not in (NO_FIRE, UNCERTAIN)


@helper
def _is_unusual(limits: Any, features: Array) -> bool:
    return bool(features[HEAT_RISE] >= limits.heat_k or _has_fumes(limits, features))


@helper
def _has_fumes(limits: Any, features: Array) -> bool:
    return bool(features[SMOKE_LEVEL] >= limits.smoke_pct_m or features[CO_LEVEL] >= limits.co_ppm)


@helper
def _is_high(limits: Any, features: Array) -> bool:
    hazy = features[SMOKE_LEVEL] >= limits.haze_pct_m or features[PM_SHARE] >= limits.pm_share
    return bool(hazy or features[HEAT_LEVEL] >= limits.hot_k or features[CO_LEVEL] >= limits.co_alone_ppm)


@helper
def _kind(masses: Array, features: Array, belief: float, high: bool) -> int:
    flaming, smoldering = masses[FLAMING], masses[SMOLDERING]
    if belief >= WARNING_BELIEF:
        named = max(flaming, smoldering) > _KIND_SHARE * (flaming + smoldering)
        return UNKNOWN if not named else FLAMING_FIRE if flaming > smoldering else SMOLDERING_FIRE
    # The models see no fire to name, but the floor may.
    smoky = high or features[SMOKE_LEVEL] >= _SMOKY_PCT_M
    return FLAMING_FIRE if features[HEAT_LEVEL] >= _HOT_K else SMOLDERING_FIRE if smoky else UNKNOWN
