"""A room's present sensitivity, why it is so, and the false alarms to expect of it."""

from datetime import datetime
from typing import Any

import numpy as np

from models.adaptation import habits, pool
from streams.stages.decision.adaptation.sensitivity import Sensitivity
from streams.stages.wording import listing, sentence

_LEAST_NODE_YEARS = 0.05  # for a rate worth telling
_HABITS = ("{:.0f} K of heat", "{:.1f} %/m of smoke", "{:.0f} ppm of CO", "{:.0%} of the PM sensor's scale")


def explained(sensitivity: Sensitivity, room: str, first_day_belief: float, now_s: float) -> dict[str, Any]:
    record, estimate = sensitivity.record(room)[0], sensitivity.estimate
    now = datetime.fromtimestamp(now_s, sensitivity.zone)
    group = np.array([habits.group_at(record, hour) for hour in range(24)])
    beliefs = np.minimum(estimate.alarm_belief[group, estimate.period], first_day_belief).round(2)
    belief, period = float(beliefs[now.weekday(), now.hour]), int(estimate.period[now.weekday(), now.hour])
    # Each period's rate is drawn from all groups, so the site's whole watch backs it.
    node_years = float(estimate.node_years[:, period].sum())
    rate = 100 * np.mean(estimate.surprises_a_node_year[group, estimate.period] * pool.share_reaching(beliefs))
    shown = {
        measure: round(float(reach), 2)
        for measure, reach in enumerate(record["habit"][: habits.ODDS])
        if reach > habits.SLIGHT[measure]
    }
    usual = listing([_HABITS[measure].format(reach) for measure, reach in shown.items()])
    why = sentence(
        f"it alarms at a belief of {belief:g}" + _because(record, period, belief < first_day_belief, node_years),
        f"at its usual times it does not warn of up to {usual}" if shown else "",
    )
    return {
        "alarm_belief": belief,
        "first_day_alarm_belief": round(first_day_belief, 2),
        "why": why,
        "period": "quiet" if period == pool.QUIET else "active",
        "expected_false_alarms_per_100_node_years": (
            float(f"{rate:.2g}") if estimate.node_years.sum() >= _LEAST_NODE_YEARS else None
        ),
        "budget_per_100_node_years": sensitivity.budget_per_100,
        "node_years": round(node_years, 2),
        "alarm_belief_by_hour": beliefs[now.weekday()].tolist(),
        "habits": {habits.MEASURES[measure]: reach for measure, reach in shown.items()},
        "habit_hours": habits.bits(int(record["habit_hours"])),
        "gas_warning_rises": dict(
            zip(habits.MEASURES[habits.FIRST_GAS :], record["gas_limits"].astype(float).round(1).tolist(), strict=True)
        ),
    }


def _because(record: np.void, period: int, is_lowered: bool, node_years: float) -> str:
    hours = "the site's quiet hours" if period == pool.QUIET else "the site's active hours"
    if is_lowered:
        return f", because rooms like it have seldom shown anything new in {node_years:.2g} node-years of {hours}"
    if record["wary_days"]:
        return f", as on its first day, for {record['wary_days']} more days after a false alarm"
    if record["age_days"] < habits.NEW_DAYS and period == pool.ACTIVE:
        return f", as on its first day, until it has been watched for {habits.NEW_DAYS} days"
    return f", as on its first day, because {node_years:.2g} node-years of {hours} allow no less within the budget"
