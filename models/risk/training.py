"""Learning a risk model from days with fire counts or with an expert's grades."""

import numpy as np

from models.learning.psobp import PSOBPRegressor
from models.progress import Report, silent
from models.risk.history import History
from models.risk.model import RiskModel, Scaling
from schemas.errors import InputError


def scaling_of(history: History) -> Scaling:
    low, high = np.nanmin(history.values, axis=0), np.nanmax(history.values, axis=0)
    rises = np.array([factor.risk == "rises" for factor in history.factors])
    scaling = Scaling(np.where(rises, low, high), np.where(rises, high, low), np.empty(0), np.empty(0))
    scaled = scaling.scaled(history.values)
    scaling.mean = np.nanmean(scaled, axis=0)
    offsets = np.nan_to_num(scaled - scaling.mean) / np.sqrt((~np.isnan(scaled)).sum(axis=0))
    scaling.covariance = offsets.T @ offsets
    return scaling


def fit(history: History, network: PSOBPRegressor, report: Report = silent) -> RiskModel:
    """Train `network` on a learnable history."""
    scaling = scaling_of(history)
    scaled = scaling.scaled(history.values)
    network.fit(scaling.filled(scaled), history.outcomes, groups=history.blocks, report=report)
    model = RiskModel(history.target, history.factors, scaling, network.scorer_, np.empty(0), np.empty(0))
    model.percentiles = np.percentile(model.outputs(scaled), np.arange(101))
    model.importance = np.abs(model.typical_effects(history.values)[1]).mean(axis=0)
    return model


def train(history: History, seed: int, report: Report = silent) -> tuple[RiskModel, float]:
    """The model, and the share of the outcome's variance that it explains on held-out days."""
    network = PSOBPRegressor(random_state=seed)
    model = fit(history.learnable(), network, report)
    assert network.validation_score_ is not None
    if network.validation_score_ <= 0:
        raise InputError(
            f"on held-out days these factors predict the {history.target} no better than their average does, "
            "so a grade would be noise; more days or other factors are needed"
        )
    return model, network.validation_score_
