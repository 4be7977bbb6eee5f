"""Which models give evidence, and how incidents age."""

from pathlib import Path
from typing import Annotated, Literal

import msgspec

from schemas.config.section import Positive, Section

Source = Literal["ga-bpnn", "pso-lssvm", "svr"]


class Detection(Section, frozen=True):
    model: Path | None = None  # the shipped one where not given
    evidence: Annotated[tuple[Source, ...], msgspec.Meta(min_length=1)] = ("ga-bpnn", "pso-lssvm")
    min_lead: Annotated[float, msgspec.Meta(ge=0, le=0.98)] = 0.8  # epsilon 1: of fire over no fire, for an alarm
    max_theta: Annotated[float, msgspec.Meta(ge=0.05, le=1)] = 0.25  # epsilon 2: the most ignorance in an alarm
    material_model: Path | None = None
    adapt: bool = True
    false_alarms_per_100_node_years: Positive = 2  # the budget that learned thresholds are set for


class IncidentTiming(Section, frozen=True):
    calm_after_s: Positive = 300
    remind_after_s: Positive = 300
    longest_maintenance_s: Positive = 7 * 86_400
