"""The plain reading."""

from datetime import datetime
from math import nan
from typing import Annotated

import msgspec

from schemas.flags import MOST_FLAGS, FlagSet
from schemas.frames import NO_SEQUENCE
from schemas.names import DEFAULT_SITE, MAX_NAME_LENGTH, Name

MAX_SEQUENCE = 2**53

OptionalName = Annotated[str, msgspec.Meta(max_length=MAX_NAME_LENGTH)]


class Reading(msgspec.Struct, gc=False):
    """What one node measured at one time. The node and at least one channel are required."""

    node: Name
    site: Name = DEFAULT_SITE
    room: OptionalName = ""
    gateway: OptionalName = ""
    time: datetime | float | None = None
    received: datetime | float | None = None  # counts only in a file
    sequence: Annotated[int, msgspec.Meta(ge=NO_SEQUENCE, le=MAX_SEQUENCE)] = NO_SEQUENCE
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
    flags: Annotated[FlagSet, msgspec.Meta(max_length=MOST_FLAGS)] = ()
