"""What a node's detection means for its room's incident: an onset, a worsening, mere news or nothing."""

from typing import Any, NamedTuple

from schemas.events import Fire, Level
from streams.stages.decision import figures, spread
from streams.stages.decision.ledger import Incident

FIRE_RANK: dict[Fire, int] = {"unknown": 0, "smoldering": 1, "flaming": 2}  # after an onset, the kind only moves up
SURGES_APART_S = 600.0  # a fire that merely goes on growing calls for attention no more often


class Detection(NamedTuple):
    """What one node shows at one moment."""

    room: str
    node: str
    level: Level
    fire: Fire
    time_s: float
    arrival_s: float
    backlog: bool
    measured: str
    details: dict[str, Any]  # further fields of the event
    peaks: figures.Peaks = {}
    limit: int = 0  # the fixed limit that it stands at, as a bit
    surged: bool = False  # its values are far above those known so far
    returned: bool = False  # and its air had cleared in between


def is_growing(incident: Incident, now_s: float) -> bool:
    return now_s - incident.grew_s <= spread.GROWING_FOR_S


def begins_anew(incident: Incident, seen: Detection) -> bool:
    """Whether it is an onset: a new warning or alarm, which is counted and never waits."""
    event = incident.latest
    if not event.id or event.subsided:
        return seen.level == "alarm" or not (event.id and seen.backlog)
    if seen.level == "warning":
        return False
    only_lost_nodes = 0 < len(incident.burning) == len(incident.lost) and seen.node not in incident.burning
    is_stale = only_lost_nodes and not is_growing(incident, seen.arrival_s)
    return event.level == "warning" or (not seen.backlog and (incident.rearmed or is_stale))


def worsens(incident: Incident, seen: Detection) -> bool:
    """Whether an alarm needs a new acknowledgement."""
    event, is_stale = incident.latest, seen.arrival_s - incident.called_s >= SURGES_APART_S
    if event.level == "warning":
        return False
    if seen.level == "warning":  # an old alarm must not hide a new warning
        return is_stale and event.acknowledged and not seen.backlog and seen.node not in incident.burning
    joins = incident.burning.get(seen.node) != "alarm"
    if seen.backlog:
        joins = joins and (is_stale or seen.node not in incident.nodes)
    flames = seen.fire == "flaming" != event.fire
    return joins or flames or seen.returned or bool(seen.limit & ~incident.limits) or (seen.surged and is_stale)


def news_in(incident: Incident, seen: Detection) -> str | None:
    """What a detection adds to its incident, if anything."""
    event = incident.latest
    if seen.node not in incident.nodes:
        return f"it has spread to node {seen.node}"
    if not seen.backlog and event.level == "alarm" and incident.burning.get(seen.node) != seen.level:
        return f"node {seen.node} {'is in alarm too' if seen.level == 'alarm' else 'warns again'}"
    if seen.level == event.level and FIRE_RANK[seen.fire] > FIRE_RANK[event.fire]:
        return f"it is now {seen.fire}"
    if seen.limit & ~incident.limits:
        return "it has reached a fixed limit"
    if event.late and not seen.details["late"]:
        return "live readings show it too"
    if seen.backlog and worsens(incident, seen):
        return f"old readings of node {seen.node} show another alarm"
    if seen.returned:
        return "it has flared up again"
    if seen.surged and (event.acknowledged or seen.arrival_s - incident.called_s >= SURGES_APART_S):
        return "readings have risen far higher"
    return None
