"""What the sections of the settings file have in common."""

import os
import re
from typing import Annotated

import msgspec

from schemas.errors import InputError

Positive = Annotated[float, msgspec.Meta(gt=0, le=1e9)]


class Section(msgspec.Struct, forbid_unknown_fields=True, frozen=True):
    """A table of the settings file. A misspelt key must not pass for a default."""


def secret(variable: str) -> str:
    """The value of the environment variable that a `*_env` key names."""
    if not os.environ.get(variable):
        # Someone may have put the secret itself where the name belongs.
        name = variable if re.fullmatch(r"[A-Z]+(_[A-Z0-9]+)*", variable) else "that a *_env key names"
        raise InputError(f"the environment variable {name} is not set")
    return os.environ[variable]
