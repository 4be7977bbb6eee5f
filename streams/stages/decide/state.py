"""All that the deciding stage remembers of a site."""

from typing import ClassVar

import msgspec
import numpy as np

from models.adaptation import normal, spells
from models.detector import verdict
from schemas.events import Notice
from schemas.packing import Versioned
from streams.stages.decide import episodes
from streams.stages.decide.adaptation.book import Learned
from streams.stages.decide.incidents import Ledger
from streams.stages.faults import OpenFaults
from streams.stages.roster import Roster


def _no_nodes() -> Roster:
    return Roster.of(verdict=verdict.new_nodes(1), episode=episodes.new_nodes(1), spell=spells.new_nodes(1))


def _no_rooms() -> Roster:
    return Roster.of(
        verdict=verdict.new_rooms(1),
        busy=np.zeros(1, np.bool_),
        tally=normal.new_tallies(1),
        normal=normal.new_normals(1),
        trouble=spells.new_rooms(1),
    )


class DecideState(Versioned):
    FORMAT: ClassVar[str] = "decision state"
    VERSION: ClassVar[int] = 1

    faults: OpenFaults
    nodes: Roster = msgspec.field(default_factory=_no_nodes)
    rooms: Roster = msgspec.field(default_factory=_no_rooms)
    ledger: Ledger = msgspec.field(default_factory=Ledger)
    answers: dict[str, Notice] = {}  # by command id, for repeats
    learned: Learned = msgspec.field(default_factory=Learned)
