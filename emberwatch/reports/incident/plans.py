"""A fire's origin and spread, drawn on the storeys' plans."""

from base64 import b64encode
from typing import NamedTuple

import numpy as np

from emberwatch.reports.incident.figures import RoomFire
from schemas.building.plans import Plan, Point, load_plan
from schemas.config.sites import Site


class Place(NamedTuple):
    number: int  # in the order of spread, from 1
    level: str
    outline: str
    centre: Point


class Drawing(NamedTuple):
    storey: str
    width: float
    height: float
    picture: str  # a data address, from which no script can run
    outlines: str  # of all rooms, where there is no picture
    places: list[Place]
    nodes: list[Point]


def drawings(site: Site, rooms: list[RoomFire]) -> list[Drawing]:
    found = []
    for storey in dict.fromkeys(filter(None, (room.storey for room in rooms))):
        plan = load_plan(site, storey)
        here = {number: room for number, room in enumerate(rooms, 1) if room.storey == storey}
        places = [place for number, room in here.items() if (place := _place(site, plan, number, room))]
        picture = plan.picture and f"data:{plan.picture.media_type};base64,{b64encode(plan.picture.content).decode()}"
        outlines = "" if picture else "".join(map(plan.path, plan.outlines))
        nodes = [plan.positions[node] for room in here.values() for node in room.nodes if node in plan.positions]
        if places:
            found.append(Drawing(storey, plan.width, plan.height, picture or "", outlines, places, nodes))
    return found


def _place(site: Site, plan: Plan, number: int, room: RoomFire) -> Place | None:
    if room.room in plan.outlines:
        return Place(number, room.level, plan.path(room.room), plan.centre(room.room))
    points = [point for node, point in plan.positions.items() if (site.node(node).room or node) == room.room]
    return Place(number, room.level, "", tuple(np.mean(points, axis=0).tolist())) if points else None
