"""Which models give evidence, and how incidents age."""

from pathlib import Path
from typing import Annotated, Literal

import msgspec

from schemas.config.section import Positive, Section

Source = Literal["ga-bpnn", "pso-lssvm", "svr"]


class Detection(Section, frozen=True):
    model: Path | None = None  # the shipped one where not given
    evidence: Annotated[tuple[Source, ...], msgspec.Meta(min_length=1)] = ("ga-bpnn", "pso-lssvm")
    material_model: Path | None = None
    adapt: bool = True
    false_alarms_per_100_node_years: Positive = 2


class IncidentTiming(Section, frozen=True):
    calm_after_s: Positive = 300
    remind_after_s: Positive = 300
    longest_maintenance_s: Positive = 7 * 86_400
