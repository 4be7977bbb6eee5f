"""The daily grade's second part: stated rules on what a manager controls. They are judgement, not learned."""

import math
from collections.abc import Mapping

from models.risk.factors import Factor
from schemas.config.risk import Rules
from schemas.risk import Concern

_ACTIONS = {  # of two concerns with one grade, the earlier comes first
    "unwatched_rooms": "Restore the sensors of the unwatched rooms, and patrol those rooms until then",
    "watched_share": "Find out why nodes were silent, and mend their power or links",
    "hot_work_permits": "Keep a fire watch during and after each hot work, and put off what can wait",
    "open_faults": "Repair the open faults, the oldest first",
    "alarms": "Find the cause of each alarm, and give it a verdict",
    "repeated_warnings": "Inspect the room that keeps warning",
    "warnings": "Inspect the rooms that warned most",
    "rooms_in_maintenance": "End maintenance where the work is done, and patrol the other rooms",
    "overdue_tests": "Walk-test the nodes that are overdue",
}
MEASURES = {name: Factor(name, possible=(0, 1 if name == "watched_share" else math.inf)) for name in _ACTIONS}


def apply_rules(rules: Rules, *sources: Mapping[str, float]) -> tuple[int | None, list[Concern]]:
    """The grade, or none with no measure, and the concerns from the worst on. Of several sources, the worst counts.

    >>> grade, concerns = apply_rules(Rules(), {"open_faults": 6, "hot_work_permits": 5, "alarms": 0})
    >>> grade, [(concern.rule, concern.grade) for concern in concerns]
    (4, [('hot_work_permits', 4), ('open_faults', 3)])
    """
    graded = []
    for name, action in _ACTIONS.items():
        steps, values = getattr(rules, name), [source[name] for source in sources if name in source]
        if steps and values:
            sign = -1 if name == "watched_share" else 1
            worst = max(sign * value for value in values)
            graded.append(Concern(name, sign * worst, 1 + sum(worst >= sign * step for step in steps), action))
    graded.sort(key=lambda concern: -concern.grade)
    return graded[0].grade if graded else None, [concern for concern in graded if concern.grade > 1]
