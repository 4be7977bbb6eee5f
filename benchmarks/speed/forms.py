"""The forms in which gateways send readings."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterator
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from benchmarks.speed.estate import Reading
from schemas.channels import CHANNELS
from schemas.config.inputs import Preset

SAMPLES = Path(__file__).parents[2] / "tests" / "schemas" / "gateways"
_CHIRPSTACK = json.loads((SAMPLES / "chirpstack-v4-up.json").read_bytes())
_THINGS_STACK = json.loads((SAMPLES / "tts-v3-uplink.json").read_bytes())


class Form(NamedTuple):
    wrap: Callable[[Reading], Any] = lambda reading: reading
    preset: Preset | None = None
    in_lists: bool = False  # a message for each gateway

    def messages(self, readings: list[Reading]) -> Iterator[tuple[str, bytes]]:
        """Keys and values. Single readings are keyed by room, which spares the peers a repartition."""
        if not self.in_lists:
            return ((f"{each['site']}/{each['room']}", msgspec.json.encode(self.wrap(each))) for each in readings)
        lists = defaultdict(list)
        for each in readings:
            lists[f"{each['site']}/{each['gateway']}"].append(each)
        return ((key, msgspec.json.encode(listed)) for key, listed in lists.items())


def _values(reading: Reading) -> dict[str, Any]:
    return {name: reading[name] for name in CHANNELS if name in reading}


def _second(reading: Reading) -> int:
    return int(datetime.fromisoformat(reading["time"]).timestamp())


def _chirpstack(reading: Reading) -> Any:
    device = {"deviceName": reading["node"], "tags": {"site": reading["site"], "room": reading["room"]}}
    heard = {"gatewayId": reading["gateway"], "nsTime": reading["time"]}
    return _CHIRPSTACK | {
        "time": reading["time"],
        "deviceInfo": _CHIRPSTACK["deviceInfo"] | device,
        "fCnt": _second(reading),
        "object": _values(reading),
        "rxInfo": [receiver | heard for receiver in _CHIRPSTACK["rxInfo"]],
    }


def _things_stack(reading: Reading) -> Any:
    uplink = {"f_cnt": _second(reading), "decoded_payload": _values(reading), "received_at": reading["time"]}
    return _THINGS_STACK | {
        "end_device_ids": _THINGS_STACK["end_device_ids"] | {"device_id": reading["node"]},
        "received_at": reading["time"],
        "uplink_message": _THINGS_STACK["uplink_message"] | uplink,
    }


def _telegraf(reading: Reading) -> Any:
    tags = {"host": reading["gateway"], "node": reading["node"], "site": reading["site"], "room": reading["room"]}
    return {"fields": _values(reading), "name": "fire_node", "tags": tags, "timestamp": _second(reading)}


SINGLE, LISTS = Form(), Form(in_lists=True)
PRESETS = {
    "ChirpStack uplinks": Form(_chirpstack, "chirpstack-4"),
    "The Things Stack uplinks": Form(_things_stack, "things-stack-3"),
    "Telegraf metrics": Form(_telegraf, "telegraf"),
}
