"""A frame on its way through the deciding stage."""

from dataclasses import dataclass

from schemas.frames import Beliefs, Observed
from schemas.packing import Array


@dataclass(slots=True)
class Rows:
    observed: Observed
    beliefs: Beliefs
    track: Array  # int32: each row's slot among the nodes
    room: Array  # int32: and among the rooms
    profile: Array  # int8
    outdoor: Array  # bool
    ignored: Array  # bool: by adaptation, as outdoor or a backlog
    severity: Array  # int8: the level or AT_FLOOR, and the bit LATE
    fire: Array  # int8
    stir: Array  # int8: as in models.adaptation.excursions, before what the room has learned is counted
    outlines: Array  # float32: of the spells of the stirred rows
    judged: int = 0  # the levels and kinds of fire are known up to this row
