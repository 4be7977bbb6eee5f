"""One site from its spreadsheet, its plans and the settings file.

A spreadsheet that cannot be read at all is an error, like the settings file itself: without it every node would move to
another room and lose its profile. Anything less is a flaw, since a service that does not start sees no fire.
"""

from pathlib import Path
from typing import Any, TypeVar

from msgspec.structs import replace

from schemas.building.flaws import Flaw, SimilarNames
from schemas.config.sites import Node, Room, Site
from schemas.names import quoted

Entry = TypeVar("Entry", Room, Node)


def with_devices(site: Site, name: str, written: dict[str, Any], flaws: list[Flaw]) -> Site:
    """`written` is the site's table as it stands in the file. Its keys go before the spreadsheet's cells."""
    if site.devices is None:
        return site
    from schemas.building.devices import Devices

    devices = Devices(site.devices, name)
    flaws += devices.flaws
    rooms, nodes = dict(devices.rooms), dict(devices.nodes)
    for room, first_name in devices.first_named.items():
        keys = {"profile", "floor"}.intersection(written.get("rooms", {}).get(first_name, ()))
        rooms[room] = _laid_over(rooms[room], site.room(first_name), keys)
    for room, given in site.rooms.items():
        listed = rooms.get(room, Room())
        neighbours = tuple(dict.fromkeys(listed.neighbours + given.neighbours))
        rooms[room] = replace(_laid_over(listed, given, written["rooms"][room]), neighbours=neighbours)
    for node, entry in site.nodes.items():
        nodes[node] = _laid_over(nodes.get(node, Node()), entry, written["nodes"][node])
    return replace(site, rooms=rooms, nodes=nodes)


def with_plans(site: Site, folder: Path, flaws: list[Flaw]) -> Site:
    """Outlines give rooms their storey and neighbours, and a plan's scale gives nodes their place in metres."""
    if not any(storey.plan or storey.outlines for storey in site.storeys.values()):
        return site
    from schemas.building.plans import load_plan

    def found(file: str | None) -> str | None:
        return file and str((folder / file).absolute())

    storeys = {
        name: replace(storey, plan=found(storey.plan), outlines=found(storey.outlines))
        for name, storey in site.storeys.items()
    }
    rooms = {node.room: Room() for node in site.nodes.values() if node.room} | site.rooms
    site = replace(site, storeys=storeys, rooms=rooms, nodes=dict(site.nodes))
    for name, storey in storeys.items():
        plan = load_plan(site, name)
        if unplaced := [room for room in plan.outlines if site.room(room).storey is None]:
            # A spreadsheet lists every watched room, so its other outlines are only drawn.
            rooms |= {
                room: replace(site.room(room), storey=name) for room in unplaced if room in rooms or not site.devices
            }
            plan = load_plan(site, name)
        flaws += plan.flaws
        if unknown := [room for room in plan.outlines if room not in rooms]:
            similar = SimilarNames(room for room in rooms if room not in plan.outlines)
            hints = {room: hint for room in unknown if (hint := similar.hint(room))}
            flaws += [Flaw(f"{storey.outlines}: there is no room {room!r}{hint}") for room, hint in hints.items()]
            if others := [room for room in unknown if room not in hints]:
                flaws.append(Flaw(f"{storey.outlines}: no node is listed in {quoted(others)}", certain=False))
        drawn = {*plan.outlines, *(site.node(node).room or node for node in plan.positions)}
        if drawn and (missing := [room for room in rooms if rooms[room].storey == name and room not in drawn]):
            flaws.append(Flaw(f"on storey {name!r}, the plan does not show {quoted(missing)}", certain=False))
        for room, other in plan.neighbours():
            if room in rooms and other in rooms and other not in rooms[room].neighbours:
                rooms[room] = replace(rooms[room], neighbours=(*rooms[room].neighbours, other))
        if scale := plan.metres_per_unit:
            for node, (x, y) in plan.positions.items():
                site.nodes[node] = replace(site.nodes[node], x_m=round(x * scale, 3), y_m=round(y * scale, 3))
    return site


def _laid_over(listed: Entry, given: Entry, keys: Any) -> Entry:
    return replace(listed, **{key: getattr(given, key) for key in keys})
