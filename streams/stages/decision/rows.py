"""A frame on its way through the deciding stage."""

from dataclasses import dataclass

from schemas.frames import Beliefs, Observed
from schemas.packing import Array


@dataclass(slots=True)
class Rows:
    """A column for all that is worked out of each reading."""

    observed: Observed
    beliefs: Beliefs
    track: Array  # int32: each row's slot among the nodes
    room: Array  # int32: and among the rooms
    profile: Array  # int8
    outdoor: Array  # bool
    ignored: Array  # bool: judged as in a room with no past, being outdoor, a backlog or under a walk test
    untaught: Array  # bool: judged by the room's past, but no part of it
    context: Array  # as in models.detector.levels
    belief: Array  # float32: the models' own, or 0 where no signal backs it
    signatures: Array  # float32: of the excursions that rows are in
    phase: Array  # int8: as in models.adaptation.excursions, before what the room has learned is counted
    severity: Array  # int8: the level or AT_FLOOR, and the bits LATE and EXCUSED
    fire: Array  # int8
    basis: Array  # int8: as in models.detector.levels
    judged: int = 0  # the levels and kinds of fire are known up to this row
