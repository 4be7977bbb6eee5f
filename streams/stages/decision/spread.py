"""Which incidents are one fire. A wrong origin sends people to the wrong room, so only a growing alarm can be one."""

from collections.abc import Iterable

from streams.stages.decision.ledger import Incident

GROWING_FOR_S = 1800.0  # after an alarm last got worse
HOT_C, HOT_GROWING_FOR_S = 60.0, 7200.0  # walls hold flames back for long, and sensors saturate or die in them


def source(neighbours: Iterable[Incident], now_s: float) -> Incident | None:
    """Of the incidents next to a room, the one whose fire has reached it, if any. Of two fires, the older."""
    spreading = [incident for incident in neighbours if _can_spread(incident, now_s)]
    return min(spreading, key=lambda incident: (incident.origin_s, incident.latest.room), default=None)


def _can_spread(incident: Incident, now_s: float) -> bool:
    event = incident.latest
    is_part_of_a_fire = event.origin_incident != event.incident
    shows_fire = bool(incident.burning) and (is_part_of_a_fire or not incident.rearmed)
    is_hot = "temperature_c" in event.peaks and event.peaks["temperature_c"].value >= HOT_C
    growing_for_s = HOT_GROWING_FOR_S if is_hot or incident.lost else GROWING_FOR_S
    return shows_fire and not event.test and now_s - incident.grew_s <= growing_for_s
