"""What `emberwatch check` says of a building, and of the flaws that were found."""

from collections import Counter
from collections.abc import Iterator

from schemas.building.flaws import Flaw
from schemas.config.sites import Site
from schemas.errors import InputError
from schemas.names import printable, quoted

_SHOWN = 50


def describe_building(name: str, site: Site) -> Iterator[str]:
    if site.devices:
        from schemas.building.devices import Devices

        devices = Devices(site.devices, name)
        columns = (key if key == column else f"{key} from {column!r}" for key, column in devices.columns.items())
        yield f"  {site.devices.name}: {', '.join(columns)}"
        if devices.unread:
            yield f"  Columns not read: {quoted(devices.unread)}"
    rooms = Counter(room.storey for room in site.rooms.values())
    for storey in site.storey_names():
        yield f"  Storey {storey}: {rooms[storey]} rooms"
    if neighbours := site.neighbours():
        yield f"  Pairs of neighbours: {sum(map(len, neighbours.values())) // 2}"


def judge(flaws: list[Flaw]) -> Iterator[str]:
    """The warnings. Then raises InputError with the certain flaws, if there are any."""
    yield from _listed("Warning: ", [flaw.text for flaw in flaws if not flaw.certain])
    if mistakes := [flaw.text for flaw in flaws if flaw.certain]:
        raise InputError("\n".join(["the settings have mistakes:", *_listed("  ", mistakes)]))


def _listed(lead: str, texts: list[str]) -> Iterator[str]:
    yield from (lead + printable(text) for text in texts[:_SHOWN])
    if len(texts) > _SHOWN:
        yield f"{lead}and {len(texts) - _SHOWN:,} more"
