"""Halving frames: to fit them into messages, and to find the rows that crash a stage."""

from typing import Any, TypeVar

import numpy as np
from msgspec.structs import asdict, replace

from schemas.frames import Beliefs, Frame, Observed

Rows = TypeVar("Rows", Observed, Beliefs)


def halve_rows(frame: Rows) -> list[Rows]:
    half = len(frame) // 2
    return [_take(frame, slice(half)), _take(frame, slice(half, None))]


def halve_frame(frame: Frame) -> list[Frame]:
    """Parts that together say the same, or none if it is a single row, a single request or only time passing."""
    readings, requests = frame.readings, frame.requests
    if len(readings) + len(requests) < 2:
        return []
    if len(readings):
        rows = len(readings) if requests else len(readings) // 2
        first = Frame(frame.site, readings.take(slice(rows)), [], min(frame.watermark_s, readings.arrival_s[rows - 1]))
        first.watermark_s = float(first.watermark_s)
        return [first, replace(frame, readings=readings.take(slice(rows, None)))]
    return [replace(frame, requests=requests[:1]), replace(frame, requests=requests[1:])]


def halve_observed(observed: Observed) -> list[Observed]:
    """As `halve_frame`. The faults go with the last part."""
    faults, requests = [replace(finding, before_row=0) for finding in observed.faults], observed.requests
    if len(observed) + len(requests) < 2:
        return []
    if not len(observed):
        return [replace(observed, requests=requests[:1], faults=[]), replace(observed, requests=requests[1:])]
    rows = len(observed) if requests else len(observed) // 2
    watermark_s = min(observed.watermark_s, float(observed.arrival_s[rows - 1]))
    first = replace(_take(observed, slice(rows)), faults=[], requests=[], retired=[], watermark_s=watermark_s)
    return [first, replace(_take(observed, slice(rows, None)), faults=faults)]


def _take(frame: Rows, rows: slice) -> Rows:
    changes: dict[str, Any] = {name: value[rows] for name, value in asdict(frame).items() if type(value) is np.ndarray}
    used, node = np.unique(frame.node[rows], return_inverse=True)
    changes["node"] = node.astype(np.int32)
    changes["nodes"], changes["rooms"] = ([names[place] for place in used] for names in (frame.nodes, frame.rooms))
    if isinstance(frame, Beliefs):
        changes["evidence"] = {source: masses[rows] for source, masses in frame.evidence.items()}
    return replace(frame, **changes)
