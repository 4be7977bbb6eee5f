"""Files of readings as frames."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from schemas.channels import CHANNELS
from schemas.config.settings import Config
from schemas.events import Reject
from schemas.files.tables import read_table
from schemas.frames import NO_SEQUENCE, Frame, Readings
from schemas.names import DEFAULT_SITE


def read_readings(path: Path, config: Config) -> Readings:
    table = read_table(path)
    names = [table.texts(name) if name in table else [""] * len(table) for name in ("node", "room", "gateway")]
    senders: dict[tuple[str, str, str], int] = {}
    sender = np.array([senders.setdefault(key, len(senders)) for key in zip(*names, strict=True)], np.int32)
    stamp_s = table.times("time")
    arrival_s = table.times("received") if "received" in table else stamp_s
    values = np.full((len(table), len(CHANNELS)), np.nan, np.float32)
    for place, channel in enumerate(CHANNELS):
        if channel in table:
            values[:, place] = table.numbers(channel)
    readings = Readings(list(senders), sender, stamp_s, arrival_s, np.full(len(table), NO_SEQUENCE), values)
    return readings.take(np.argsort(arrival_s, kind="stable"))


def read_frames(paths: Sequence[Path], config: Config) -> Iterator[Frame | Reject]:
    readings = Readings.concatenate([read_readings(path, config) for path in paths])
    order = np.argsort(readings.arrival_s, kind="stable")
    for start in range(0, len(order), 32_768):
        part = readings.take(order[start : start + 32_768])
        yield Frame(DEFAULT_SITE, part, watermark_s=float(part.arrival_s[-1]))
