"""The daily grade."""

from pathlib import Path

from schemas.config.section import Positive, Section


class Risk(Section, frozen=True):
    model: Path | None = None  # from `train risk`; the shipped one where not given
    walk_test_every_days: Positive = 365  # a node that has not passed one for longer is overdue
