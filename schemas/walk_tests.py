"""A walk test's record, and how a reader of the notices topic keeps it up to date."""

from datetime import datetime
from typing import TYPE_CHECKING, Literal

import msgspec

if TYPE_CHECKING:
    from schemas.events import Notice


class NodeResult(msgspec.Struct, omit_defaults=True):
    """One node of a walk test. It has passed once it has reached alarm level."""

    node: str
    room: str
    result: Literal["passed", "not tested"]
    label: str | None = None
    time: datetime | None = None  # when it passed
    incident: str | None = None
    real: bool = False  # its alarm was, or became, a real one


class WalkTest(msgspec.Struct, kw_only=True):
    """Who tested which nodes, and when. It claims compliance with no standard."""

    id: str
    site: str
    area: str  # in words: "zone east of storey L1"
    room: str | None = None
    zone: str | None = None
    storey: str | None = None
    by: str
    verified: bool = False
    why: str = ""
    started: datetime
    until: datetime
    ended: datetime | None = None
    ended_by: str | None = None  # none if its time ran out
    rooms: list[str] = []
    nodes: list[NodeResult] = []

    @property
    def left(self) -> list[NodeResult]:
        return [node for node in self.nodes if node.result != "passed"]


class WalkTestLog:
    """The walk tests that notices tell of, by id and the oldest first. A repeated notice undoes nothing."""

    def __init__(self) -> None:
        self.tests: dict[str, WalkTest] = {}
        self._places: dict[str, dict[str, int]] = {}  # of each running test's nodes

    def take(self, notice: "Notice") -> None:
        if (whole := notice.walk_test) and whole.ended:
            self.tests[whole.id] = whole
            self._places.pop(whole.id, None)
        elif whole and whole.id not in self.tests:
            self.tests[whole.id] = msgspec.structs.replace(whole, nodes=whole.nodes.copy())
            self._places[whole.id] = {each.node: place for place, each in enumerate(whole.nodes)}
        elif (result := notice.node_result) and (name := notice.details.get("walk_test", "")) in self._places:
            nodes = self.tests[name].nodes
            place = self._places[name].setdefault(result.node, len(nodes))
            if place == len(nodes) or not nodes[place].real:
                nodes[place : place + 1] = [result]
