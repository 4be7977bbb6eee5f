"""The daily stage: a grade for each of a site's local days."""

import datetime as dt
from typing import ClassVar
from zoneinfo import ZoneInfo

from schemas.config.settings import Config
from schemas.events import Event, event_id
from schemas.frames import Observed
from schemas.packing import Versioned
from schemas.risk import RiskGrade


class DailyState(Versioned):
    FORMAT: ClassVar[str] = "daily state"
    VERSION: ClassVar[int] = 1

    today: dt.date | None = None


class Daily:
    def __init__(self, site: str, config: Config, state: DailyState | None = None) -> None:
        self.site, self.state = site, state or DailyState()
        self._zone = ZoneInfo(config.site(site).time_zone)

    def step(self, observed: Observed, events: list[Event]) -> list[Event]:
        grades: list[Event] = []
        if observed.watermark_s:
            now = dt.datetime.fromtimestamp(observed.watermark_s, self._zone).date()
            day = self.state.today or now
            while day < now:
                ended, day = day, day + dt.timedelta(1)
                time = dt.datetime.combine(day, dt.time(), self._zone).astimezone(dt.UTC)
                grades.append(
                    RiskGrade(
                        id=event_id(self.site, ended, 1),
                        site=self.site,
                        date=ended,
                        time=time,
                        grade=None,
                        score=None,
                        final=True,
                        revision=1,
                        reason="Too little data for a grade",
                    )
                )
            self.state.today = day
        return grades
