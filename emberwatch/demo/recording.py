"""The demo's story as a CSV file."""

import csv
from typing import TextIO

from emberwatch.demo.mall import INTERVAL_S, Mall
from emberwatch.demo.story import LEAD_IN_S, SITE, STORY
from schemas.channels import CHANNELS, CO, HUMIDITY, SMOKE, TEMPERATURE
from schemas.events import instant

LASTS_S = LEAD_IN_S + 360  # until the last fire has alarmed
_COLUMNS = [TEMPERATURE, SMOKE, CO, HUMIDITY]


def write_recording(file: TextIO, end_s: float) -> int:
    """Gives the number of readings."""
    mall = Mall(end_s // INTERVAL_S * INTERVAL_S - LASTS_S, fires_spread=False)  # the file names no neighbours
    for after_s, what, room in STORY:
        mall.start(what, room, mall.now_s + LEAD_IN_S + after_s)
    readings = mall.advance(round(LASTS_S / INTERVAL_S))
    table = csv.writer(file, lineterminator="\n")
    table.writerow(["time", "site", "node", "room", "gateway", *(CHANNELS[column] for column in _COLUMNS)])
    for time_s, sender, values in zip(readings.stamp_s, readings.sender, readings.values[:, _COLUMNS], strict=True):
        stamp = f"{instant(time_s):%Y-%m-%dT%H:%M:%SZ}"
        table.writerow([stamp, SITE, *readings.senders[sender], *(f"{value:.2f}" for value in values)])
    return len(readings)
