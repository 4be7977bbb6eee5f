"""The detector for one message at a time, as lean as we can make it, with its state as bytes in a key-value store.

A calm reading costs one read, one write and three calls on arrays that are made once. Silent nodes, faults, doubts,
device flags, commands, all that rooms learn, rules across rooms, daily grades and the beliefs topic are left out.
"""

import struct
from collections.abc import Callable
from datetime import datetime
from math import nan
from operator import attrgetter
from typing import Protocol

import msgspec
import numpy as np
from numba import njit

from benchmarks.speed.peers.scoring import compiled_belief
from models.detector import features, levels
from models.detector.features import _MEANS, _extract
from models.detector.model import load_detector
from models.sensors import clocks, confirmation, floor, health
from models.sensors.clocks import _place
from models.sensors.confirmation import _confirm
from models.sensors.health import _screen
from schemas.channels import CHANNELS
from schemas.config.settings import Config
from schemas.events import IncidentEvent, Masses
from schemas.frames import ALARM, CALM, UNKNOWN
from schemas.messages.reading import Reading
from schemas.packing import Array, pack, unpack
from streams.stages.decision import detections, episodes, figures
from streams.stages.decision.changes import Detection
from streams.stages.decision.incidents import Incidents
from streams.stages.decision.ledger import Ledger, new_ledger
from streams.stages.roster import Roster

_RECORDS = [module.new_nodes(1) for module in (clocks, health, features, floor, confirmation, episodes, levels)]
_CLOCK, _HEALTH, _FEATURES, _FLOOR, _CONFIRMATION, _EPISODE, _LEVEL = (record.dtype for record in _RECORDS)
_ENDS = tuple(np.cumsum([record.nbytes for record in _RECORDS]).tolist())
_NEW_NODE = b"".join(record.tobytes() for record in _RECORDS)

_MESSAGE = struct.Struct(f"ddq{len(CHANNELS)}f")  # stamp, arrival, sequence, values
_channels_of = attrgetter(*CHANNELS)
_decode = msgspec.json.Decoder(Reading).decode
_CHANNELS, _PM_SHARE, _FAINT = len(CHANNELS), features.PM_SHARE, 0.2  # no profile warns below this belief or share
_FIRST, _STANDARD = np.zeros(1, np.int32), np.array([levels.PROFILES.index("standard")], np.int8)
_NO_LIMIT = np.zeros(1, np.int8)
_CALM, _UNKNOWN = np.array([CALM], np.int8), np.array([UNKNOWN], np.int8)


class Store(Protocol):
    """One room's state."""

    def get_bytes(self, key: bytes, default: bytes) -> bytes: ...
    def set_bytes(self, key: bytes, value: bytes) -> None: ...


class Room(msgspec.Struct):
    level: Array
    ledger: Ledger
    nodes: list[str]


_ROOM_KEY, _NEW_ROOM = b"\0room", pack(Room(levels.new_rooms(1), new_ledger(), []))


class Rows:
    def __init__(self, config: Config, compiled: bool) -> None:
        self._config, self._detector = config, load_detector(config.detection.model)
        self._thresholds = levels.thresholds(config.detection)
        self._node, self._message = np.empty(len(_NEW_NODE), np.uint8), np.empty(_MESSAGE.size, np.uint8)
        self._node_bytes, self._message_bytes = self._node.data, self._message.data
        self._times, self._calm_after_s = np.empty(2), float(config.incidents.calm_after_s)  # its own, and steady
        self._values, self._baselines = np.empty((1, _CHANNELS), np.float32), np.empty((1, 4), np.float32)
        self._features = np.empty((1, len(features.FEATURE_NAMES)), np.float32)
        self._row = self._times, self._values, self._baselines, self._features
        self._belief: Callable[[Array], float] = self._numpy_belief
        if compiled:
            self._belief = compiled_belief(self._detector, config.detection.evidence)

    def step(self, payload: bytes, arrival_s: float, store: Store) -> list[IncidentEvent]:
        try:
            reading = _decode(payload)
            stamp_s = reading.time.timestamp() if type(reading.time) is datetime else reading.time or nan
            _MESSAGE.pack_into(self._message_bytes, 0, stamp_s, arrival_s, reading.sequence, *_channels_of(reading))
        except (msgspec.DecodeError, struct.error):
            return []
        key, events = reading.node.encode(), []
        self._node_bytes[:] = store.get_bytes(key, _NEW_NODE)
        limit = _sense(self._node, self._message, *self._row)
        if limit < 0:
            return []
        belief = self._belief(self._features)
        if limit or belief >= _FAINT or not _stay_calm(self._node, *self._row):
            events = self._judge(reading, arrival_s, limit, store)
        store.set_bytes(key, self._node_bytes.tobytes())
        return events

    def _numpy_belief(self, row: Array) -> float:
        flaming, smoldering, no_fire, _ = self._detector.believe(row, self._config.detection.evidence)[0].tolist()
        return float((flaming + smoldering) / (flaming + smoldering + no_fire))

    def _judge(self, reading: Reading, arrival_s: float, limit: int, store: Store) -> list[IncidentEvent]:
        """The rare reading that is not plainly calm."""
        room = unpack(store.get_bytes(_ROOM_KEY, _NEW_ROOM), Room)
        room.nodes = list(dict.fromkeys([*room.nodes, reading.node]))
        episode = self._node[_ENDS[4] : _ENDS[5]].view(_EPISODE)
        own = self._node[_ENDS[5] :].view(_LEVEL)
        fused = self._detector.believe(self._features, self._config.detection.evidence)
        time_s, steady_s = self._times[:1], self._times[1:]

        nodes, place = own.repeat(len(room.nodes)), np.array([room.nodes.index(reading.node)], np.int32)
        level, fire, _ = levels.judge(
            self._thresholds,
            nodes,
            room.level,
            place,
            _FIRST,
            _STANDARD,
            steady_s,
            time_s,
            fused,
            self._features,
            levels.new_context(1),
        )
        own[:], level[:] = nodes[place], ALARM if limit else level
        columns = _FIRST, time_s, steady_s, self._values, self._baselines, _NO_LIMIT, level, fire
        _, change = episodes.follow(episode, *columns, 0, 1, self._calm_after_s)

        followed = Roster({}, {"episode": episode}, [reading.node])
        incidents, events = Incidents(reading.site, self._config, room.ledger, followed), []
        if change == episodes.CALMED:
            events = incidents.calm(reading.node, float(time_s[0]), arrival_s)
        elif change in (episodes.ROSE, episodes.CHANGED_KIND):
            seen = Detection(
                room=reading.room or reading.node,
                node=reading.node,
                level="alarm" if episode["level"][0] == ALARM else "warning",
                fire=detections.FIRES[int(episode["fire"][0])],
                time_s=float(time_s[0]),
                arrival_s=arrival_s,
                backlog=False,
                measured=figures.measured(episode[0]),
                details={"masses": Masses(*fused[0].tolist()), "model": self._detector.version},
                limit=episodes.limit_bit(limit),
            )
            events = incidents.burn(seen)
        store.set_bytes(_ROOM_KEY, pack(room))
        return events


@njit()
def _sense(node: Array, message: Array, times: Array, values: Array, baselines: Array, row: Array) -> int:
    """The features stage's kernels in one call. Gives the floor's limit, or -1 for a copy or an old reading."""
    first, flags, steady_s = np.zeros(1, np.int32), np.zeros(4, np.int8), times[1:]
    stamps_s, sequence = message[:16].view(np.float64), message[16:24].view(np.int64)
    sent = message[24:].view(np.float32).reshape(1, _CHANNELS)
    clock, bits, trouble = node[: _ENDS[0]].view(_CLOCK), sent.view(np.int32), flags[1:2].view(np.uint8)
    timed = flags[:1], times[:1], steady_s, trouble, flags[2:3].view(np.bool_), flags[3:].view(np.bool_)
    _place(clock, first, stamps_s[:1], stamps_s[1:], sequence, sent, bits, *timed)
    if flags[0] >= clocks.BACKLOG:
        return -1
    marks, changes = np.zeros(2, np.uint32), np.empty((_CHANNELS + 1, 3), np.int32)
    suspicions, shows = marks[:1], marks[1:]
    _screen(node[_ENDS[0] : _ENDS[1]].view(_HEALTH), first, steady_s, sent, values, suspicions, changes)
    row[:] = 0
    _extract(node[_ENDS[1] : _ENDS[2]].view(_FEATURES), first, steady_s, values, row, baselines, np.empty(_MEANS))
    limits, waiting = node[_ENDS[2] : _ENDS[3]].view(_FLOOR), node[_ENDS[3] : _ENDS[4]].view(_CONFIRMATION)
    limit, steps_s = flags[:1], np.zeros((1, 2), np.float32)
    _confirm(waiting, limits, first, steady_s, sent, values, baselines, suspicions, limit, shows, steps_s)
    return int(limit[0])


@njit()
def _stay_calm(node: Array, times: Array, values: Array, baselines: Array, row: Array) -> bool:
    """Note a reading of faint belief, unless its node needs judging in full."""
    episode = node[_ENDS[4] : _ENDS[5]].view(_EPISODE)
    if episode[0]["level"] != CALM or row[0, _PM_SHARE] >= _FAINT or row[0, features.VOC_RISE :].any():
        return False
    episodes.follow(episode, _FIRST, times[:1], times[1:], values, baselines, _NO_LIMIT, _CALM, _UNKNOWN, 0, 1, np.inf)
    return True
