"""The features stage: checks each reading, gives it its features, and says where we are blind."""

from streams.stages.features.stage import FeatureStage, FeatureState

__all__ = ["FeatureStage", "FeatureState"]
