"""Events and beliefs as a worker would publish them, and a clock that a test can move."""

import numpy as np

from emberwatch.console.board import Board
from emberwatch.demo.records import MemoryRecords
from schemas.channels import CHANNELS, CO, SMOKE, TEMPERATURE
from schemas.config.settings import Config
from schemas.events import Fault, IncidentEvent, Masses, Notice, event_id, instant
from schemas.frames import Beliefs
from streams.monitoring.liveness import Liveness

START = 1_798_761_600.0 + 8 * 3600  # 2027-01-01 08:00 UTC


class Clock:
    def __init__(self):
        self.now_s = START

    def __call__(self):
        return self.now_s


def live_board(rooms=("shop", "stock"), config=None, **options):
    """A board that is watching these rooms of the site "north", each with one node."""
    clock = Clock()
    board = Board(config or Config(), Liveness(clock, clock), **options)
    board.liveness.loaded = True
    board.liveness.broker_answered([0])
    board.take_beliefs([beliefs(rooms)])
    return board, clock


def beliefs(rooms, times_s=(0,), smoke=0.1, site="north", nodes=None):
    """Every room's node reports at each time. `smoke` may be given for each time."""
    count, times_s = len(rooms), START + np.asarray(times_s, float)
    values = np.full((count * len(times_s), len(CHANNELS)), np.nan, np.float32)
    values[:, SMOKE] = np.broadcast_to(smoke, times_s.shape).repeat(count)
    values[:, TEMPERATURE], values[:, CO] = 21.5, 1
    fire = (values[:, SMOKE] / 10).clip(0, 0.9)
    masses = np.column_stack([0 * fire, fire, 0.9 - fire, 0 * fire + 0.1]).astype(np.float32)
    return Beliefs(
        site=site,
        nodes=list(nodes or (f"{room}-node" for room in rooms)),
        rooms=list(rooms),
        node=np.tile(np.arange(count, dtype=np.int32), len(times_s)),
        time_s=times_s.repeat(count),
        values=values,
        evidence={"ga-bpnn": masses, "pso-lssvm": masses},
        fused=masses,
        level=np.zeros(len(values), np.int8),
        watermark_s=float(times_s.max()),
    )


def incident(room="stock", change="raised", at_s=0, raised_s=0, **fields):
    masses = Masses(0.05, 0.9, 0.03, 0.02)
    usual = {"level": "alarm", "fire": "smoldering", "site": "north", "reason": f"Smoke in {room}"}
    usual |= {"node": f"{room}-node", "nodes": [f"{room}-node"], "acknowledged": change == "acknowledged"}
    usual |= {"masses": masses, "evidence": {"ga-bpnn": masses}, "readings": {"smoke_pct_m": 9.0}}
    return IncidentEvent(
        id=event_id(room, change, at_s),
        incident=event_id(room, raised_s),
        change=change,
        room=room,
        time=instant(START + at_s),
        raised=instant(START + raised_s),
        **usual | fields,
    )


def fault(kind, rooms=(), change="raised", at_s=0, **fields):
    name = event_id(kind, rooms)
    usual = {"site": "north", "reason": "Nothing has come", "nodes": [f"{room}-node" for room in rooms]}
    time = instant(START + at_s)
    return Fault(id=name + change, fault=name, change=change, kind=kind, time=time, rooms=list(rooms), **usual | fields)


def spread(*rooms, apart_s=80, **fields):
    """The incidents of one fire, which begins in the first room."""
    origin = {"origin_room": rooms[0], "origin_incident": incident(rooms[0]).incident}
    return [incident(room, at_s=k * apart_s, raised_s=k * apart_s, **origin, **fields) for k, room in enumerate(rooms)]


def notice(command, at_s=0, **fields):
    usual = {"kind": "command", "site": "north", "reason": "Done", "applied": True, "by": "Ada"} | fields
    return Notice(id=event_id(command, at_s, fields), time=instant(START + at_s), command=command, **usual)


def feed(board, *events):
    for event in events:
        board.take_event(event, event.time.timestamp())


class RecordingFeed:
    """Keeps the commands, for the test to answer."""

    def __init__(self):
        self.commands, self.reachable = [], True

    async def send(self, command):
        if not self.reachable:
            raise ConnectionError("Not sent: the broker is unreachable.")
        self.commands.append(command)

    def records(self):
        return MemoryRecords()

    def recall(self, incident):
        return False
