"""The daily grade."""

from pathlib import Path

from msgspec.structs import asdict

from schemas.config.section import Positive, Section
from schemas.errors import InputError

Steps = tuple[Positive, ...]


class Rules(Section, frozen=True):
    """For each measure of a day, the values from which its grade is 2, 3, 4 and 5. With fewer, it goes less high."""

    unwatched_rooms: Steps = (1, 1, 5, 20)
    watched_share: Steps = (0.99, 0.95, 0.8, 0.5)  # it falls to these
    hot_work_permits: Steps = (1, 2, 4, 8)
    open_faults: Steps = (1, 5, 15, 40)
    alarms: Steps = (1, 2, 5, 10)
    repeated_warnings: Steps = (2, 3, 6, 12)
    warnings: Steps = (5, 15, 40)
    rooms_in_maintenance: Steps = (1, 5, 20)
    overdue_tests: Steps = (1, 20, 200)

    def __post_init__(self) -> None:
        for name, steps in asdict(self).items():
            falls = name == "watched_share"
            if len(steps) > 4 or list(steps) != sorted(steps, reverse=falls) or (falls and max(steps, default=0) >= 1):
                order = "falling shares below 1" if falls else "rising values"
                raise InputError(f"risk.rules.{name} takes up to four {order}, for the grades 2 to 5")


class Risk(Section, frozen=True):
    model: Path | None = None  # from `train risk`; the shipped one where not given
    rules: Rules = Rules()
    walk_test_every_days: Positive = 365  # a node that has not passed one for longer is overdue
