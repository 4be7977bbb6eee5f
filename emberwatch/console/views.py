"""The board as the JSON that the page and other programs read."""

from collections import Counter, defaultdict
from datetime import date, datetime
from itertools import islice
from math import isfinite
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
from msgspec.structs import asdict

from emberwatch.console.board import Board
from emberwatch.console.incidents import Incident, Search, Summary
from emberwatch.console.signals import BEFORE_S, rounded, thin
from emberwatch.console.sites import ROOM_STATES, RoomState, SiteView, natural_order
from schemas.channels import CHANNELS
from schemas.events import BLINDING, Fault, Notice
from schemas.packing import Array

View = dict[str, Any]

ROWS_LISTED = 200
ROOMS_LISTED = 3000
ROOMS_WITH_READINGS = 120


def overview(board: Board) -> View:
    """What every page shows at all times."""
    incidents = board.incidents.by_urgency()
    by_site = defaultdict(list)
    for incident in incidents:
        by_site[incident.site].append(incident)
    sites = [name for name in sorted(board.sites, key=natural_order) if name in by_site or board.is_real(name)]
    return {
        "now_s": board.liveness.now_s(),
        "problem": board.liveness.problem(),
        "unreadable": board.unreadable,
        "incidents": incidents[:ROWS_LISTED],
        "incident_counts": Counter(incident.level for incident in incidents),
        "sounding": _sounding(board, incidents),
        "sites": [_site_summary(board, name, by_site[name]) for name in sites],
    }


def site(board: Board, name: str, text: str = "") -> View:
    """A site's rooms by state, its faults, its grades and what was done there lately."""
    view = board.sites[name]
    states = view.exceptions(row for row in board.incidents.by_urgency() if row.site == name)
    ordinary, words = _ordinary_state(board, name), text.casefold()
    urgent = sorted(states, key=lambda room: (ROOM_STATES.index(states[room]), natural_order(room)))
    names = [*urgent, *(room for room in view.heard_rooms() if room not in states)]
    names = [room for room in names if words in room.casefold()] if words else names
    rooms: list[View] = [{"room": room, "state": states.get(room, ordinary)} for room in names[:ROOMS_LISTED]]
    detailed = rooms if len(rooms) <= ROOMS_WITH_READINGS else rooms[: min(len(urgent), ROOMS_WITH_READINGS)]
    for row in detailed:
        slots = [view.slot(node) for node in view.nodes_in.get(row["room"], ())]
        row["readings"] = _readings(np.fmax.reduce(board.signals.latest[slots], initial=np.nan))
    faults = sorted(view.faults.values(), key=lambda fault: (fault.kind not in BLINDING, -fault.time.timestamp()))
    return {
        "site": name,
        "rooms": rooms,
        "rooms_found": len(names),
        "faults": [_brief(fault) for fault in faults[:ROWS_LISTED]],
        "today": _today(board, view),
        "grades": [view.grades[day] for day in sorted(view.grades)],
        "notices": _notices(board, name, None),
    }


def room(board: Board, site_name: str, name: str, node: str | None) -> View | None:
    view = board.sites[site_name]
    incidents = [row for row in board.incidents.search(Search()) if (row.site, row.room) == (site_name, name)]
    states = view.exceptions(row for row in incidents if not row.closed)
    nodes = sorted(view.nodes_in.get(name, ()), key=natural_order)
    if not (nodes or incidents or name in states):
        return None
    node = node if node in nodes else next(iter(nodes), None)
    return {
        "site": site_name,
        "room": name,
        "state": states.get(name, _ordinary_state(board, site_name)),
        "maintenance": view.maintenance.get(name),
        "nodes": [_node(board, view, each) for each in nodes[:ROWS_LISTED]],
        "node": node,
        "chart": None if node is None else board.signals.as_chart(_lately(board, view.slot(node))),
        "faults": [_brief(fault) for fault in view.faults.values() if name in view.rooms_of(fault)][:ROWS_LISTED],
        "incidents": incidents[:20],
        "notices": _notices(board, site_name, name),
    }


def incident(board: Board, found: Incident, node: str | None) -> View:
    summary, events = found.summary, list(found.events.values())
    node = node if node in summary.nodes else events[0].node
    return {
        "summary": summary,
        "events": events,
        "withdrawal": board.incidents.withdrawals.get(summary.incident),
        "maintenance": board.site(summary.site).maintenance.get(summary.room),
        "node": node,
        "chart": board.signals.as_chart(board.trace(summary, node)),
    }


def _sounding(board: Board, incidents: list[Summary]) -> dict[str, list[str]]:
    """What calls for each sound, by keys that a page remembers when it is silenced."""
    unseen = [row for row in incidents if row.status == "unacknowledged" and (row.floor or not row.maintenance)]
    faults = (fault for view in board.sites.values() for fault in view.faults.values() if not fault.maintenance)
    return {
        "alarm": [row.announcement for row in unseen if row.level == "alarm"],
        "warning": [row.announcement for row in unseen if row.level == "warning"]
        + [fault.id for fault in faults if fault.kind in ("dead-gateway", "quiet-site")],
    }


def _ordinary_state(board: Board, name: str) -> RoomState:
    return "normal" if board.liveness.watches(name) else "unknown"


def _site_summary(board: Board, name: str, incidents: list[Summary]) -> View:
    view = board.sites[name]
    states = view.exceptions(incidents)
    counts = Counter(states.values())
    counts[_ordinary_state(board, name)] += len(view.nodes_in) - sum(room in view.nodes_in for room in states)
    grade = view.grades.get(_today(board, view))
    return {
        "site": name,
        "watched": board.liveness.watches(name),
        "nodes": len(view.room_of),
        "rooms": {state: counts[state] for state in ROOM_STATES if counts[state]},
        "faults": len(view.faults),
        "grade": grade.grade if grade else None,
    }


def _today(board: Board, view: SiteView) -> date:
    return datetime.fromtimestamp(board.liveness.now_s(), ZoneInfo(view.settings.time_zone)).date()


def _brief(fault: Fault) -> View:
    """A dead gateway's fault may name thousands of nodes."""
    return asdict(fault) | {"nodes": len(fault.nodes), "rooms": len(fault.rooms), "blinding": fault.kind in BLINDING}


def _notices(board: Board, site_name: str, room_name: str | None) -> list[Notice]:
    of_site = (notice for notice in reversed(board.notices.values()) if notice.site == site_name)
    return list(islice((each for each in of_site if room_name in (None, each.room) and each.command != "inspect"), 8))


def _node(board: Board, view: SiteView, node: str) -> View:
    slot = view.slot(node)
    heard_s = float(board.signals.heard_s[slot])
    return {"node": node, "heard_s": heard_s, "readings": _readings(board.signals.latest[slot])}


def _readings(values: Array) -> dict[str, float]:
    return {channel: value for channel, value in zip(CHANNELS, rounded(values), strict=True) if isfinite(value)}


def _lately(board: Board, slot: int) -> Array:
    rows = board.signals.recent([slot])[slot]
    newest_s = rows["time_s"][-1] if len(rows) else 0.0
    return thin(rows[abs(rows["time_s"] - newest_s) <= 2 * BEFORE_S], newest_s)
