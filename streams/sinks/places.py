"""Where an event is, in words."""

from schemas.events import EVERY_SITE, Fault, IncidentEvent

MOST_NAMED = 3  # of a fault's storeys, and of its zones


def place(event: IncidentEvent | Fault) -> str:
    """From the room outwards, as in "stock-7, storey L1, zone east, north". What is not known is left out."""
    if isinstance(event, Fault):
        storey, zone = (
            "/".join(names[:MOST_NAMED]) + "/..." * (len(names) > MOST_NAMED) for names in (event.storeys, event.zones)
        )
    else:
        storey, zone = event.storey or "", event.zone or ""
    site = "every site" if event.site == EVERY_SITE else event.site
    return ", ".join(filter(None, [event.room, storey and f"storey {storey}", zone and f"zone {zone}", site]))
