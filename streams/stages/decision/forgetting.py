"""Drops what the decision stage knows of nodes that are gone, and of rooms that came and went with them."""

from schemas.config.sites import Site
from schemas.frames import Removal
from streams.stages.decision.incidents import Incidents
from streams.stages.decision.state import DecisionState
from streams.stages.roster import backlog_of


def forget(removal: Removal, now_s: float, state: DecisionState, incidents: Incidents, site: Site) -> None:
    for node in removal.nodes:
        incidents.retire(node, now_s)
    state.nodes.remove(*removal.nodes, *map(backlog_of, removal.nodes))

    ledger = state.ledger
    kept = {*site.rooms, *ledger.open, *ledger.maintenance_s, *(lesson.room for lesson in state.learned.lessons)}
    kept.update(state.past.days)
    kept.update(event.room for events in (ledger.unjudged, ledger.judged) for event in events.values())
    kept.update(room for test in ledger.walk_tests.values() for room in test.record.rooms)
    rooms = [room for room in removal.rooms if room not in kept and room in state.rooms]
    # A room that has learned its normal keeps it for its next node.
    learned = state.rooms["normal"]["days"][state.rooms.slots(rooms)].sum(axis=1).tolist()
    rooms = [room for room, has_learned in zip(rooms, learned, strict=True) if not has_learned]
    state.rooms.remove(*rooms, *map(backlog_of, rooms))
