"""The board as the JSON that the page and other programs read."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from datetime import date, datetime
from heapq import nsmallest
from itertools import islice
from math import isfinite
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
from msgspec.structs import asdict, replace

from emberwatch.console.board import Board
from emberwatch.console.incidents import NODES_LISTED, Incident, Summary
from emberwatch.console.search import PLACES, Search, folded
from emberwatch.console.signals import NODES_TRACED, thin
from emberwatch.console.sites import ROOM_STATES, RoomState, SiteView, natural_order, nodes_of
from schemas.channels import CHANNELS
from schemas.events import BLINDING, Fault, Notice
from schemas.packing import Array
from schemas.traces import BEFORE_S, rounded
from schemas.walk_tests import WalkTest

View = dict[str, Any]

ROWS_LISTED = 200
ROOMS_LISTED = 3000
PAST_LISTED = 20  # incidents on a room's page
ROOMS_WITH_READINGS = 120
SOUNDING_FAULTS = frozenset({"dead-gateway", "quiet-site", "input-lost", "too-many-nodes", "stage-failed"})


def overview(board: Board) -> View:
    """What every page shows at all times."""
    incidents = board.incidents.by_urgency()
    by_site = defaultdict(list)
    for incident in incidents:
        by_site[incident.site].append(incident)
    sites = [name for name in sorted(board.sites, key=natural_order) if name in by_site or board.is_real(name)]
    return {
        "now_s": board.liveness.now_s(),
        "problem": board.problem(),
        "unreadable": board.unreadable,
        "service_faults": _listed(board.service_faults()),
        "incidents": [_row(board, incident) for incident in incidents[:ROWS_LISTED]],
        "fires": _fires(board, incidents[:ROWS_LISTED]),
        "incident_counts": Counter("test" if incident.test else incident.level for incident in incidents),
        "sounding": _sounding(board, incidents),
        "sites": [_site_summary(board, name, by_site[name]) for name in sites],
    }


def site(board: Board, name: str, text: str = "") -> View:
    """A site's rooms by state, its faults, its grades and what was done there lately."""
    view = board.sites[name]
    states = view.exceptions(row for row in board.incidents.by_urgency() if row.site == name)
    ordinary, words = _ordinary_state(board, name), folded(text).strip()
    urgent = sorted(states, key=lambda room: (ROOM_STATES.index(states[room]), natural_order(room)))
    names = [*urgent, *(room for room in view.heard_rooms() if room not in states)]
    names = [room for room in names if words in folded(room)] if words else names
    rooms: list[View] = [{"room": room, "state": states.get(room, ordinary)} for room in names[:ROOMS_LISTED]]
    for row in rooms:
        settings = view.settings.room(row["room"])
        row |= {"storey": settings.storey, "zone": settings.zone}
    detailed = rooms if len(rooms) <= ROOMS_WITH_READINGS else rooms[: min(len(urgent), ROOMS_WITH_READINGS)]
    for row in detailed:
        slots = [view.slot(node) for node in view.nodes_in.get(row["room"], ())]
        row["readings"] = _readings(np.fmax.reduce(board.signals.latest[slots], initial=np.nan))
    return {
        "site": name,
        "text": text,
        "rooms": rooms,
        "rooms_found": len(names),
        "faults": _listed(view.faults.values()),
        "fault_counts": Counter(fault.kind for fault in view.faults.values()),
        "site_wide": [notice for notice in view.site_wide.values() if notice.details.get("change") == "began"],
        "walk_tests": [_progress(test) for test in view.running_tests()],
        "today": _today(board, view),
        "grades": [view.grades[day] for day in sorted(view.grades)],
        "notices": _notices(board, name, None),
    }


def room(board: Board, site_name: str, name: str, node: str | None) -> View | None:
    view = board.sites[site_name]
    incidents = Search(site=site_name, room=name).among(board.incidents.summaries())
    states = view.exceptions(row for row in incidents if not row.closed)
    nodes = sorted(view.nodes_in.get(name, ()), key=natural_order)
    if not (nodes or incidents or name in states):
        return None
    node = node if node in nodes else next(iter(nodes), None)
    settings, silent = view.settings.room(name), view.silent_nodes()
    return {
        "site": site_name,
        "room": name,
        "state": states.get(name, _ordinary_state(board, site_name) if nodes else "blind"),
        "storey": settings.storey,
        "zone": settings.zone,
        "directions": settings.directions,
        "maintenance": view.maintenance.get(name),
        "nodes": [_node(board, view, each) | {"silent": each in silent} for each in nodes[:ROWS_LISTED]],
        "node_count": len(nodes),
        "inspection": view.inspections.get(name),
        "node": node,
        "chart": None if node is None else board.signals.as_chart(_lately(board, view.slot(node))),
        "faults": _listed(fault for fault in view.faults.values() if name in view.rooms_of(fault)),
        "incidents": [_row(board, row) for row in incidents[:PAST_LISTED]],
        "incident_count": len(incidents),
        "notices": _notices(board, site_name, name),
    }


def incident(board: Board, found: Incident, node: str | None) -> View:
    summary, events = found.summary, list(found.events.values())
    node = node if node in summary.nodes else events[0].node
    return {
        "summary": _row(board, summary),
        "events": [replace(event, nodes=event.nodes[:NODES_TRACED]) for event in events],
        "fire": _fires(board, [summary]).get(summary.origin_incident),
        "withdrawal": found.withdrawal,
        "told": list(board.incidents.told.get(summary.incident, {}).values()),
        "maintenance": board.site(summary.site).maintenance.get(summary.room),
        "node": node,
        "chart": board.signals.as_chart(board.trace(summary, node)),
    }


def history(board: Board, search: Search) -> View:
    """With the names that each filter can take, within the wider places that are chosen."""
    rows = board.incidents.summaries()
    found, choices = search.among(rows), {}
    for place in PLACES:
        choices[place] = sorted({getattr(row, place) for row in rows} - {None}, key=natural_order)[:ROOMS_LISTED]
        rows = [row for row in rows if getattr(search, place) in (None, getattr(row, place))]
    return {"incidents": [_row(board, row) for row in found[:ROWS_LISTED]], "found": len(found), "choices": choices}


def walk_tests(view: SiteView, chosen: str | None) -> View:
    """A site's tests, newest first, one of them whole, and the areas that can be put under test."""
    tests, rooms = view.walk_tests.tests, view.settings.rooms.values()
    test = tests.get(chosen or "")
    silent = view.silent_nodes()
    return {
        "tests": [_progress(each) for each in reversed(tests.values())],
        "test": test,
        "silent": [each.node for each in test.left if each.node in silent] if test and not test.ended else [],
        "storeys": sorted({room.storey for room in rooms if room.storey}, key=natural_order),
        "zones": sorted({room.zone for room in rooms if room.zone}, key=natural_order),
        "rooms": view.heard_rooms()[:ROOMS_LISTED],
    }


def _progress(test: WalkTest) -> View:
    counts = {"nodes": len(test.nodes), "rooms": len(test.rooms), "passed": len(test.nodes) - len(test.left)}
    return asdict(test) | counts


def retiring(view: SiteView, node: str | None, fault: str | None, kind: str | None) -> View:
    """What would go with one node, with one fault's nodes, or with those of the faults of one kind."""
    chosen = (each for each in view.faults.values() if each.fault == fault or each.kind == kind)
    faults = list(islice(chosen, ROOMS_LISTED))
    silent = view.silent_nodes()
    named = {name for each in faults for name in nodes_of(each) if name in silent or each.kind not in BLINDING}
    nodes = [node] if node else sorted(named, key=natural_order)
    return {"faults": [each.fault for each in faults], "nodes": nodes, "unwatched": view.left_unwatched(nodes)}


def _row(board: Board, summary: Summary) -> View:
    row = asdict(summary) | {"nodes": summary.nodes[:NODES_LISTED]}
    present = {} if summary.closed else board.site(summary.site).present(summary.room)
    return row | {"muted": summary.muted, "present": present, "orphan": summary.incident in board.incidents.orphans}


def _fires(board: Board, incidents: list[Summary]) -> dict[str, list[View]]:
    shown = ("incident", "site", "room", "storey", "zone", "level", "status", "raised")
    return {
        origin: [{name: getattr(row, name) for name in shown} for row in rows]
        for origin, rows in board.incidents.fires(row.origin_incident for row in incidents).items()
    }


def _sounding(board: Board, incidents: list[Summary]) -> dict[str, list[str]]:
    """What calls for each sound, by keys that a page remembers when it is silenced."""
    faults = (fault for view in board.sites.values() for fault in view.faults.values() if fault.kind in SOUNDING_FAULTS)
    return {
        "alarm": [row.announcement for row in incidents if row.sounds and row.level == "alarm"],
        "warning": [row.announcement for row in incidents if row.sounds and row.level == "warning"]
        + [fault.id for fault in (*board.service_faults(), *faults) if not fault.maintenance],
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


def _listed(faults: Iterable[Fault]) -> list[View]:
    """The newest of each kind, so that a flood of one kind hides no other. Those that blind come first."""
    by_kind = defaultdict(list)
    for fault in faults:
        by_kind[fault.kind].append(fault)
    kinds = sorted(by_kind, key=lambda kind: (kind not in SOUNDING_FAULTS, kind not in BLINDING, kind))
    most = ROWS_LISTED // max(1, len(kinds))
    newest = (nsmallest(most, by_kind[kind], key=lambda fault: -fault.time.timestamp()) for kind in kinds)
    return [_brief(fault) for group in newest for fault in group]


def _brief(fault: Fault) -> View:
    """A dead gateway's fault may name thousands of nodes."""
    counts = {"nodes": len(nodes_of(fault)), "rooms": len(fault.rooms)}
    names = {"node_names": nodes_of(fault)[:NODES_LISTED], "room_names": fault.rooms[:20]}
    return asdict(fault) | counts | names | {"blinding": fault.kind in BLINDING}


def _notices(board: Board, site_name: str, room_name: str | None) -> list[Notice]:
    shown = (
        notice
        for notice in reversed(board.notices.values())
        if notice.site == site_name
        and (room_name in (None, notice.room) or room_name in notice.rooms)
        and notice.command != "inspect"
        and notice.kind not in ("told", "walk-test-node")
        and not (notice.command == "walk-test-end" and notice.applied)  # `walk-test-ended` says the same
    )
    return [replace(notice, rooms=[], walk_test=None) for notice in islice(shown, 8)]


def _node(board: Board, view: SiteView, node: str) -> View:
    slot = view.slot(node)
    heard_s = float(board.signals.heard_s[slot])
    label = view.settings.node(node).label
    return {"node": node, "label": label, "heard_s": heard_s, "readings": _readings(board.signals.latest[slot])}


def _readings(values: Array) -> dict[str, float]:
    return {channel: value for channel, value in zip(CHANNELS, rounded(values), strict=True) if isfinite(value)}


def _lately(board: Board, slot: int) -> Array:
    rows = board.signals.recent([slot])[slot]
    newest_s = rows["time_s"][-1] if len(rows) else 0.0
    return thin(rows[abs(rows["time_s"] - newest_s) <= 2 * BEFORE_S], newest_s)
