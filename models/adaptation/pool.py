"""A site's nuisances, pooled over similar rooms and hours, and the belief at which each may alarm within a budget.

False alarms are too rare to count. Lesser nuisances are not, and the scale of belief says how many go further.
"""

from typing import NamedTuple

import numpy as np

from models.detector.levels import EAGER_ALARM_BELIEF, NUISANCES_REACHING, WARNING_BELIEF
from schemas.packing import Array

# Similar rooms: watched for under a week, with no habits at this hour, with some, and lately falsely alarmed.
GROUPS = NEW, STILL, BUSY, WARY = range(4)
# A surprise goes beyond all that its room has shown, and reaches WARNING_BELIEF; a faint one EAGER_WARNING_BELIEF.
_COUNTED = NODE_HOURS, ACTIVE_HOURS, FAINT_SURPRISES, SURPRISES, ROUTINES = range(5)
QUIET, ACTIVE = range(2)  # the site's two periods

# By group and period. While people are about, they do things that no past has shown.
_QUIET_BELIEF = 0.55  # just above a warning
_LOWEST_BELIEFS = np.array([(_QUIET_BELIEF, 1), *[(_QUIET_BELIEF, EAGER_ALARM_BELIEF)] * 2, (1, 1)])
_QUIET_SHARE = 0.25  # of the site's mean activity
_PRIOR_ACTIVE_HOURS, _PRIOR_WEEKS = 1.0, 0.5  # the weight of the wider estimate: one holiday makes no quiet day
_PRIOR_SURPRISES = 0.5  # Jeffreys' prior: to have seen none is not to have none
_KEPT_A_DAY = np.float32(np.exp(-1 / 91))
_YEAR_H, _TINY = 8766.0, 1e-6
_BELIEFS, _LOG_SHARES = np.array(list(NUISANCES_REACHING)), np.log(list(NUISANCES_REACHING.values()))
_LOG_WARNING_SHARE = np.log(NUISANCES_REACHING[WARNING_BELIEF])


class Estimate(NamedTuple):
    period: Array  # by weekday and hour
    # By group and period:
    node_years: Array
    surprises_a_node_year: Array
    alarm_belief: Array  # 1 where nothing is earned


def new_counts(*days: int) -> Array:
    """By weekday if `days` is 7, then by what is counted, group and local hour."""
    return np.zeros((*days, len(_COUNTED), len(GROUPS), 24), np.float32)


def learn_day(week: Array, weekday: int, day: Array) -> None:
    week *= _KEPT_A_DAY
    week[weekday] += day


def estimate(week: Array, nodes: float, false_alarms_a_node_year: float) -> Estimate:
    """`nodes` is how many the site has lately had."""
    of_site = week.sum(axis=2, dtype=float)
    period = _periods(of_site[:, ACTIVE_HOURS], of_site[:, NODE_HOURS], nodes)
    in_period = np.array([period == QUIET, period == ACTIVE], float)
    node_hours, _, faint, surprises, _ = np.einsum("dcgh,pdh->cgp", week, in_period)
    node_years = node_hours / _YEAR_H
    faint_rates, rates = (np.column_stack([*map(_rates, count.T, node_years.T)]) for count in (faint, surprises))
    # Where there was no surprise, the lack of faint ones says more. It never hides those that there were.
    rates = np.minimum(rates, np.maximum(faint_rates / share_reaching(_BELIEFS[0]), surprises / (node_years + _TINY)))
    allowed = np.log(false_alarms_a_node_year / rates) + _LOG_WARNING_SHARE
    beliefs = np.interp(allowed, _LOG_SHARES[::-1], _BELIEFS[::-1], left=1)
    return Estimate(period, node_years, rates, np.maximum(beliefs, _LOWEST_BELIEFS).round(2))


def share_reaching(belief: Array) -> Array:
    """Of the surprises.

    >>> share_reaching(np.array([0.5, 0.7])).round(2).tolist()
    [1.0, 0.19]
    """
    return np.asarray(np.exp(np.interp(belief, _BELIEFS, _LOG_SHARES) - _LOG_WARNING_SHARE))


def _periods(active_hours: Array, node_hours: Array, nodes: float) -> Array:
    """An hour is quiet if it and those beside it are. A site that shows no activity cannot tell when it is empty."""
    if not active_hours.any():
        return np.full(active_hours.shape, ACTIVE)
    mean = active_hours.sum() / node_hours.sum().clip(_TINY)
    by_hour = (active_hours.sum(axis=0) + _PRIOR_ACTIVE_HOURS) / (node_hours.sum(axis=0) + _PRIOR_ACTIVE_HOURS / mean)
    weight = np.maximum(_PRIOR_ACTIVE_HOURS / by_hour, _PRIOR_WEEKS * nodes)
    quiet = ((active_hours + weight * by_hour) / (node_hours + weight) < _QUIET_SHARE * mean).ravel()
    return np.where(quiet & np.roll(quiet, 1) & np.roll(quiet, -1), QUIET, ACTIVE).reshape(active_hours.shape)


def _rates(surprises: Array, node_years: Array) -> list[float]:
    """Each group's own rate, drawn towards that of the others: wholly if they had none, hardly if they had many."""
    if not node_years.any():
        return [1 / _TINY] * len(GROUPS)
    from river.stats import Mean  # not before a site has a past

    rates = []
    for own_surprises, own_years in zip(surprises.tolist(), (node_years + _TINY).tolist(), strict=True):
        others = (surprises.sum() - own_surprises + _PRIOR_SURPRISES) / (node_years.sum() + 2 * _TINY - own_years)
        rate = Mean()
        rate.update(others, w=_PRIOR_SURPRISES / others)
        rate.update(own_surprises / own_years, w=own_years)
        rates.append(rate.get())
    return rates
