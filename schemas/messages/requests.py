"""Commands and site factors, from JSON that has been parsed."""

from typing import Any, get_args

import msgspec

from schemas.commands import Command
from schemas.errors import InputError
from schemas.risk import SiteFactors, decode_factors

_COMMANDS = ", ".join(kind.__struct_config__.tag for kind in get_args(Command))
_LONGEST_REASON = 300  # an error may quote a key or a value


def read_command(document: Any) -> list[Command]:
    try:
        return [msgspec.convert(_untimed(document), Command)]
    except msgspec.ValidationError as error:
        hint = f"; the commands are {_COMMANDS}" if "command`" in str(error) else ""
        raise InputError(f"the command cannot be read: {str(error)[:_LONGEST_REASON]}{hint}") from None


def read_factors(document: Any) -> list[SiteFactors]:
    try:
        return decode_factors(msgspec.json.encode(_untimed(document)))
    except (msgspec.DecodeError, OverflowError) as error:
        raise InputError(f"the site factors cannot be read: {str(error)[:_LONGEST_REASON]}") from None


def _untimed(document: Any) -> Any:
    """A request takes effect when it arrives. Only in a file do its times say when that was."""
    if not isinstance(document, dict):
        return document
    return {
        key: value
        for key, value in document.items()
        if key not in ("time", "received") and (key, value) != ("command", "factors")
    }
