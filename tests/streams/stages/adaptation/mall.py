"""Simulated rooms that live through days, nuisances and fires, with an operator. The benchmark uses them too."""

import copy
from dataclasses import replace

import msgspec
import numpy as np

from models.detector.extraction import Extracted
from models.detector.recordings import Series
from models.simulation.days import ordinary_air
from models.simulation.scenes import Dice, Scene, pulse
from models.simulation.sensors import Sensor
from schemas.commands import Close, Inspect
from schemas.config.settings import Config
from schemas.events import IncidentEvent, Notice
from schemas.frames import NO_SEQUENCE, Frame, Readings, Request
from schemas.times import DAY_S
from streams.pipeline import Pipeline
from tests.streams.stages.story import restarted

SITE, START_S = "default", 1_798_761_600.0
LEAD_IN_S, CLEARS_S = 600, 3000
FUMES = Scene(500, smoke_pct_m=pulse(1, 60, 300, 60), co_ppm=pulse(4, 60, 300, 60))


class Mall:
    """Time runs on from one call to the next. A room has one node, of its own name, unless a fire brings more."""

    def __init__(self, seed=0, sensor=None, detector=None, **settings):
        self.config, self.dice, self.seed = msgspec.convert(settings, Config), Dice(seed), seed
        self.pipeline, self.sensor = Pipeline(self.config, detector), sensor or Sensor()
        self.sensors, self.now_s, self.events = {}, START_S, []

    def fork(self, adapt=None, detector=None):
        """A restart from the sealed state, which leaves this mall as it is."""
        fork = copy.copy(self)
        fork.dice, fork.sensors, fork.events = copy.deepcopy(self.dice), dict(self.sensors), []
        if adapt is not None:
            detection = msgspec.structs.replace(self.config.detection, adapt=adapt)
            fork.config = msgspec.structs.replace(self.config, detection=detection)
        fork.pipeline = restarted(self.pipeline, fork.config, detector or self.pipeline.detector)
        return fork

    def refit(self, room, **changes):
        self.sensors[room] = replace(self.sensors.get(room, self.sensor), **changes)
        return self

    def read(self, room, time_s, air=0.0):
        return self.sensors.get(room, self.sensor).read(time_s, ordinary_air(time_s, Dice(self.seed)) + air, self.dice)

    def live(self, rooms, seconds, air=lambda since_s: 0.0, every_s=120):
        """Ordinary time, with `air` on top of it. Gives the incidents that were raised."""
        since_s = np.arange(every_s, seconds + 1, every_s, dtype=float)
        time_s = self.now_s + since_s
        return self.hear([(room, Series(room, time_s, self.read(room, time_s, air(since_s)))) for room in rooms])

    def happen(self, room, scene, every_s=5):
        """A scene from calm to calm."""

        def air(since_s):
            fading = np.clip((LEAD_IN_S + scene.duration_s + CLEARS_S / 2 - since_s) / (CLEARS_S / 2), 0, 1)
            return scene.air(since_s - LEAD_IN_S) * fading[:, None] ** 3

        return self.live([room], LEAD_IN_S + scene.duration_s + CLEARS_S, air, every_s)

    def laid_over(self, room, fire):
        """A recorded fire's changes on top of the room's own air, and the time of its ignition."""
        first_s, nodes = min(node.time_s[0] for node in fire.nodes), []
        for node in fire.nodes:
            calm_s = np.arange(5.0, LEAD_IN_S, 5)
            time_s = self.now_s + np.concatenate([calm_s, node.time_s - first_s + LEAD_IN_S])
            first = node.first_values
            change = np.concatenate([np.tile(0 * first, (len(calm_s), 1)), node.values - first])
            nodes.append(Series(f"{room} {node.node}", time_s, np.maximum(self.read(room, time_s) + change, 0)))
        return nodes, self.now_s + LEAD_IN_S + fire.ignition_s - first_s

    def hear(self, placed):
        events = self.step(frame_of(placed))
        return [event for event in events if isinstance(event, IncidentEvent) and event.change == "raised"]

    def step(self, frame):
        events, self.beliefs = self.pipeline.step(frame)
        self.now_s = frame.watermark_s
        self.events += events
        return events

    def ask(self, kind, **fields):
        request = Request(self.now_s + 1, kind(by="operator", **fields))
        events = self.step(Frame(SITE, requests=[request], watermark_s=request.arrival_s))
        return next(event for event in events if isinstance(event, Notice) and event.kind == "command")

    def close(self, incidents, verdict="nuisance", cause="cooking"):
        return [self.ask(Close, incident=each.incident, verdict=verdict, cause=cause) for each in incidents]

    def teach(self, room, scene, gain, verdicts=5):
        """Let a nuisance recur until it has had that many verdicts, or four times as many turns."""
        dice, given = Dice((self.seed, 1)), 0
        for _ in range(4 * verdicts):
            if given < verdicts:
                raised = self.happen(room, Recurrence(scene, gain, dice))
                given += len(self.close(raised[: verdicts - given]))
        return self

    def count_incidents(self, room, scene, gain, turns):
        dice = Dice((self.seed, 2))
        return sum(len(self.close(self.happen(room, Recurrence(scene, gain, dice)), "test")) for _ in range(turns))

    def learned(self, room):
        return self.ask(Inspect, room=room).details

    def first_s(self, level):
        """When an incident first stood at this level."""
        events = (event for event in self.events if isinstance(event, IncidentEvent) and event.level == level)
        return min((event.time.timestamp() for event in events), default=np.inf)

    @property
    def drifts(self):
        return [event for event in self.events if isinstance(event, Notice) and event.kind == "drift"]


def frame_of(placed):
    """From pairs of a room and one of its nodes' series."""
    time_s = np.concatenate([series.time_s for _, series in placed])
    order = np.argsort(time_s, kind="stable")
    sender = np.repeat(np.arange(len(placed), dtype=np.int32), [len(series.time_s) for _, series in placed])[order]
    values = np.concatenate([series.values for _, series in placed], dtype=np.float32)[order]
    senders, time_s = [(str(series.node), room, "") for room, series in placed], time_s[order]
    readings = Readings(senders, sender, time_s, time_s, np.full(len(order), NO_SEQUENCE), values)
    return Frame(SITE, readings, watermark_s=float(time_s[-1]))


class Recurrence:
    """One occurrence of a scene: each signal, and its pace, differs by up to the share `spread`.

    The gain is on its smoke and CO, or on its heat if it has neither.
    """

    def __init__(self, scene, gain=1.0, dice=None, spread=0.2):
        draw = (lambda: dice.between(1 - spread, 1 + spread)) if dice else (lambda: 1.0)
        gains = [1, gain, gain, 1] if scene.smoke_pct_m or scene.co_ppm else [gain, 1, 1, 1]
        self._scene, self._gains, self._stretch = scene, np.array([each * draw() for each in gains]), draw()
        self.duration_s = scene.duration_s * self._stretch

    def air(self, since_s):
        return self._scene.air(since_s / self._stretch) * self._gains


def strengthened(scene, level, sensor=None):
    """The least gain at which the scene raises this level six times running. None if it may then reach the floor."""
    settled = Mall(sensor=sensor, detection={"adapt": False})
    settled.live(["room"], 2 * DAY_S, every_s=300)
    for gain in 1.1 ** np.arange(36):
        mall, dice = settled.fork(), Dice(3)
        for _ in range(6):
            mall.events = []
            mall.close(mall.happen("room", Recurrence(scene, gain, dice)), "test")
            if mall.first_s(level) == np.inf and mall.first_s("alarm") == np.inf:
                break
        else:
            mall.happen("room", Recurrence(scene, 1.2 * gain))
            extracted = Extracted.of([Series("room", mall.beliefs.time_s, mall.beliefs.values)])
            return None if extracted.floor.any() else float(gain)
    return None
