from typing import Annotated

import msgspec

Positive = Annotated[float, msgspec.Meta(gt=0, le=1e9)]


class Section(msgspec.Struct, forbid_unknown_fields=True, frozen=True):
    """A table of the settings file. A misspelt key must not pass for a default."""
