"""Mappings, completed from the presets in presets.toml."""

import msgspec
from msgspec.structs import replace

from schemas.config.inputs import PRESETS, Mapping, Places

_PLAIN = Places(
    node="node", site="site", room="room", gateway="gateway", time="time", received="received", sequence="sequence"
)


def completed(mapping: Mapping) -> Mapping:
    """The mapping, with what it leaves out taken from its preset, or else from the plain reading."""
    base = msgspec.convert(PRESETS["mappings"][mapping.preset], Mapping) if mapping.preset else Mapping(paths=_PLAIN)
    return replace(
        mapping,
        paths=base.paths.under(mapping.paths),
        headers=base.headers | mapping.headers,
        refuse=base.refuse | mapping.refuse,
    )


def companions(mapping: Mapping) -> list[Mapping]:
    """Mappings for a gateway's other events, unless the mapping picks events or reads those channels itself."""
    if mapping.preset not in PRESETS["companions"]:
        return []
    other = msgspec.convert(PRESETS["companions"][mapping.preset], Mapping)
    if other.channels.keys() & mapping.channels or other.headers.keys() & mapping.headers:
        return []
    headers, only = mapping.headers | other.headers, other.only | mapping.only
    paths = mapping.paths.under(other.paths)
    return [replace(mapping, headers=headers, only=only, paths=paths, channels=other.channels)]
