"""A simulated mall of any size: the files that its staff would have, and a month of its events."""

import asyncio
import json
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import msgspec
import numpy as np
import polars as pl
from PIL import Image

from benchmarks.inputs import table
from benchmarks.speed.table import Table
from schemas.config.broker import Broker
from schemas.config.settings import Config
from schemas.events import TOPIC_OF, Event, Measurement, instant
from schemas.times import DAY_S
from streams.kafka.clients import safe_producer
from streams.kafka.topics import ensure_topics
from tests.emberwatch.console.samples import START, fault, incident, notice

SITE, DAYS = "north", 30
NODES, EVENTS = 2000, 20_000  # of the usual mall, and on its alarms topic
NODES_A_ROOM, STOREYS, ROOMS_A_ROW = 4, 5, 20

Figures = dict[str, float]


def compare(title: str, measure: Callable[[int], Figures]) -> None:
    """Print what is measured at the usual size, and at ten times that."""
    usual, large, lines = measure(1), measure(10), Table(title, "Usual", "Tenfold", "Ratio")
    for name in usual:
        lines.row(name, f"{usual[name]:.2f}", f"{large[name]:.2f}", f"{large[name] / max(usual[name], 0.01):.1f}")


def write_settings(folder: Path, nodes: int) -> Path:
    """With the installer's spreadsheet, and each storey's outlines."""
    folder.mkdir(exist_ok=True)
    rows, outlines = ["Device ID,Room,Floor,Zone,Gateway,Ceiling (m),Description"], [[] for _ in range(STOREYS)]
    for room in range(nodes // NODES_A_ROOM):
        place, storey = divmod(room, STOREYS)
        for node in range(room * NODES_A_ROOM, (room + 1) * NODES_A_ROOM):
            rows.append(f"n{node},room {room},L{storey},zone {room // 50},gw{room // 25},3.2,Head {node}")
        y, x = divmod(place, ROOMS_A_ROW)
        ring = [[10 * (x + dx), 10 * (y + dy)] for dx, dy in ((0, 0), (1, 0), (1, 1), (0, 1), (0, 0))]
        shape = {"type": "Polygon", "coordinates": [ring]}
        outlines[storey].append({"type": "Feature", "properties": {"room": f"room {room}"}, "geometry": shape})
    (folder / "devices.csv").write_text("\n".join(rows))
    settings = [f"[sites.{SITE}]", "devices = 'devices.csv'"]
    for storey, features in enumerate(outlines):
        (folder / f"L{storey}.geojson").write_text(json.dumps({"type": "FeatureCollection", "features": features}))
        settings.append(f"storeys.L{storey}.outlines = 'L{storey}.geojson'")
    (path := folder / "site.toml").write_text("\n".join(settings))
    return path


def write_readings(path: Path, nodes: int, rows: int) -> Path:
    table(np.arange(rows), nodes).with_columns(site=pl.lit(SITE)).write_csv(path)
    return path


def write_days(path: Path, days: int) -> Path:
    dates, random = np.datetime64("2020-01-01") + np.arange(days), np.random.default_rng(0)
    names = "temperature_max_c", "temperature_mean_c", "humidity_mean_pct", "humidity_min_pct", "dry_days"
    pl.DataFrame({"date": dates} | {name: random.integers(10, 35, days) for name in names}).write_csv(path)
    return path


def write_gases(path: Path, columns: tuple[str, ...], rows: int) -> Path:
    random = np.random.default_rng(0)
    pl.DataFrame({name: random.lognormal(3, 1, rows).round(2) for name in columns}).write_csv(path)
    return path


def write_wall(path: Path, pixels: int) -> Path:
    """A grainy photograph that darkens toward the ceiling."""
    height = int((pixels * 0.8) ** 0.5)
    grain = np.random.default_rng(0).integers(20, size=(height, pixels // height), dtype=np.uint8)
    Image.fromarray(grain + np.linspace(30, 220, height, dtype=np.uint8)[:, None]).convert("RGB").save(path)
    return path


def past_events(nodes: int, alarms: int) -> Iterator[Event]:
    """Four events to an incident. Beside each are the answers to its two commands, and a fault that soon clears."""
    count, now_s = alarms // 4, time.time() - START
    for number in range(count):
        node, raised_s = number * 37 % nodes, now_s - 3600 - (count - number) / count * (DAYS - 1) * DAY_S
        room, name, when = f"room {node // NODES_A_ROOM}", f"n{node}", instant(START + raised_s)
        readings = {"temperature_c": 24.5, "smoke_pct_m": 9.0, "co_ppm": 12.0}
        peaks = {channel: Measurement(value, when, name) for channel, value in readings.items()}
        state = {"node": name, "nodes": [name], "readings": readings, "readings_time": when, "peaks": peaks}
        state |= {"origin_room": room, "origin_incident": incident(room, raised_s=raised_s).incident}
        yield incident(room, "raised", raised_s, raised_s, onset="alarm", **state)
        yield incident(room, "updated", raised_s + 10, raised_s, **state)
        yield incident(room, "acknowledged", raised_s + 20, raised_s, by="Ada", **state)
        yield incident(room, "closed", raised_s + 30, raised_s, by="Ada", verdict="nuisance", cause="steam", **state)
        for command, after_s in ("acknowledge", 20), ("close", 30):
            yield notice(command, raised_s + after_s, room=room, details={"incident": state["origin_incident"]})
        for change, after_s in ("raised", 100), ("cleared", 400):
            silence = fault("silent-node", [room], change, raised_s + after_s, node=name, nodes=[name])
            yield msgspec.structs.replace(silence, id=f"{number}-{change}", fault=f"fault-{number}")


async def send_past(broker: Broker, nodes: int, alarms: int) -> None:
    """One event to a batch, as a worker writes them, would take minutes to send: these go a dozen or more to one."""
    await ensure_topics(Config(broker=broker))
    async with safe_producer(broker) as producer:
        for number, event in enumerate(past_events(nodes, alarms)):
            await producer.send(broker.topic(TOPIC_OF[type(event)]), msgspec.json.encode(event))
            if not number % 1000:
                await asyncio.sleep(0)
