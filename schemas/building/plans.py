"""A storey's picture, outlines and node positions in one coordinate system."""

from dataclasses import dataclass, field
from math import cos, radians
from pathlib import Path

import numpy as np
import shapely

from schemas.building.flaws import Flaw
from schemas.building.outlines import Outlines, read_outlines, touching
from schemas.building.pictures import Picture, read_picture
from schemas.config.sites import Site, Storey
from schemas.errors import InputError
from schemas.names import quoted

Point = tuple[float, float]

WALL_M = 0.6  # the widest gap between the outlines of neighbours
_WALL_SHARE = 0.004  # the same as a share of the plan's width, where it has no scale
_METRES_PER_DEGREE = 111_320
_MARGIN = 0.02  # of the plan's size: what lies further outside is misplaced
_CORNER = 0.2  # of the plan's size: what fills no more than this is probably in another unit


@dataclass
class Plan:
    """x runs right from 0 to `width`, and y down from 0 to `height`. With neither picture nor outlines both are 0."""

    picture: Picture | None = None
    width: float = 0.0
    height: float = 0.0
    metres_per_unit: float | None = None
    outlines: Outlines = field(default_factory=dict)
    positions: dict[str, Point] = field(default_factory=dict)  # by node
    flaws: list[Flaw] = field(default_factory=list)

    def path(self, room: str) -> str:
        """A room's outline as SVG path data, to be filled by the even-odd rule."""
        digits = max(0, 5 - len(str(int(self.width))))
        rings = shapely.get_rings(shapely.get_parts(self.outlines[room]))
        corners = (shapely.get_coordinates(ring)[:-1].round(digits).tolist() for ring in rings)
        return "".join("M" + " ".join(f"{x:.10g},{y:.10g}" for x, y in ring) + "Z" for ring in corners)

    def centre(self, room: str) -> Point:
        """A point well inside a room's outline, also where that is a ring or an L."""
        area = self.outlines[room]
        if area.area > 0.95 * area.convex_hull.area:
            return area.centroid.x, area.centroid.y
        x, y = shapely.maximum_inscribed_circle(area).coords[0]
        return x, y

    def neighbours(self) -> list[tuple[str, str]]:
        wall = WALL_M / self.metres_per_unit if self.metres_per_unit else _WALL_SHARE * self.width
        return list(touching(self.outlines, wall)) if self.outlines else []


def load_plan(site: Site, name: str) -> Plan:
    """The plan of one storey. What cannot be read or placed is left out, and is among its `flaws`."""
    storey, plan = site.storeys.get(name, Storey()), Plan()
    try:
        if storey.plan:
            plan.picture = picture = read_picture(Path(storey.plan))
            plan.width, plan.height = picture.width, picture.height
    except InputError as error:
        plan.flaws.append(Flaw(str(error)))
    try:
        if storey.outlines:
            rooms = {*site.rooms, *(node.room for node in site.nodes.values() if node.room)}
            _lay_outlines(plan, storey, read_outlines(Path(storey.outlines), rooms, plan.flaws))
    except InputError as error:
        plan.flaws.append(Flaw(str(error)))
    if storey.width_m and plan.width and (plan.picture or not storey.plan):
        plan.metres_per_unit = storey.width_m / plan.width
    if plan.picture:
        _lay_nodes(plan, plan.picture, site, name)
    return plan


def _lay_outlines(plan: Plan, storey: Storey, outlines: Outlines) -> None:
    areas = np.array(list(outlines.values()))
    least_x, least_y, most_x, most_y = shapely.total_bounds(areas).tolist()
    in_degrees = max(most_x - least_x, most_y - least_y) < 0.1 and abs(most_x) <= 180 and abs(most_y) < 90
    picture = plan.picture
    if storey.bounds:
        left, bottom, right, top = storey.bounds
    elif picture and in_degrees:
        raise InputError(f"{storey.outlines} is in degrees, so its storey needs bounds = [west, south, east, north]")
    elif picture and most_y <= _MARGIN * picture.height and picture.top >= 0:  # as QGIS traces a plain picture
        left, bottom, right, top = 0, -picture.height, picture.width, 0
    elif picture:
        left, top = picture.left, picture.top
        right, bottom = left + picture.width, top + picture.height
    elif in_degrees or most_y <= 0 or not storey.plan:  # y is up, as on a map
        left, bottom, right, top = least_x, least_y, most_x, most_y
    else:  # in the units of a picture that could not be read
        left, bottom, right, top = least_x, most_y, most_x, least_y

    metres = (_METRES_PER_DEGREE * cos(radians(top)), _METRES_PER_DEGREE) if in_degrees else (1, 1)
    if not picture:
        plan.width, plan.height = abs(right - left) * metres[0], abs(top - bottom) * metres[1]
    if in_degrees:
        plan.metres_per_unit = abs(right - left) * metres[0] / plan.width
    scale = plan.width / (right - left), plan.height / (bottom - top)
    areas = shapely.transform(areas, lambda points: (points - (left, top)) * scale)

    boxes = shapely.bounds(areas) / np.tile((plan.width, plan.height), 2)
    inside = ((boxes > -_MARGIN) & (boxes < 1 + _MARGIN)).all(axis=1)
    remedy = "if they are not in the picture's own units, give its edges as bounds = [left, bottom, right, top]"
    if not inside.all():
        outside = quoted((room for room, fits in zip(outlines, inside, strict=True) if not fits), 5)
        plan.flaws.append(Flaw(f"{storey.outlines}: the outlines of {outside} leave the plan; {remedy}"))
    elif boxes.max() < _CORNER and len(boxes) > 3:
        plan.flaws.append(Flaw(f"{storey.outlines}: all outlines lie in one corner of the plan; {remedy}", False))
    if inside.mean() > 0.8:  # else the rest are misplaced too, and would mislead
        plan.outlines = dict(zip(outlines, areas, strict=True))


def _lay_nodes(plan: Plan, picture: Picture, site: Site, storey: str) -> None:
    scale, points, unscaled = plan.metres_per_unit, {}, False
    for name, node in site.nodes.items():
        if site.room(node.room or name).storey != storey:
            continue
        if node.x is not None and node.y is not None:
            points[name] = node.x - picture.left, node.y - picture.top
        elif node.x_m is not None and node.y_m is not None:
            points[name] = node.x_m / (scale or 1), node.y_m / (scale or 1)
            unscaled |= scale is None
    reach = {name: max(abs(x / plan.width - 0.5), abs(y / plan.height - 0.5)) for name, (x, y) in points.items()}
    plan.positions = {name: point for name, point in points.items() if reach[name] < 0.5 + _MARGIN}
    in_corner = len(points) > 3 and (np.array(list(points.values())) / (plan.width, plan.height)).max() < _CORNER

    def flag(text: str, certain: bool) -> None:
        plan.flaws.append(Flaw(f"on storey {storey!r}, {text}", certain))

    if unscaled:
        flag("positions are in metres but the plan has no width_m, so one of its units counts as a metre", in_corner)
    elif in_corner:
        flag("all nodes lie in one corner of the plan; x and y are in its own units, x_m and y_m in metres", False)
    if outside := [name for name in points if name not in plan.positions]:
        flag(f"the nodes {quoted(outside, 5)} lie outside the plan", True)
    near = 2 * (WALL_M / scale if scale else _WALL_SHARE * plan.width)
    astray = [
        name
        for name, point in plan.positions.items()
        if (area := plan.outlines.get(site.node(name).room or name)) and area.distance(shapely.Point(point)) > near
    ]
    if astray:
        flag(f"the nodes {quoted(astray, 5)} lie outside their rooms' outlines", False)
