"""All that the deciding stage remembers of a site."""

from typing import Any, ClassVar

import msgspec
import numpy as np
from numpy.lib.recfunctions import rename_fields

from models.adaptation import excursions, habits, normal
from models.detector import levels, site_wide
from schemas.events import Notice
from schemas.packing import Migration, Versioned, rename, stored_array
from streams.stages.decision import episodes
from streams.stages.decision.adaptation.feedback import Learned
from streams.stages.decision.adaptation.sensitivity import Past
from streams.stages.decision.building import BuildingState
from streams.stages.decision.ledger import Ledger, new_ledger
from streams.stages.faults import OpenFaults
from streams.stages.roster import Roster


def _no_nodes() -> Roster:
    return Roster.of(
        level=levels.new_nodes(1),
        episode=episodes.new_nodes(1),
        excursion=excursions.new_nodes(1),
        counted_hour=habits.new_nodes(1),
    )


def _no_rooms() -> Roster:
    return Roster.of(
        level=levels.new_rooms(1),
        busy=np.zeros(1, np.bool_),
        walk_test_until_s=np.full(1, -np.inf),
        sums=normal.new_tallies(1),
        normal=normal.new_normals(1),
        signatures=excursions.new_rooms(1),
        habits=habits.new_rooms(1),
        site_wide=site_wide.new_rooms(1),
    )


def _from_version_1(state: dict[str, Any]) -> None:
    """Tables and a field were renamed, and an incident counts its events where it kept their ids."""
    for incident in state["ledger"]["open"].values():
        del incident["last_ids"]
    for roster in (state["nodes"], state["rooms"]):
        rename(roster["tables"], verdict="level", spell="excursion", tally="sums", trouble="signatures")
    if "excursion" in (tables := state["nodes"]["tables"]):
        tables["excursion"] = rename_fields(stored_array(tables["excursion"]), {"stir": "phase"})


class DecisionState(Versioned):
    """A site's incidents, the state of its nodes and rooms, and what they have learned."""

    FORMAT: ClassVar[str] = "decision state"
    VERSION: ClassVar[int] = 2
    MIGRATIONS: ClassVar[dict[int, Migration]] = {1: _from_version_1}

    faults: OpenFaults
    nodes: Roster = msgspec.field(default_factory=_no_nodes)
    rooms: Roster = msgspec.field(default_factory=_no_rooms)
    ledger: Ledger = msgspec.field(default_factory=new_ledger)
    answers: dict[str, Notice] = {}  # by command id, for repeats
    learned: Learned = msgspec.field(default_factory=Learned)
    past: Past = msgspec.field(default_factory=Past)
    building: BuildingState = msgspec.field(default_factory=BuildingState)

    def __post_init__(self) -> None:
        self.nodes.bring_forward(_no_nodes())
        self.rooms.bring_forward(_no_rooms())
