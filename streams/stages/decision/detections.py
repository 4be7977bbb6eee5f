"""What a node shows, in the terms of an incident event."""

import math
from typing import Any

import numpy as np

from models.adaptation.lessons import SOURCE
from models.evidence.dempster import THETA
from models.material.model import MaterialModel
from models.sensors.floor import LIMIT_NAMES
from schemas.channels import CHANNELS
from schemas.events import Fire, Masses
from schemas.frames import ALARM, FLAMING_FIRE, SMOLDERING_FIRE, UNKNOWN, Beliefs, Observed
from schemas.packing import Array
from streams.stages import wording
from streams.stages.decision.episodes import fresh_values
from streams.stages.decision.incidents import Detection

FIRES: dict[int, Fire] = {UNKNOWN: "unknown", FLAMING_FIRE: "flaming", SMOLDERING_FIRE: "smoldering"}


def measured(episode: np.void) -> str:
    above_normal_s = float(episode["steady_s"] - episode["normal_s"])
    return wording.measured(fresh_values(episode).tolist(), episode["baselines"].tolist(), above_normal_s)


def detection(
    observed: Observed, beliefs: Beliefs, row: int, episode: np.void, version: str, material: MaterialModel | None
) -> Detection:
    values = zip(CHANNELS, fresh_values(episode).tolist(), strict=True)
    readings = {channel: float(f"{value:.6g}") for channel, value in values if not math.isnan(value)}
    limit = LIMIT_NAMES.get(observed.floor[row], "")
    details: dict[str, Any] = {
        "floor": bool(limit),
        "late": bool(observed.late[row]),
        "masses": _masses(beliefs.fused[row]),
        "evidence": {
            source: _masses(masses[row])
            for source, masses in beliefs.evidence.items()
            if source != SOURCE or masses[row, THETA] < 1
        },
        "readings": readings,
        "model": version,
    }
    if material:
        details["material"], details["material_confidence"] = material.name_material(readings)
    return Detection(
        room=observed.rooms[observed.node[row]],
        node=observed.nodes[observed.node[row]],
        level="alarm" if episode["level"] >= ALARM else "warning",
        fire=FIRES[int(episode["fire"])],
        time_s=float(observed.time_s[row]),
        arrival_s=float(observed.arrival_s[row]),
        backlog=bool(observed.backlog[row]),
        measured="; ".join(filter(None, [measured(episode), limit])),
        details=details,
    )


def _masses(masses: Array) -> Masses:
    return Masses(*(round(mass, 3) for mass in masses.tolist()))
