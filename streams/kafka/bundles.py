"""The messages of the beliefs topic, which the console and the sinks read."""

from typing import ClassVar

from schemas.frames import Beliefs
from schemas.packing import Versioned


class BeliefBundle(Versioned):
    """What one partition's sites have just reported. With no frames it is a worker's sign of life."""

    FORMAT: ClassVar[str] = "belief bundle"
    VERSION: ClassVar[int] = 1

    frames: list[Beliefs]
