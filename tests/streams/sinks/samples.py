"""Events and frames as a worker would publish them."""

from datetime import UTC, datetime, timedelta

import numpy as np

from schemas.channels import CHANNELS
from schemas.events import Fault, IncidentEvent, Masses, event_id
from schemas.frames import Beliefs
from schemas.risk import RiskGrade

START = (datetime.now(UTC) - timedelta(hours=1)).replace(microsecond=250_000)  # servers drop points that are too old
SECRET = "whsec_" + "dGhpcy1rZXktaXMtb25seS1mb3ItdGhlLXRlc3RzISE="


def incident(name="a", change="raised", second=0, **changes):
    fields = {
        "id": event_id(name, change, second),
        "incident": name,
        "change": change,
        "level": "alarm",
        "fire": "smoldering",
        "site": "north",
        "room": f"room-{name}",
        "node": f"node-{name}",
        "time": START + timedelta(seconds=second),
        "reason": "CO up 14 ppm",
        "nodes": [f"node-{name}"],
        "raised": START,
        "masses": Masses(0.0, 1.0, 0.0, 0.0),
        "readings": {"co_ppm": 21.0},
    }
    return IncidentEvent(**fields | changes)


def fault(name="f", change="raised", second=0, **changes):
    fields = {
        "id": event_id(name, change, second),
        "fault": name,
        "change": change,
        "kind": "silent-node",
        "site": "north",
        "node": f"node-{name}",
        "time": START + timedelta(seconds=second),
        "reason": "nothing for 200 s",
    }
    return Fault(**fields | changes)


def grade(revision=1, value=3):
    return RiskGrade(
        id=event_id(revision),
        site="north",
        date=START.date(),
        time=START,
        grade=value,
        score=None if value is None else 0.5,
        final=False,
        revision=revision,
        reason="dry and hot",
    )


def beliefs(rows, nodes=("n1",), site="north", room="hall", first_s=0, sources=("ga-bpnn", "pso-lssvm"), seed=0):
    """The nodes take turns, one row a second, with temperature, smoke and CO."""
    random = np.random.default_rng(seed)
    values = np.full((rows, len(CHANNELS)), np.nan, np.float32)
    values[:, :3] = random.uniform(0, 40, (rows, 3)).round(2)
    fused, *evidence = random.dirichlet(np.ones(4), (1 + len(sources), rows)).astype(np.float32)
    return Beliefs(
        site=site,
        nodes=list(nodes),
        rooms=[room] * len(nodes),
        node=np.arange(rows, dtype=np.int32) % len(nodes),
        time_s=START.timestamp() + first_s + np.arange(rows),
        values=values,
        evidence=dict(zip(sources, evidence, strict=True)),
        fused=fused,
        level=np.zeros(rows, np.int8),
        watermark_s=0.0,
    )
