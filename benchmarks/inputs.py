"""CPU time to turn messages and files into readings, beside the standard library merely parsing the same bytes.

Run: python -m benchmarks.inputs [ROWS]
"""

import csv
import gzip
import json
import resource
import sys
import time
from collections import deque
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec
import numpy as np
import polars as pl

from benchmarks.speed.forms import PRESETS
from schemas.config.inputs import Mapping
from schemas.config.settings import Config
from schemas.files.readings import read_frames
from schemas.messages.decoder import Decoder
from streams.app.garbage import collect_rarely

SLICE_ROWS = 100_000


def table(rows: np.ndarray, nodes: int) -> pl.DataFrame:
    noise = np.random.default_rng(0).random(len(rows))
    columns = {"temperature_c": 22 + noise, "smoke_pct_m": noise / 10, "co_ppm": noise}
    return pl.DataFrame({"node": rows % nodes, "time": 1_800_000_000 + rows // nodes * 10} | columns).with_columns(
        pl.col(*columns).round(2),
        node="n" + pl.col("node").cast(pl.String),
        time=pl.from_epoch("time").dt.strftime("%FT%TZ"),
    )


def cpu_s(work: Callable[[], object], repeats: int) -> float:
    times = []
    for _ in range(repeats):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def report(name: str, count: int, ours_s: float, parsing_s: float) -> None:
    print(f"{name:44} {ours_s / count * 1e6:5.1f} µs a reading, {ours_s / parsing_s:4.2f} times bare parsing")


def time_messages(name: str, topic: str, messages: list[object], count: int) -> None:
    mappings = tuple(Mapping(topic=form.preset, preset=form.preset) for form in PRESETS.values())
    decoder = Decoder(Config(mappings=mappings))
    payloads, arrival_s = list(map(msgspec.json.encode, messages)), np.zeros(len(messages))
    ours_s = cpu_s(lambda: decoder.decode(topic, payloads, arrival_s), 20)
    report(name, count, ours_s, cpu_s(lambda: list(map(json.loads, payloads)), 20))


def time_file(path: Path, rows: np.ndarray, nodes: int) -> None:
    opener, is_json = gzip.open if path.suffix == ".gz" else open, ".jsonl" in path.suffixes
    with gzip.open(path, "wb", compresslevel=1) if path.suffix == ".gz" else path.open("wb") as file:
        for start in range(0, len(rows), SLICE_ROWS):
            part = table(rows[start : start + SLICE_ROWS], nodes)
            file.write((part.write_ndjson() if is_json else part.write_csv(include_header=not start)).encode())

    def parse() -> None:
        with opener(path, "rt") as text:
            parsed: Iterator[object] = map(json.loads, text) if is_json else csv.DictReader(text)
            deque(parsed, maxlen=0)

    report(path.name, len(rows), cpu_s(lambda: deque(read_frames([path], Config()), maxlen=0), 1), cpu_s(parse, 1))
    path.unlink()


def main(count: int) -> None:
    collect_rarely()  # as the worker does
    readings = [
        reading | {"site": f"mall-{n % 20}", "room": f"room-{n // 3}", "gateway": "gw1"}
        for n, reading in enumerate(table(np.arange(5000), 5000).to_dicts())
    ]
    topic = Config().broker.topic("readings")
    time_messages("5,000 messages of one reading, 20 sites", topic, list(readings), 5000)
    time_messages("50 lists of 100", topic, [readings[n : n + 100] for n in range(0, 5000, 100)], 5000)
    time_messages("a batch of one message", topic, [readings[0]], 1)
    renamed = {"temperature_c": "temperature", "co_ppm": "co"}
    alike = [{renamed.get(key, key): value for key, value in each.items()} for each in readings]
    time_messages("the same 5,000 under usual names", topic, list(alike), 5000)
    usual = [
        {"node": each["node"], "time": each["time"], "temperature": each["temperature_c"], "smoke": False, "rssi": -80}
        for each in readings
    ]
    time_messages("5,000 with usual names and a bit", topic, list(usual), 5000)
    for name, form in PRESETS.items():
        time_messages(f"5,000 {name}", str(form.preset), list(map(form.wrap, readings)), 5000)
    in_order = np.arange(count, dtype=np.int32)
    shuffled = np.random.default_rng(0).permutation(in_order)
    with TemporaryDirectory() as folder:
        time_file(Path(folder, "3-nodes.csv"), in_order, 3)
        time_file(Path(folder, "10000-nodes.csv"), in_order, 10_000)
        time_file(Path(folder, "10000-nodes-shuffled.csv.gz"), shuffled, 10_000)
        time_file(Path(folder, "10000-nodes.jsonl"), in_order, 10_000)
    print(f"{count:,} rows a file; peak memory {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024} MB")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1_000_000)
