"""Each room's thresholds, earned from its own habits and from the pooled past of its site."""

import math
from datetime import datetime, time, timedelta
from zoneinfo import ZoneInfo

import msgspec
import numpy as np

from models.adaptation import habits, pool
from schemas.events import IncidentEvent
from schemas.packing import Array
from schemas.times import DAY_S
from streams.stages.decision.ledger import Ledger
from streams.stages.decision.rows import Rows
from streams.stages.roster import Roster

_LOOKS_EVERY_S = 900.0


class Past(msgspec.Struct):
    """The site's counts go from `today` through `yesterday` to `week`, and only those set thresholds."""

    days: dict[str, Array] = {}  # by room: those of its days on which it showed anything, the oldest first
    today: Array = msgspec.field(default_factory=pool.new_counts)
    yesterday: Array = msgspec.field(default_factory=pool.new_counts)
    week: Array = msgspec.field(default_factory=lambda: pool.new_counts(7))
    nodes: float = 0.0  # on the last day in `week`
    weekday: int = 0
    yesterdays_weekday: int = 0
    utc_offset_s: float = 0.0  # at today's noon
    ends_s: float = math.inf  # today; it begins with its first reading
    open_hours: int = 0  # a bit for each at which the site has lately been at work, whatever its usual hours
    looks_s: float = math.inf  # when those are next brought up to date


class Sensitivity:
    """Thresholds change only at a time that is due or by a command, never in the middle of a stretch of rows."""

    def __init__(
        self, past: Past, nodes: Roster, rooms: Roster, ledger: Ledger, time_zone: str, budget_per_100: float
    ) -> None:
        self.past, self._nodes, self._rooms, self._ledger = past, nodes, rooms, ledger
        self.zone, self.budget_per_100 = ZoneInfo(time_zone), budget_per_100
        self._estimate()

    def expect_rows(self, now_s: float) -> None:
        if self.past.ends_s == math.inf:
            day = datetime.fromtimestamp(now_s, self.zone).date()
            offset = datetime.combine(day, time(12), self.zone).utcoffset() or timedelta()
            self.past.weekday, self.past.utc_offset_s = day.weekday(), offset.total_seconds()
            self.past.ends_s = datetime.combine(day + timedelta(1), time(), self.zone).timestamp()
        if self.past.looks_s == math.inf and self._has_quiet_hours:
            self.past.looks_s = (now_s // _LOOKS_EVERY_S + 1) * _LOOKS_EVERY_S

    def next_due_s(self) -> float:
        return min(self.past.ends_s, self.past.looks_s)

    def meet_due(self) -> None:
        past = self.past
        if past.ends_s == self.next_due_s():
            self._end_site_day()
        past.open_hours, past.looks_s = habits.open_hours(past.today + past.yesterday), math.inf

    def apply(self, rows: Rows, part: slice, first_day_leads: Array) -> None:
        past, observed = self.past, rows.observed
        habits.apply(
            self._rooms["habits"],
            self.alarm_beliefs[past.weekday],
            past.utc_offset_s,
            past.weekday,
            past.open_hours,
            first_day_leads,
            rows.profile[part],
            rows.room[part],
            observed.arrival_s[part],
            observed.features[part],
            rows.belief[part],
            rows.phase[part],
            rows.signatures[part],
            rows.context[part],
        )

    def learn(self, rows: Rows, part: slice) -> None:
        past, observed = self.past, rows.observed
        habits.record(
            self._rooms["habits"],
            self._nodes["counted_hour"],
            past.today,
            past.utc_offset_s,
            past.weekday,
            rows.track[part],
            rows.room[part],
            observed.arrival_s[part],
            observed.features[part],
            rows.belief[part],
            rows.phase[part],
            rows.beliefs.level[part],
            rows.ignored[part],
            rows.untaught[part],
        )

    def _end_site_day(self) -> None:
        past = self.past
        pool.learn_day(past.week, past.yesterdays_weekday, past.yesterday)
        past.nodes = float(past.yesterday[pool.NODE_HOURS].sum(axis=0).max()) or past.nodes
        past.yesterday, past.yesterdays_weekday = past.today, past.weekday
        past.today, past.ends_s = pool.new_counts(), math.inf
        self._estimate()

    def end_room_days(self, slots: Array, now_s: float) -> None:
        records, names, known = self._rooms["habits"], self._rooms.names, self.past.days
        for room, incident in self._ledger.open.items():
            if incident.latest.level == "alarm" and not incident.latest.test:
                records["spoiled"][self._rooms.slot(room)] = True
        spoiled = records["spoiled"][slots].tolist()
        ended = habits.end_days(records, slots, now_s)
        showed = (ended["peaks"].max(axis=1) > 0).tolist()
        for place, slot in enumerate(slots.tolist()):
            if showed[place] or names[slot] in known:
                days = known.get(names[slot], ended[:0])
                if spoiled[place]:  # a slow fire may have begun the day before
                    days = days[days["ended_s"] < now_s - 1.5 * DAY_S]
                self._fit(names[slot], np.append(days, ended[place]), now_s)

    def follow(self, event: IncidentEvent) -> None:
        if event.test or event.maintenance:
            return
        record, now_s = self.record(event.room), event.time.timestamp()
        record["spoiled"] |= event.level == "alarm"
        if event.verdict == "fire":
            self._forget_days(event.raised.timestamp(), now_s)
        elif event.verdict == "nuisance" and event.level == "alarm" and not event.floor:
            raised = event.raised.astimezone(self.zone)
            group = habits.group_at(record[0], raised.hour)
            self.past.week[raised.weekday(), [pool.FAINT_SURPRISES, pool.SURPRISES], group, raised.hour] += 1
            record["wary_days"] = habits.WARY_DAYS
            self._estimate()

    def reset(self, room: str) -> None:
        self.past.days.pop(room, None)
        self.record(room)[:] = habits.new_rooms(1)

    def record(self, room: str) -> Array:
        """As an array of one, which can be written to."""
        slot = self._rooms.slot(room)
        return self._rooms["habits"][slot : slot + 1]

    def _forget_days(self, raised_s: float, now_s: float) -> None:
        """A fire's smoke reaches rooms that raise no alarm, so the whole site forgets its days."""
        if now_s - raised_s < DAY_S:
            self._rooms["habits"]["spoiled"] = True
        if now_s - raised_s < 2 * DAY_S:
            self.past.today[:] = self.past.yesterday[:] = 0
        for room, days in list(self.past.days.items()):
            during = abs(days["ended_s"] - raised_s - DAY_S / 2) < DAY_S
            if during.any() and room in self._rooms:
                self._fit(room, days[~during], now_s)

    def _fit(self, room: str, days: Array, now_s: float) -> None:
        days = self.past.days[room] = habits.kept(days, now_s)
        habits.fit(self.record(room), days, now_s)
        if not len(days):
            del self.past.days[room]

    def _estimate(self) -> None:
        self.estimate = pool.estimate(self.past.week, self.past.nodes, self.budget_per_100 / 100)
        self._has_quiet_hours = pool.QUIET in self.estimate.period
        # By weekday, group and hour.
        self.alarm_beliefs = np.ascontiguousarray(self.estimate.alarm_belief[:, self.estimate.period].swapaxes(0, 1))
