"""Readings as the plain messages that a gateway would send."""

from math import isinf
from typing import Any

import msgspec
import numpy as np

from schemas.channels import CHANNELS
from schemas.frames import NO_SEQUENCE, Readings
from schemas.names import DEFAULT_SITE


def as_messages(site: str, readings: Readings) -> list[bytes]:
    """One JSON message a row. Decoding them gives the same senders, stamps, sequences, values and flags."""
    heads = []
    for node, room, gateway in readings.senders:
        names = {"node": node, "site": "" if site == DEFAULT_SITE else site, "room": room, "gateway": gateway}
        heads.append({key: name for key, name in names.items() if name})
    bodies: list[dict[str, Any]] = [heads[sender].copy() for sender in readings.sender.tolist()]

    def fill(key: str, rows: Any, values: list[Any]) -> None:
        for row, value in zip(np.flatnonzero(rows).tolist(), values, strict=True):
            bodies[row][key] = value

    stamped, numbered = np.isfinite(readings.stamp_s), readings.sequence != NO_SEQUENCE
    fill("time", stamped, readings.stamp_s[stamped].tolist())
    fill("sequence", numbered, readings.sequence[numbered].tolist())
    sent = ~np.isnan(readings.values)
    for channel in np.flatnonzero(sent.any(axis=0)).tolist():
        distinct, which = np.unique(readings.values[sent[:, channel], channel], return_inverse=True)
        # Through text, so that a float32 is written as 22.4 and not as 22.399999618530273.
        shortest = ["NaN" if isinf(value) else value for value in map(float, distinct.astype(str))]
        fill(CHANNELS[channel], sent[:, channel], [shortest[place] for place in which.tolist()])
    if readings.flags:
        flags = readings.flags.rows()
        fill("flags", list(map(bool, flags)), list(filter(None, flags)))
    return list(map(msgspec.json.encode, bodies))
