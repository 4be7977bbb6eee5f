"""`emberwatch replay` of a large CSV file, timed as a whole command."""

import json
import os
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
    """It starts with no compiled kernels. The shorter files show whether memory grows with the length."""
    first_s, second_s = (_replay(folder, Estate(3, 1), 3 * (WARM_UP_ROUNDS + LEAST_ROUNDS))[1] for _ in range(2))
    Table("After an install, CPU s", "First run", "Second run").row(
        "A short replay", f"{first_s:.1f}", f"{second_s:.1f}"
    )
    table, figures = Table("Replay", "Rows", "File MB", "Per CPU second", "Per wall second", "Peak MB"), {}
    for count, site_count in ((3, 1), (nodes, sites)):
        for length in (rows // 5, rows):
            file_mb, used_s, wall_s, peak_mb = _replay(folder, Estate(count, site_count), length)
            cells = length, file_mb, length / used_s, length / wall_s, peak_mb
            table.row(f"{count:,} nodes", *(f"{cell:,.0f}" for cell in cells))
        figures[f"{count}_nodes"] = {"per_wall_s": round(length / wall_s), "peak_mb": round(peak_mb)}
    return {"replay": figures, "compile_s": round(first_s - second_s, 1)}


def _replay(folder: Path, estate: Estate, rows: int) -> tuple[float, float, float, float]:
    readings, events = folder / "readings.csv", folder / "events.jsonl"
    estate.set_clock(1_750_000_000)
    with readings.open("wb") as file:
        for start in range(0, rows, SLICE_ROWS):
            pl.DataFrame(estate.columns(min(SLICE_ROWS, rows - start))).write_csv(file, include_header=not start)

    began_s, peak_mb = time.monotonic(), 0.0
    with events.open("w") as output:
        command = [sys.executable, "-m", "emberwatch", "replay", readings, "--json"]
        process = psutil.Popen(command, stdout=output, env=os.environ | {"NUMBA_CACHE_DIR": str(folder / "kernels")})
    while process.status() != psutil.STATUS_ZOMBIE:  # its clocks can be read until it is waited for
        peak_mb = max(peak_mb, process.memory_info().rss / 1e6)
        time.sleep(0.01)
    used_s, wall_s = cpu_s(process), time.monotonic() - began_s
    if status := process.wait():
        raise BenchmarkError(f"replay has ended with status {status}")
    said = map(json.loads, events.read_text().splitlines())
    check_fires("replay", estate, [event["node"] for event in said if event.get("level") == "alarm"])
    return readings.stat().st_size / 1e6, used_s, wall_s, peak_mb
