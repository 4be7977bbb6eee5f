"""The rooms that a command names: one, or those of a zone or a storey."""

from datetime import datetime
from zoneinfo import ZoneInfo

from schemas.commands import AreaCommand
from schemas.config.section import suggestion
from schemas.config.sites import Site
from streams.stages.roster import Roster


class RefusalError(Exception):
    """A command cannot be applied; the text says why."""


def area_name(command: AreaCommand) -> str:
    """
    >>> area_name(AreaCommand(by="Ana", zone="east", storey="L1"))
    'zone east of storey L1'
    """
    named = {"room": command.room, "zone": command.zone, "storey": command.storey}
    return " of ".join(f"{kind} {name}" for kind, name in named.items() if name)


def check_room(room: str, known: Roster) -> None:
    if room not in known:
        raise RefusalError(f"this site has no room {room}: it is not in the configuration or in any reading")


def rooms_in(command: AreaCommand, site: Site, known: Roster) -> list[str]:
    if not area_name(command) or (command.room and (command.zone or command.storey)):
        raise RefusalError("name either a room, or a zone, a storey or both")
    if command.room:
        check_room(command.room, known)
        return [command.room]
    rooms = site.rooms
    for kind in ("zone", "storey"):
        if name := getattr(command, kind):
            names = {getattr(room, kind) for room in site.rooms.values()} - {None}
            if name not in names:
                raise RefusalError(f"this site has no {kind} {name}{suggestion(name, names)}")
            rooms = {key: room for key, room in rooms.items() if getattr(room, kind) == name}
    if not rooms:
        raise RefusalError(f"no room is in {area_name(command)}")
    return sorted(rooms)


def local_time(time: datetime, site: Site) -> str:
    return f"{time.astimezone(ZoneInfo(site.time_zone)):%Y-%m-%d %H:%M %Z}"
