"""Measure the worker beside Quix Streams and a bare loop, under live traffic, at scale and in replay."""

import argparse
import asyncio
import json
import logging
import os
import signal
import sys
import time
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.speed.checks import BenchmarkError
from benchmarks.speed.estate import LEAST_ROUNDS, WARM_UP_ROUNDS
from benchmarks.speed.parts import SITES, Bench
from benchmarks.speed.replay import replay
from benchmarks.speed.trial import Venue
from models.detector.model import load_detector
from schemas.errors import InputError
from streams.app.garbage import collect_rarely
from tests.kafka.cluster import Cluster

PARTS = ("peers", "forms", "live", "scale", "workers", "replay")


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)}; all where not given")
    parser.add_argument("--nodes", type=int, default=10_000, help="the part `scale` has ten times as many")
    parser.add_argument("--rounds", type=int, default=100, help="readings from each node in a backlog")
    parser.add_argument("--live-s", type=float, default=15, help="the length of each live load")
    parser.add_argument("--soak-s", type=float, default=32, help="live traffic in the part `scale`")
    parser.add_argument("--replay-rows", type=int, default=5_000_000)
    parser.add_argument("--broker", help="use this broker, without TLS, and start none")
    options = parser.parse_args()
    options.parts = options.parts or PARTS
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"there is no part {unknown.pop()}")
    if options.nodes < SITES or options.rounds < LEAST_ROUNDS or min(options.live_s, options.soak_s) < 4:
        parser.error(f"it takes at least {SITES} nodes, {LEAST_ROUNDS} rounds and 4 seconds")
    least = 5 * (WARM_UP_ROUNDS + LEAST_ROUNDS) * options.nodes
    if "replay" in options.parts and options.replay_rows < least:
        parser.error(f"the fires need at least {least} rows to replay")
    return options


def venues(stack: ExitStack, folder: Path, broker: str | None) -> tuple[Venue, Venue | None]:
    """Without TLS, and with it."""
    if broker:
        return Venue(folder, {"servers": broker}), None
    cluster = stack.enter_context(Cluster(folder / "kafka", secure=True, fast=True))
    pid, certificate = cluster.processes[0].pid, str(cluster.certificate)
    tls = {"ca_file": certificate, "cert_file": certificate, "key_file": str(cluster.key)}
    plain, secure = {"servers": cluster.servers}, {"servers": cluster.listening("SSL"), **tls}
    return Venue(folder, plain, pid), Venue(folder, secure, pid)


def main() -> None:
    options, figures, began_s = parse(), {}, time.monotonic()
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # for the peers too; the worker sets it itself
    logging.getLogger("aiokafka").setLevel(logging.CRITICAL)  # it retries while a new topic finds its leader
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    collect_rarely()  # a pause here would count as the worker's delay
    print(f"Model {load_detector().version}, {os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}", flush=True)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory(prefix="emberwatch-bench-")))
        if on_kafka := [part for part in options.parts if part != "replay"]:
            sizes = options.nodes, options.rounds, options.live_s, options.soak_s
            bench = Bench(*venues(stack, folder, options.broker), *sizes)
            asyncio.run(bench.warm_broker())
            for part in on_kafka:
                figures |= asyncio.run(getattr(bench, part)())
        if "replay" in options.parts:
            figures |= replay(folder, options.nodes, SITES, options.replay_rows)
    print(f"\nDone in {time.monotonic() - began_s:.0f} s\n{json.dumps(figures)}")


if __name__ == "__main__":
    try:
        main()
    except (BenchmarkError, InputError) as error:
        sys.exit(f"The benchmark stops: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
