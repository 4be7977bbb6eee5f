"""The daily stage: a fire-risk grade for each of a site's local days."""

from streams.stages.risk.stage import RiskStage, RiskState

__all__ = ["RiskStage", "RiskState"]
