"""The plain reading, and many of them turned into columns."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime
from itertools import chain, count
from math import nan
from operator import attrgetter
from typing import Annotated, Any

import msgspec
import numpy as np

from schemas.channels import CHANNELS
from schemas.frames import NO_SEQUENCE, Readings
from schemas.names import DEFAULT_SITE, MAX_NAME_LENGTH, Name
from schemas.packing import Array

Place = Annotated[str, msgspec.Meta(max_length=MAX_NAME_LENGTH)]
Stamp = Annotated[datetime, msgspec.Meta(tz=True)] | float | None


class Reading(msgspec.Struct, gc=False):
    """What one node measured at one time. The node and at least one channel are required."""

    node: Name
    site: Name = DEFAULT_SITE
    room: Place = ""
    gateway: Place = ""
    time: Stamp = None
    received: Stamp = None
    sequence: Annotated[int, msgspec.Meta(ge=NO_SEQUENCE, le=2**53)] = NO_SEQUENCE
    temperature_c: float | None = nan
    smoke_pct_m: float | None = nan
    co_ppm: float | None = nan
    humidity_pct: float | None = nan
    pm1_ugm3: float | None = nan
    pm25_ugm3: float | None = nan
    pm10_ugm3: float | None = nan
    pm05_cm3: float | None = nan
    pm1_cm3: float | None = nan
    voc_ppb: float | None = nan
    h2_ppm: float | None = nan
    co2_ppm: float | None = nan
    battery_pct: float | None = nan
    device_alarm: bool | float | None = nan


def _codes(keys: Iterable[Any], length: int) -> tuple[list[Any], Array]:
    code_of: dict[Any, int] = defaultdict(count().__next__)
    codes = np.fromiter(map(code_of.__getitem__, keys), np.int32, length)
    return list(code_of), codes


def by_site(rows: list[Reading], places: Array, arrival_s: Array) -> dict[str, tuple[Readings, Array]]:
    senders, sender = _codes(map(attrgetter("node", "room", "gateway"), rows), len(rows))
    sites, site = _codes(map(attrgetter("site"), rows), len(rows))
    stamps = np.array([row.time.timestamp() if isinstance(row.time, datetime) else row.time for row in rows], float)
    sequence = np.array([row.sequence for row in rows], np.int64)
    values = np.fromiter(chain.from_iterable(map(attrgetter(*CHANNELS), rows)), np.float32).reshape(-1, len(CHANNELS))
    whole = Readings(senders, sender, stamps, arrival_s[places], sequence, values)
    return {name: (whole.take(site == code), places[site == code]) for code, name in enumerate(sites)}
