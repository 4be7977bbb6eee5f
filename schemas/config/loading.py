"""Reading the settings file, and naming the key at fault when it is wrong."""

import logging
import re
from collections.abc import Iterator
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

import msgspec
from msgspec.structs import replace

from schemas.building.flaws import Flaw
from schemas.building.merging import with_devices, with_plans
from schemas.building.review import review
from schemas.config.broker import Broker
from schemas.config.section import Section, suggestion
from schemas.config.settings import Config
from schemas.config.sites import FloorLimits
from schemas.config.toml_files import read_toml
from schemas.errors import InputError
from schemas.names import printable

log = logging.getLogger(__name__)

_PLAIN_WORDS = {
    "object": "a table",
    "array": "a list",
    "str": "text in quotes",
    "int": "a whole number",
    "float": "a number",
    "bool": "true or false",
}


def load_config(path: Path | None) -> Config:
    """The defaults where there is no file. Flaws are logged, and stop nothing."""
    config, flaws = load_and_review(path)
    if certain := [flaw.text for flaw in flaws if flaw.certain]:
        more = f", and {len(certain) - 1} more" * (len(certain) > 1)
        log.warning("%s fails `emberwatch check`: %s%s", path, printable(certain[0]), more)
    return config


def load_broker(path: Path | None) -> Broker:
    """Checks the file, but opens none of those that it names."""
    return _read(path)[0].broker


def load_and_review(path: Path | None) -> tuple[Config, list[Flaw]]:
    config, document = _read(path)
    if path is None:
        return config, []
    flaws: list[Flaw] = []
    sites = {
        name: with_plans(with_devices(site, name, document["sites"][name], flaws), path.parent, flaws)
        for name, site in config.sites.items()
    }
    config = replace(config, sites=sites)
    return config, list(dict.fromkeys([*flaws, *review(config)]))


def _read(path: Path | None) -> tuple[Config, dict[str, Any]]:
    """The file as settings and as it stands."""
    if path is None:
        return Config(), {}
    document = read_toml(path)
    try:
        return _convert(document, Config, "", path.parent), document
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _convert(value: Any, kind: Any, where: str, folder: Path) -> Any:
    def existing_file(_: type, name: Any) -> Path:
        if not isinstance(name, str):
            raise ValueError("expected a file's name in quotes")
        file = (folder / name).absolute()
        if not file.is_file():
            raise ValueError(f"there is no file {str(file)[:300]!r}")
        return file

    try:
        return msgspec.convert(value, kind, dec_hook=existing_file)
    except msgspec.ValidationError as error:
        # msgspec hides the keys of tables in its paths and offers no near names, so look for the innermost fault.
        for key, inner, inner_kind in _members(value, kind, where):
            _convert(inner, inner_kind, key, folder)
        raise InputError(f"{where}: {_explained(error, value, kind)}".removeprefix(": ")) from None


def _members(value: Any, kind: Any, where: str) -> Iterator[tuple[str, Any, Any]]:
    for option in _options(kind):
        origin, arguments = get_origin(option), get_args(option)
        if isinstance(value, list) and origin in (list, tuple, frozenset):
            yield from ((f"{where}[{place}]", item, arguments[0]) for place, item in enumerate(value, 1))
        elif isinstance(value, dict) and origin is dict:
            yield from ((_joined(where, key), item, arguments[1]) for key, item in value.items())
        elif isinstance(value, dict) and isinstance(option, type) and issubclass(option, Section):
            kinds = {field.encode_name: field.type for field in msgspec.structs.fields(option)}
            for key in value:
                if key not in kinds:
                    raise InputError(f"unknown key {_joined(where, key)}{_hint(key, list(kinds))}")
            yield from ((_joined(where, key), item, kinds[key]) for key, item in value.items())


def _options(kind: Any) -> list[Any]:
    if get_origin(kind) is Annotated:
        return _options(get_args(kind)[0])
    if get_origin(kind) in (Union, UnionType):
        return [option for member in get_args(kind) if member is not NoneType for option in _options(member)]
    return [kind]


def _hint(key: str, known: list[str]) -> str:
    if f"{key}_env" in known:
        return f"; a secret comes from the environment, so give its variable's name as {key}_env"
    return suggestion(key, known) or f"; the keys here are {', '.join(known)}"


def _explained(error: msgspec.ValidationError, value: Any, kind: Any) -> str:
    if kind is FloorLimits and isinstance(value, int | float | str):
        return f'holds the fixed limits; for the level of the building, write storey = "{str(value)[:60]}"'
    choices = [choice for option in _options(kind) if get_origin(option) is Literal for choice in get_args(option)]
    if choices:
        hint = suggestion(value, map(str, choices)) if isinstance(value, str) else ""
        return f"must be one of {', '.join(map(repr, choices))}{hint}"
    if str(error) == "Expected `array`, got `object`":
        return "is a list; write each of its tables under [[double brackets]]"
    text = re.sub(r"^Object missing required field `(\w+)`", r"the key \1 is missing", str(error))
    text = re.sub(r"`([\w |]+)`", lambda found: _in_words(found[1]), text)
    return text.replace("Expected", "expected")


def _in_words(kinds: str) -> str:
    return " or ".join(_PLAIN_WORDS.get(kind, kind) for kind in kinds.split(" | ") if kind != "null")


def _joined(where: str, key: str) -> str:
    return f"{where}.{key if re.fullmatch(r'[A-Za-z0-9_-]+', key) else repr(key)}".removeprefix(".")
