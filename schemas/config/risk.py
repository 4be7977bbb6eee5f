"""The daily grade."""

from pathlib import Path

from schemas.config.section import Section


class Risk(Section, frozen=True):
    model: Path | None = None  # from `train risk`; the shipped one where not given
