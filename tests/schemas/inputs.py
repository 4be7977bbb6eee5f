"""Readings as plain dicts, so that a test can say what it expects in one line."""

import json
import tomllib
from pathlib import Path

import msgspec
import numpy as np

from schemas.channels import CHANNELS
from schemas.config.settings import Config
from schemas.events import Reject
from schemas.files.readings import read_frames
from schemas.messages.decoder import Decoder

GATEWAYS = Path(__file__).parent / "gateways"
SAMPLE_S = 1_793_889_000.0  # 2026-11-05T14:30:00Z, the samples' time
BERLIN = 'sites.default.time_zone = "Europe/Berlin"'


def configured(text=""):
    return msgspec.convert(tomllib.loads(text), Config)


def sample(name):
    return json.loads((GATEWAYS / f"{name}.json").read_text())


def as_dicts(site, readings):
    """Only what was sent, with values to 5 digits. Of the flags, those that `device_alarm` does not show."""
    rows, flag_rows = [], readings.flags.rows() if readings.flags else [()] * len(readings)
    for row in range(len(readings)):
        node, room, gateway = readings.senders[readings.sender[row]]
        names = {"node": node, "site": "" if site == "default" else site, "room": room, "gateway": gateway}
        found = {key: name for key, name in names.items() if name}
        if not np.isnan(readings.stamp_s[row]):
            found["time"] = readings.stamp_s[row].item()
        if readings.sequence[row] != -1:
            found["sequence"] = readings.sequence[row].item()
        if flags := {f.key: f.kind for f in flag_rows[row] if f.kind not in ("alarm", "clear")}:
            found["flags"] = flags
        values = zip(CHANNELS, readings.values[row].tolist(), strict=True)
        rows.append(found | {name: float(f"{value:.5g}") for name, value in values if not np.isnan(value)})
    return rows


def decode(*messages, settings="", topic="emberwatch.readings", headers=None, arrival_s=SAMPLE_S):
    """The readings in the order of their messages, and the reasons for refusals by place."""
    payloads = [each if isinstance(each, bytes | None) else json.dumps(each).encode() for each in messages]
    decoded = Decoder(configured(settings)).decode(topic, payloads, np.full(len(payloads), arrival_s), headers)
    placed = [
        pair
        for site, (readings, places) in decoded.readings.items()
        for pair in zip(places.tolist(), as_dicts(site, readings), strict=True)
    ]
    assert len(dict(decoded.refused)) == len(decoded.refused)
    return [row for _, row in sorted(placed, key=lambda pair: pair[0])], dict(decoded.refused)


def load(*paths, settings=""):
    """The files' readings, and the reasons for rejects by line."""
    rows, rejects = [], {}
    for part in read_frames(paths, configured(settings)):
        if isinstance(part, Reject):
            rejects[int(part.source.rpartition(":")[2])] = part.reason
        else:
            rows += as_dicts(part.site, part.readings)
    return rows, rejects
