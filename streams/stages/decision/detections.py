"""What a node shows, in the terms of an incident event."""

from typing import Any

import numpy as np

from models.adaptation.lessons import SOURCE
from models.evidence.dempster import THETA
from models.material.model import MaterialModel
from models.sensors.floor import LIMIT_NAMES
from schemas.events import Fire, Masses
from schemas.frames import ALARM, FLAMING_FIRE, SMOLDERING_FIRE, UNKNOWN, Beliefs, Observed
from schemas.packing import Array
from streams.stages.decision import figures
from streams.stages.decision.episodes import limit_bit
from streams.stages.decision.incidents import Detection

FIRES: dict[int, Fire] = {UNKNOWN: "unknown", FLAMING_FIRE: "flaming", SMOLDERING_FIRE: "smoldering"}


def detection(
    observed: Observed, beliefs: Beliefs, row: int, episode: np.void, version: str, material: MaterialModel | None
) -> Detection:
    node, readings = observed.nodes[observed.node[row]], figures.readings(episode)
    limit = LIMIT_NAMES.get(observed.floor[row], "")
    details: dict[str, Any] = {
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
        node=node,
        level="alarm" if episode["level"] >= ALARM else "warning",
        fire=FIRES[int(episode["fire"])],
        time_s=float(observed.time_s[row]),
        arrival_s=float(observed.arrival_s[row]),
        backlog=bool(observed.backlog[row]),
        measured="; ".join(filter(None, [figures.measured(episode), limit])),
        details=details,
        peaks=figures.peaks(node, episode),
        limit=limit_bit(int(observed.floor[row])),
    )


def _masses(masses: Array) -> Masses:
    return Masses(*(round(mass, 3) for mass in masses.tolist()))
