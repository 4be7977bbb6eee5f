"""The messages of the beliefs topic, which the console and the sinks read."""

from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np
from msgspec.structs import asdict, replace

from schemas.frames import Beliefs
from schemas.packing import Versioned, compress, serialize
from streams.kafka.topics import MAX_MESSAGE_BYTES


class BeliefBundle(Versioned):
    """What one partition's sites have just reported. With no frames it is a worker's sign of life."""

    FORMAT: ClassVar[str] = "belief bundle"
    VERSION: ClassVar[int] = 1

    frames: list[Beliefs]


def bundled(frames: list[Beliefs]) -> Iterator[bytes]:
    """Bundles that each fit a message."""
    # The arrays alone tell that most large ones cannot fit, which saves packing them in vain.
    if sum(frame.values.nbytes for frame in frames) <= MAX_MESSAGE_BYTES // 2:
        stored = compress(serialize(BeliefBundle(frames)))
        if len(stored) <= MAX_MESSAGE_BYTES:
            yield stored
            return
    if len(frames) == 1:
        frames = [_half(frames[0], 0), _half(frames[0], 1)]
    yield from bundled(frames[: len(frames) // 2])
    yield from bundled(frames[len(frames) // 2 :])


def _half(frame: Beliefs, which: int) -> Beliefs:
    def half(whole: Any) -> Any:
        return (whole[: len(whole) // 2], whole[len(whole) // 2 :])[which]

    changes = {name: half(column) for name, column in asdict(frame).items() if type(column) is np.ndarray}
    used, node = np.unique(changes.pop("node"), return_inverse=True)
    changes["evidence"] = {source: half(masses) for source, masses in frame.evidence.items()}
    changes["nodes"], changes["rooms"] = ([names[place] for place in used] for names in (frame.nodes, frame.rooms))
    if len(frame) > 1:  # what holds after the rows goes with the last of them
        changes["silent"], changes["forgotten"] = (frame.silent, frame.forgotten) if which else ([], [])
    else:
        changes["silent"], changes["forgotten"] = half(frame.silent), half(frame.forgotten)
    return replace(frame, node=node.astype(np.int32), **changes)
