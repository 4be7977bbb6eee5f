"""Names and free text as they may come from outside."""

from typing import Annotated

import msgspec

DEFAULT_SITE = "default"
MAX_NAME_LENGTH = 200

Name = Annotated[str, msgspec.Meta(min_length=1, max_length=MAX_NAME_LENGTH)]
Text = Annotated[str, msgspec.Meta(max_length=2000)]
