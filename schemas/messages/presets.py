"""Ready-made mappings. They use nothing that a mapping in the settings file cannot."""

from msgspec.structs import asdict, replace

from schemas.config.inputs import Mapping, Places, Preset

_PLAIN = Places(
    node="node", site="site", room="room", gateway="gateway", time="time", received="received", sequence="sequence"
)

PRESETS: dict[Preset, Mapping] = {
    "chirpstack-4": Mapping(
        headers={"event": "up"},
        paths=Places(
            node=("deviceInfo.deviceName", "deviceInfo.devEui"),
            site="deviceInfo.tags.site",
            room="deviceInfo.tags.room",
            gateway="rxInfo.0.gatewayId",
            time=("rxInfo.0.nsTime", "time"),  # the server's clock first: `time` may be a gateway's unchecked one
            sequence="fCnt",
            values="object",
            history="history",
            payload=("object", "data"),
        ),
    ),
    "things-stack-3": Mapping(
        refuse={"simulated": True},
        paths=Places(
            node=("end_device_ids.device_id", "end_device_ids.dev_eui"),
            gateway="uplink_message.rx_metadata.0.gateway_ids.gateway_id",
            time=("uplink_message.received_at", "received_at"),
            sequence="uplink_message.f_cnt",
            values="uplink_message.decoded_payload",
            history="history",
            payload=("uplink_message.decoded_payload", "uplink_message.frm_payload"),
        ),
    ),
    "telegraf": Mapping(
        paths=Places(
            node=("tags.node", "tags.topic"),  # never the host: its processor's temperature is no room's
            site="tags.site",
            room="tags.room",
            gateway=("tags.gateway", "tags.host"),
            time="timestamp",
            batch="metrics",
            values="fields",
        ),
    ),
}


def completed(mapping: Mapping) -> Mapping:
    """The mapping, with what it leaves out taken from its preset, or else from the plain reading."""
    base = PRESETS[mapping.preset] if mapping.preset else Mapping(paths=_PLAIN)
    paths = {name: given for name, given in asdict(mapping.paths).items() if given is not None}
    return replace(
        mapping,
        paths=replace(base.paths, **paths),
        headers=base.headers | mapping.headers,
        refuse=base.refuse | mapping.refuse,
    )


def companions(mapping: Mapping) -> list[Mapping]:
    """Mappings for a gateway's other events: ChirpStack gives the battery's level in one of its own."""
    if mapping.preset != "chirpstack-4" or "battery_pct" in mapping.channels or "event" in mapping.headers:
        return []
    status = replace(
        mapping,
        headers=mapping.headers | {"event": "status"},
        only=mapping.only | {"batteryLevelUnavailable": False, "externalPowerSource": False},
        paths=replace(mapping.paths, time=(), values=(), payload="batteryLevel"),  # its only time is the unchecked one
        channels={"battery_pct": "batteryLevel"},
    )
    return [status]
