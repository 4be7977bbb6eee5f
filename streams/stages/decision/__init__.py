"""The deciding stage: fuses the evidence, judges each row, and keeps the site's incidents."""

from streams.stages.decision.stage import DecisionStage
from streams.stages.decision.state import DecisionState

__all__ = ["DecisionStage", "DecisionState"]
