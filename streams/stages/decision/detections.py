"""What a node shows, in the terms of an incident event."""

from typing import Any

import numpy as np

from models.adaptation.lessons import SOURCE
from models.detector import ceilings, levels
from models.detector.features import VOC_RISE
from models.detector.gases import GASES
from models.evidence.dempster import THETA
from models.material.model import MaterialModel
from models.sensors.floor import LIMIT_NAMES
from schemas.channels import DESCRIBED
from schemas.events import Fire, Masses
from schemas.frames import ALARM, FLAMING_FIRE, SMOLDERING_FIRE, UNKNOWN, NodeChange
from schemas.packing import Array
from streams.stages.decision import figures
from streams.stages.decision.changes import Detection
from streams.stages.decision.episodes import limit_bit
from streams.stages.decision.rows import Rows

FIRES: dict[int, Fire] = {UNKNOWN: "unknown", FLAMING_FIRE: "flaming", SMOLDERING_FIRE: "smoldering"}


def detection(rows: Rows, row: int, episode: np.void, version: str, material: MaterialModel | None) -> Detection:
    observed, beliefs = rows.observed, rows.beliefs
    node, readings = observed.nodes[observed.node[row]], figures.readings(episode)
    limit = LIMIT_NAMES.get(observed.floor[row], "")
    basis = 0 if limit else int(rows.basis[row])
    grounds, doubt = _grounds(rows, row, basis)
    details: dict[str, Any] = {
        "learned": bool(basis & levels.LEARNED),
        "doubt": observed.doubts.get(row, doubt),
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
        measured="; ".join(
            filter(None, [figures.measured(episode), limit, grounds, None if limit else observed.doubts.get(row)])
        ),
        details=details,
        peaks=figures.peaks(node, episode),
        limit=limit_bit(int(observed.floor[row])),
    )


def _grounds(rows: Rows, row: int, basis: int) -> tuple[str, str | None]:
    """What decided the level beside the node's own signals, and why it may be no fire."""
    if basis & levels.GAS_ALONE:
        rises = rows.observed.features[row, VOC_RISE:]
        place = int((rises / rows.context["gas_limits"][row]).argmax())
        gas, channel = GASES[place], DESCRIBED[GASES[place].channel]
        doubt = f"only {channel.label} has risen, as it also does with {gas.other_sources}"
        return f"{channel.label} is up {channel.said(rises[place])}", doubt
    if basis & levels.STEAMY:
        return "", "the dew point has risen faster than the temperature, as in steam"
    if basis & levels.MANY_NODES:
        return f"at least {ceilings.NODES} nodes under a high ceiling have warmed at once", None
    if basis & levels.LEARNED and rows.beliefs.level[row] == ALARM:
        return "that is rare here at this hour", None
    return "", "this room often shows as much at this hour" if basis & levels.LEARNED else None


def last_word(change: NodeChange, episode: np.void, version: str) -> Detection:
    """The warning of a reading past a limit that nothing has followed."""
    return Detection(
        room=change.room,
        node=change.nodes[0],
        level="warning",
        fire="unknown",
        time_s=change.arrival_s,
        arrival_s=change.arrival_s,
        backlog=False,
        measured=change.doubt,
        details={"late": False, "readings": figures.readings(episode), "model": version, "doubt": change.doubt},
        peaks=figures.peaks(change.nodes[0], episode),
    )


def _masses(masses: Array) -> Masses:
    return Masses(*(round(mass, 3) for mass in masses.tolist()))
