"""All that the deciding stage remembers of a site."""

from typing import ClassVar

import msgspec
import numpy as np

from models.adaptation import excursions, normal
from models.detector import levels
from schemas.events import Notice
from schemas.packing import Versioned
from streams.stages.decision import episodes
from streams.stages.decision.adaptation.feedback import Learned
from streams.stages.decision.ledger import Ledger, new_ledger
from streams.stages.faults import OpenFaults
from streams.stages.roster import Roster


def _no_nodes() -> Roster:
    return Roster.of(verdict=levels.new_nodes(1), episode=episodes.new_nodes(1), spell=excursions.new_nodes(1))


def _no_rooms() -> Roster:
    return Roster.of(
        verdict=levels.new_rooms(1),
        busy=np.zeros(1, np.bool_),
        walk_test_until_s=np.full(1, -np.inf),
        tally=normal.new_tallies(1),
        normal=normal.new_normals(1),
        trouble=excursions.new_rooms(1),
    )


class DecisionState(Versioned):
    FORMAT: ClassVar[str] = "decision state"
    VERSION: ClassVar[int] = 1

    faults: OpenFaults
    nodes: Roster = msgspec.field(default_factory=_no_nodes)
    rooms: Roster = msgspec.field(default_factory=_no_rooms)
    ledger: Ledger = msgspec.field(default_factory=new_ledger)
    answers: dict[str, Notice] = {}  # by command id, for repeats
    learned: Learned = msgspec.field(default_factory=Learned)

    def __post_init__(self) -> None:
        self.nodes.bring_forward(_no_nodes())
        self.rooms.bring_forward(_no_rooms())
