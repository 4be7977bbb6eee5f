"""`emberwatch replay` of a large CSV file, timed as a whole command."""

import json
import sys
import time
from pathlib import Path
from typing import Any

import polars as pl
import psutil

from benchmarks.speed.checks import BenchmarkError, check_fires
from benchmarks.speed.estate import LEAST_ROUNDS, WARM_UP_ROUNDS, Estate
from benchmarks.speed.table import Table
from benchmarks.speed.trial import cpu_s

SLICE_ROWS = 100_000


def replay(folder: Path, nodes: int, sites: int, rows: int) -> dict[str, Any]:
    """The shorter files show whether memory grows with the length."""
    table, figures = Table("Replay", "Rows", "File MB", "Per CPU second", "Per wall second", "Peak MB"), {}
    _replay(folder, Estate(3, 1), 3 * (WARM_UP_ROUNDS + LEAST_ROUNDS))  # compiles the kernels
    for count, site_count in ((3, 1), (nodes, sites)):
        for length in (rows // 5, rows):
            file_mb, used_s, wall_s, peak_mb = _replay(folder, Estate(count, site_count), length)
            cells = length, file_mb, length / used_s, length / wall_s, peak_mb
            table.row(f"{count:,} nodes", *(f"{cell:,.0f}" for cell in cells))
        figures[f"{count}_nodes"] = {"per_wall_s": round(length / wall_s), "peak_mb": round(peak_mb)}
    return {"replay": figures}


def _replay(folder: Path, estate: Estate, rows: int) -> tuple[float, float, float, float]:
    readings, events = folder / "readings.csv", folder / "events.jsonl"
    estate.set_clock(1_750_000_000)
    with readings.open("wb") as file:
        for start in range(0, rows, SLICE_ROWS):
            pl.DataFrame(estate.columns(min(SLICE_ROWS, rows - start))).write_csv(file, include_header=not start)

    began_s, peak_mb = time.monotonic(), 0.0
    with events.open("w") as output:
        process = psutil.Popen([sys.executable, "-m", "emberwatch", "replay", readings, "--json"], stdout=output)
    while process.status() != psutil.STATUS_ZOMBIE:  # its clocks can be read until it is waited for
        peak_mb = max(peak_mb, process.memory_info().rss / 1e6)
        time.sleep(0.01)
    used_s, wall_s = cpu_s(process), time.monotonic() - began_s
    if status := process.wait():
        raise BenchmarkError(f"replay has ended with status {status}")
    said = map(json.loads, events.read_text().splitlines())
    check_fires("replay", estate, [event["node"] for event in said if event.get("level") == "alarm"])
    return readings.stat().st_size / 1e6, used_s, wall_s, peak_mb
