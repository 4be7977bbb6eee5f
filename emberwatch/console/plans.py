"""The floor plans: their drawings, which never change while the console runs, and the state of their rooms."""

from collections import Counter, defaultdict
from hashlib import blake2b
from math import isfinite
from typing import Any

import msgspec
from aiohttp import web

from emberwatch.console.board import Board
from emberwatch.console.sites import ROOM_STATES, RoomState, SiteView
from schemas.building.plans import Plan, load_plan
from schemas.channels import CHANNELS
from schemas.config.sites import Site
from schemas.errors import InputError

View = dict[str, Any]

# The page shows a picture only as an image, in which no script runs. The first two hold at its own address.
_PICTURE_HEADERS = {
    "Content-Security-Policy": "sandbox; default-src 'none'; style-src 'unsafe-inline'; img-src data:; font-src data:",
    "Content-Disposition": "attachment",
    "Cache-Control": "private, max-age=86400",  # the page asks for it by version
}


class Plans:
    """Every site's plans, read once at the start."""

    def __init__(self, board: Board) -> None:
        self._board = board
        self._plans = {
            name: {storey: load_plan(view.settings, storey) for storey in view.settings.storeys}
            for name, view in board.sites.items()
        }
        self._drawings = {
            name: msgspec.json.encode(_drawings(board.sites[name].settings, plans))
            for name, plans in self._plans.items()
        }
        self._versions = {
            name: _digest(self._drawings[name], *(plan.picture.content for plan in plans.values() if plan.picture))
            for name, plans in self._plans.items()
            if any(storey.plan or storey.outlines for storey in board.sites[name].settings.storeys.values())
        }

    def add_routes(self, app: web.Application) -> None:
        app.add_routes([web.get("/api/plans", self._send_drawings), web.get("/api/plans/picture", self._send_picture)])

    def live(self, site: str, channel: str | None) -> View:
        """The storeys with their rooms by state; and where there are plans, what each room shows."""
        board, view = self._board, self._board.sites[site]
        states: dict[str, RoomState] = dict.fromkeys(
            view.nodes_in, "normal" if board.liveness.watches(site) else "unknown"
        )
        states |= view.exceptions(row for row in board.incidents.by_urgency() if row.site == site)
        counts: dict[str | None, Counter[RoomState]] = {storey: Counter() for storey in view.settings.storey_names()}
        for room, state in states.items():
            counts.setdefault(view.settings.room(room).storey, Counter())[state] += 1
        storeys = [
            {"storey": storey, "rooms": {state: counted[state] for state in ROOM_STATES if counted[state]}}
            for storey, counted in counts.items()
        ]
        if site not in self._versions:
            return {"storeys": storeys}
        values = self._highest(view, channel) if channel and board.liveness.watches(site) else {}
        return {
            "storeys": storeys,
            "version": self._versions[site],
            "states": states,
            "channel": channel,
            "values": values,
        }

    def _highest(self, view: SiteView, channel: str) -> dict[str, float]:
        """By room, the highest value of the nodes that still report."""
        if channel not in CHANNELS:
            raise InputError("there is no such channel")
        latest, silent = self._board.signals.latest[:, CHANNELS.index(channel)].tolist(), view.silent_nodes()
        values = defaultdict(list)
        for node, room in view.room_of.items():
            if node not in silent and isfinite(value := latest[view.slot(node)]):
                values[room].append(value)
        return {room: round(max(found), 1) for room, found in values.items()}

    async def _send_drawings(self, request: web.Request) -> web.Response:
        if (drawings := self._drawings.get(request.query.get("site", ""))) is None:
            raise web.HTTPNotFound(text="This site has no plans.")
        response = web.Response(body=drawings, content_type="application/json")
        response.enable_compression()
        return response

    async def _send_picture(self, request: web.Request) -> web.Response:
        plan = self._plans.get(request.query.get("site", ""), {}).get(request.query.get("storey", ""))
        if not (plan and plan.picture):
            raise web.HTTPNotFound(text="This storey has no picture.")
        return web.Response(body=plan.picture.content, content_type=plan.picture.media_type, headers=_PICTURE_HEADERS)


def _digest(*parts: bytes) -> str:
    return blake2b(b"".join(parts), digest_size=8).hexdigest()


def _drawings(site: Site, plans: dict[str, Plan]) -> list[View]:
    neighbours = site.neighbours()
    return [
        {
            "storey": storey,
            "width": plan.width,
            "height": plan.height,
            "metres_per_unit": plan.metres_per_unit,
            "picture": plan.picture is not None,
            "flawed": any(flaw.certain for flaw in plan.flaws),
            "rooms": [room | {"neighbours": sorted(neighbours.get(room["room"], ()))} for room in _rooms(site, plan)],
        }
        for storey, plan in plans.items()
    ]


def _rooms(site: Site, plan: Plan) -> list[View]:
    """Each room that has an outline or a placed node. Large outlines come first, to lie under those inside them."""
    nodes: dict[str, list[View]] = defaultdict(list)
    for node, (x, y) in plan.positions.items():
        nodes[site.node(node).room or node].append({"node": node, "x": _short(x), "y": _short(y)})
    rooms = []
    for room in sorted(plan.outlines, key=lambda room: -plan.outlines[room].area):
        x, y = map(_short, plan.centre(room))
        box = [_short(edge) for edge in plan.outlines[room].bounds]
        rooms.append({"room": room, "x": x, "y": y, "box": box, "path": plan.path(room), "nodes": nodes.pop(room, [])})
    for room, placed in nodes.items():
        xs, ys = [node["x"] for node in placed], [node["y"] for node in placed]
        rooms.append(
            {"room": room, "x": xs[0], "y": ys[0], "box": [min(xs), min(ys), max(xs), max(ys)], "nodes": placed}
        )
    return rooms


def _short(coordinate: float) -> float:
    return float(f"{coordinate:.6g}")
