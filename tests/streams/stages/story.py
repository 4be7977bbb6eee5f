"""Telling the stages a story in plain messages, and reading what they say."""

import itertools
import json
from datetime import UTC, datetime

import msgspec
import numpy as np

from schemas.config.settings import Config
from schemas.events import Fault, IncidentEvent, Notice
from schemas.frames import Frame
from schemas.messages.decoder import Decoder
from streams.pipeline import Pipeline, SitePipeline

START = 1_798_790_400.0  # 2027-01-01 08:00 UTC
CALM = {"temperature_c": 22.0, "smoke_pct_m": 0.0, "co_ppm": 0.5}
AIR = {"temperature_c": 22.0, "humidity_pct": 45.0, "pm25_ugm3": 10.0, "co_ppm": 0.0}  # calm, with a PM sensor
FIRE = {"temperature_c": 24.0, "smoke_pct_m": 18.0, "co_ppm": 60.0}


def iso(seconds):
    return datetime.fromtimestamp(START + seconds, UTC).isoformat()


def at(event):
    return event.time.timestamp() - START


def series(first_s, count, node="n", every_s=10, base=CALM, **channels):
    """Readings that arrive when they are stamped. A list gives a value for each, and its last one holds."""
    readings = []
    for k in range(count):
        values = {name: v[min(k, len(v) - 1)] if isinstance(v, list) else v for name, v in {**base, **channels}.items()}
        time_s = START + first_s + k * every_s
        readings.append({"node": node, "time": time_s, "received": time_s, **values})
    return readings


def calm_before(node="n", **fields):
    return series(-600, 60, node, **fields)


def in_order(*parts):
    return sorted(itertools.chain(*parts), key=lambda reading: reading["received"])


def stamped(readings, stamp):
    return [{**reading, "time": stamp(reading["time"])} for reading in readings]


def restarted(pipeline, config, detector=None):
    """A new pipeline that goes on from this one's sealed state."""
    resumed = Pipeline(config, detector)
    for site, stages in pipeline.sites.items():
        resumed.sites[site] = SitePipeline(site, config, resumed.detector, stages.stored())
    return resumed


class Story:
    def __init__(self, **settings):
        self.config = msgspec.convert(settings, Config)
        self.pipeline, self.decoder = Pipeline(self.config), Decoder(self.config)
        self.events, self.now_s = [], 0.0

    def hear(self, *parts, frame_rows=100_000, watermark_s=None):
        """`watermark_s` is where a partition that lags holds it."""
        readings = in_order(*parts)
        for start in range(0, len(readings), frame_rows):
            batch = readings[start : start + frame_rows]
            payloads = [json.dumps({k: v for k, v in r.items() if k != "received"}).encode() for r in batch]
            arrivals_s = np.array([reading["received"] for reading in batch])
            decoded = self.decoder.decode(self.config.broker.topic("readings"), payloads, arrivals_s, None)
            self.now_s = float(arrivals_s[-1])
            complete_s = self.now_s if watermark_s is None else START + watermark_s
            self._step(Frame("default", decoded.readings["default"][0], watermark_s=complete_s))
        return self

    def wait_until(self, seconds):
        self.now_s = START + seconds
        self._step(Frame("default", watermark_s=self.now_s))
        return self

    def command(self, name, **fields):
        self.now_s += 1
        payload = json.dumps({"command": name, "by": "operator", **fields}).encode()
        decoded = self.decoder.decode(self.config.broker.topic("commands"), [payload], np.array([self.now_s]), None)
        self._step(Frame("default", requests=[decoded.requests[0][1]], watermark_s=self.now_s))
        return [notice for notice in self.notices if notice.kind == "command"][-1]

    def restart(self, **settings):
        self.config = msgspec.convert(settings, Config) if settings else self.config
        self.pipeline = restarted(self.pipeline, self.config)
        return self

    def _step(self, frame):
        events, self.beliefs = self.pipeline.step(frame)
        self.events += events

    @property
    def incidents(self):
        return [event for event in self.events if isinstance(event, IncidentEvent)]

    @property
    def alarms(self):
        return [e for e in self.incidents if e.onset == "alarm"]

    @property
    def calls(self):
        """What asks for an acknowledgement, reminders aside."""
        return [e for e in self.incidents if e.change in ("raised", "escalated")]

    @property
    def faults(self):
        return [event for event in self.events if isinstance(event, Fault)]

    @property
    def notices(self):
        return [event for event in self.events if isinstance(event, Notice)]

    def fault_changes(self):
        return [(fault.kind, fault.change) for fault in self.faults]

    def changes_after_alarm(self):
        return [event.change for event in self.incidents[self.incidents.index(self.alarms[0]) + 1 :]]
