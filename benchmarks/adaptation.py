"""What adaptation gains and what it costs, against `[detection] adapt = false`.

Run: python -m benchmarks.adaptation RECORDINGS [SEED]

RECORDINGS is a folder as for `emberwatch evaluate detector`, with the home fires. Rooms and nuisances are simulated.
"""

import sys
import time
from itertools import chain, product
from pathlib import Path
from statistics import geometric_mean

import numpy as np

from emberwatch.reports.output import aligned
from models.detector.extraction import Extracted
from models.detector.recordings import Series, read_recordings
from models.simulation.nuisances import NUISANCES
from models.simulation.scenes import Dice, Scene, growth
from models.simulation.sensors import Sensor
from schemas.channels import CO, HUMIDITY, SMOKE, TEMPERATURE
from schemas.config.settings import Config
from schemas.events import Notice
from schemas.frames import NO_SEQUENCE, Frame, Readings
from schemas.times import DAY_S
from tests.streams.stages.adaptation.mall import FUMES, SITE, Mall, Recurrence, strengthened

HEAT_ALONE = "warm air"
KINDS = ("frying", "burnt toast", "steam", "fog machine", "welding", "tobacco", "diesel exhaust", HEAT_ALONE)
SENSOR = Sensor((TEMPERATURE, SMOKE, CO, HUMIDITY))
VERDICTS, OCCURRENCES, DRAWS = 5, 20, 4


def settled(seed: int) -> Mall:
    mall = Mall(seed, SENSOR).refit("similar", rest=(23, 0.1, 0.8, 50, 10), gain=(1, 1.05, 0.95, 1, 1))
    mall.live(["taught", "similar"], 4 * DAY_S)
    return mall


def taught(scene: Scene, gain: float, seed: int) -> Mall:
    return settled(seed).teach("taught", scene, gain, VERDICTS)


def alarm_s(mall: Mall, fire, adapt: bool) -> tuple[float, float]:
    """Seconds from ignition to the alarm, and to the conventional rule's."""
    mall = mall.fork(adapt)
    nodes, ignition_s = mall.laid_over("taught", fire)
    mall.hear([("taught", node) for node in nodes])
    extracted = Extracted.of(nodes)
    return mall.first_s("alarm") - ignition_s, extracted.first_s(extracted.floor != 0).min() - ignition_s


def delays(mall: Mall, fires: list) -> list[float]:
    return [alarm_s(mall, fire, True)[0] / alarm_s(mall, fire, False)[0] for fire in fires]


def nuisances(fires: list, seed: int) -> None:
    print(f"\nIncidents in {OCCURRENCES} occurrences after at most {VERDICTS} verdicts, then {len(fires)} home fires")
    cases = {}  # by kind and level: verdicts given, incidents, and each fire's delay
    for number, kind in enumerate(KINDS):
        for draw, level in product(range(DRAWS), ("warning", "alarm")):
            scene = NUISANCES[kind](Dice((seed, number, draw)))
            if gain := strengthened(scene, level, SENSOR):
                mall, sides = taught(scene, gain, DRAWS * seed + draw), product(("taught", "similar"), (False, True))
                counts = [mall.fork(adapt).count_incidents(room, scene, gain, OCCURRENCES) for room, adapt in sides]
                given = sum(isinstance(event, Notice) and event.command == "close" for event in mall.events)
                cases.setdefault((kind, level), []).append((given, counts, delays(mall, fires)))
    groups = {f"{kind}, {level}": group for (kind, level), group in cases.items()}
    for level in ("warning", "alarm"):
        airborne = (group for (kind, its_level), group in cases.items() if its_level == level and kind != HEAT_ALONE)
        groups[f"smoke or gas, {level}"] = list(chain(*airborne))
    groups["all"] = list(chain(*cases.values()))
    head = ["nuisance", "cases", "verdicts", "taught room", "similar room", "fires alarmed", "later by", "worst case"]
    print(*aligned([head, *([name, *_cells(group)] for name, group in groups.items() if group)]), sep="\n")


def _cells(cases: list) -> list[str]:
    given, counts, later = map(np.array, zip(*cases, strict=True))
    cuts = [f"{off} -> {on} ({on / off - 1:+.0%})" for off, on in counts.sum(axis=0).reshape(2, 2)]
    means = np.exp(np.log(later).mean(axis=1))
    delays = f"{geometric_mean(means) - 1:.1%}", f"{means.max() - 1:.1%} (one fire {later.max() - 1:.0%})"
    return [str(len(cases)), f"{given.mean():.1f}", *cuts, f"{np.isfinite(later).sum()} of {later.size}", *delays]


def wrong_verdicts(fires: list, seed: int) -> None:
    print("\nTwenty fires closed as nuisances, then each home fire as the next one")
    for put_out in (False, True):
        mall = settled(seed)
        for fire in (2 * fires)[:20]:
            nodes, ignition_s = mall.laid_over("taught", fire)
            if put_out:  # the worst case: it stays short of the fixed limits, so the verdict does teach
                ends_s = ignition_s + alarm_s(mall, fire, True)[0]
                nodes = [node.take(node.time_s <= ends_s) for node in nodes]
            mall.close(mall.hear([("taught", node) for node in nodes]))
            calm_s = mall.now_s + np.arange(30.0, 7200, 30)
            calm = [("taught", Series(node.node, calm_s, mall.read("taught", calm_s))) for node in nodes]
            mall.close(mall.hear(calm))
        ours, rule = np.array([alarm_s(mall, fire, True) for fire in fires]).T
        print(
            f"  {'put out at the alarm' if put_out else 'left to burn'}: {len(mall.learned('taught')['verdicts'])} "
            f"lessons; {np.isfinite(ours).sum()} of {len(fires)} alarm, {(ours > rule).sum()} after the conventional "
            f"rule; {geometric_mean(delays(mall, fires)) - 1:.1%} later than with no adaptation"
        )


def slow_changes(seed: int) -> None:
    print("\nSlow changes in a room that has been taught smoke with CO")
    mall = taught(FUMES, strengthened(FUMES, "alarm", SENSOR), seed)
    eight_hours_s, month_s = 8 * 3600, 30 * DAY_S
    smoke, co = growth(12, eight_hours_s, 1), growth(80, eight_hours_s, 1)
    slow_fires = {"smoke to 12 %/m": Scene(0, None, smoke), "and CO to 80 ppm": Scene(0, None, smoke, co)}
    for name, fire in slow_fires.items():
        forks = [mall.fork(adapt) for adapt in (False, True)]
        for fork in forks:
            fork.live(["taught"], eight_hours_s, fire.air, 10)
        off, on = ((fork.first_s("alarm") - mall.now_s) / 60 for fork in forks)
        print(f"  a fire over 8 hours, {name}: alarm after {on:.0f} min; {off:.0f} min with no adaptation")
    drift = Scene(0, growth(4, month_s, 1), growth(1.5, month_s, 1), growth(6, month_s, 1))
    fork = mall.fork()
    raised = fork.live(["taught"], month_s, drift.air, 30)
    print(f"  30 days of drift to +4 K, 1.5 %/m and 6 ppm: {len(raised)} incidents, {len(fork.drifts)} drift notices")


def ambient(recordings: list) -> None:
    notices, weeks = 0, 0.0
    for node in (node for recording in recordings if recording.kind == "ambient" for node in recording.nodes):
        mall = Mall()
        mall.hear([("room", node)])
        notices, weeks = notices + len(mall.drifts), weeks + np.diff(node.time_s).clip(max=600).sum() / (7 * DAY_S)
    print(f"  measured ambient air: {notices} drift notices in {weeks:.0f} room-weeks")


def cost(seed: int) -> None:
    print("\nCPU microseconds a reading in the stages alone, each node a room; 1 room in 100 has a taught nuisance")
    gain = strengthened(FUMES, "warning", SENSOR)
    lessons, table = taught(FUMES, gain, seed), [["load", "off", "on", "added", "state a node, bytes"]]
    loads = [(10_000, 10, 60, 5000), (100_000, 10, 20, 5000), (10_000, 10, 5, 100), (1000, 300, 2400, 5000)]
    for nodes, every_s, rounds, frame_rows in [*loads, (3, 60, 100_000, 32_768)]:
        frames = _load(lessons, Recurrence(FUMES, gain), nodes, every_s, rounds, frame_rows)
        malls, spent_s = [lessons.fork(adapt) for adapt in (False, True)], np.zeros(2)
        for number, frame in enumerate(frames):
            for side in (0, 1) if number % 2 else (1, 0):
                began_s = time.process_time()
                malls[side].pipeline.step(frame)
                spent_s[side] += time.process_time() - began_s
        off, on = 1e6 * spent_s / (nodes * rounds)
        state = sum(map(len, malls[1].pipeline.sites[SITE].stored().values())) // nodes
        name = f"{nodes} nodes, {rounds} readings each, {every_s} s apart, in frames of {frame_rows}"
        table.append([name, f"{off:.2f}", f"{on:.2f}", f"{on - off:+.2f}", str(state) if nodes > 100 else ""])
    print(*aligned(table), sep="\n")


def _load(mall: Mall, nuisance: Recurrence, nodes: int, every_s: int, rounds: int, frame_rows: int):
    senders = [(f"n{node}", "", "") for node in range(nodes)]
    for first in range(0, nodes * rounds, frame_rows):
        row = np.arange(first, min(first + frame_rows, nodes * rounds))
        since_s, (used, sender) = (row + 1) * every_s / nodes, np.unique(row % nodes, return_inverse=True)
        air = nuisance.air(since_s % DAY_S - 3 * every_s) * (row % nodes % 100 == 0)[:, None]
        time_s, no_sequence = mall.now_s + since_s, np.full(len(row), NO_SEQUENCE)
        values = mall.read("any", time_s, air)
        readings = Readings([senders[node] for node in used], sender.astype("i4"), time_s, time_s, no_sequence, values)
        yield Frame(SITE, readings, watermark_s=float(time_s[-1]))


def main() -> None:
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    recordings, seed = read_recordings(Path(sys.argv[1]), Config()), int(sys.argv[2]) if len(sys.argv) > 2 else 1
    fires = [recording for recording in recordings if recording.folder == "home-fires"]
    nuisances(fires, seed)
    wrong_verdicts(fires, seed)
    slow_changes(seed)
    ambient(recordings)
    cost(seed)


if __name__ == "__main__":
    main()
