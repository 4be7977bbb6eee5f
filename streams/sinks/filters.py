"""The rules of filtering that webhooks and contacts share. What is not known of an event never filters it out."""

from collections.abc import Collection, Sequence

from schemas.config.contacts import BLINDING_MANY, Contact
from schemas.config.outputs import Webhook
from schemas.events import EVERY_SITE, Fault, IncidentEvent, Notice
from schemas.risk import RiskGrade

Sendable = IncidentEvent | Fault | Notice | RiskGrade


def is_not_watching(event: Sendable) -> bool:
    """This fault passes every filter: nobody may take the silence that follows for calm."""
    return isinstance(event, Fault) and event.kind == "not-watching"


def is_unwatched_room(event: Sendable) -> bool:
    """Whether a fault of any lesser kind has left some room with no sound node."""
    if not isinstance(event, Fault) or event.kind in BLINDING_MANY:
        return False
    return event.kind == "unwatched-room" or bool(event.unwatched_rooms)


def is_of_kinds(fault: Fault, kinds: Collection[str]) -> bool:
    return is_not_watching(fault) or fault.kind in kinds or ("unwatched-room" in kinds and is_unwatched_room(fault))


def covers(recipient: Contact | Webhook, event: Sendable) -> bool:
    """Whether the event may concern the recipient's sites, storeys and zones."""
    match event:
        case IncidentEvent():
            return covers_place(recipient, event.site, [event.storey], [event.zone])
        case Fault():
            return is_not_watching(event) or covers_place(recipient, event.site, event.storeys, event.zones)
    return covers_place(recipient, event.site)


def covers_place(
    recipient: Contact | Webhook, site: str, storeys: Sequence[str | None] = (), zones: Sequence[str | None] = ()
) -> bool:
    sites = () if site == EVERY_SITE else (site,)
    return (
        _overlap(recipient.sites, sites) and _overlap(recipient.storeys, storeys) and _overlap(recipient.zones, zones)
    )


def is_muted(event: IncidentEvent) -> bool:
    """Maintenance mutes an incident, unless it has reached a fixed limit."""
    return event.maintenance and not event.floor


def _overlap(wanted: Sequence[str], found: Sequence[str | None]) -> bool:
    return not wanted or not found or any(name is None or name in wanted for name in found)
