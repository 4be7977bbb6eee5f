"""A day's factors coming in, and its fire-risk grade going out."""

import datetime as dt
from typing import Annotated, Any

import msgspec

from schemas.names import DEFAULT_SITE, Name

MAX_FACTORS, MAX_DAYS_PER_MESSAGE = 200, 400
GRADE_NAMES = {1: "very low", 2: "low", 3: "moderate", 4: "high", 5: "very high"}

Value = float | Annotated[str, msgspec.Meta(max_length=200)]  # a number, or the name of a category


class SiteFactors(msgspec.Struct, kw_only=True, tag_field="command", tag="factors"):
    """Some or all of one local day's factors. A null takes back a value that was sent before."""

    date: Annotated[dt.date, msgspec.Meta(description="The site's local day.")]
    factors: Annotated[dict[Name, Value | None], msgspec.Meta(min_length=1, max_length=MAX_FACTORS)]
    site: Name = DEFAULT_SITE
    forecast: bool = False


class Driver(msgspec.Struct):
    """A factor that moved the grade."""

    factor: str
    value: float | str
    unit: str
    effect: float  # roughly in grades, against a day of usual values
    usual: float | None = None  # none for a category


class RoomWarnings(msgspec.Struct):
    room: str
    warnings: int


class Operations(msgspec.Struct):
    """What a manager can act on."""

    watched_share: float  # of the day, 0 to 1, averaged over the site's indoor nodes
    open_faults: int  # as the day ended
    rooms_in_maintenance: list[str]  # at any time of the day
    warnings: int
    alarms: int
    most_warned_rooms: list[RoomWarnings]
    unwatched_rooms: int = 0  # as the day ended: all of their nodes were silent
    overdue_tests: int = 0  # nodes


class Concern(msgspec.Struct):
    """A rule of the daily grade that the site has met."""

    rule: str
    value: float
    grade: int
    action: str  # what to do, in a sentence


class RiskGrade(msgspec.Struct, kw_only=True, tag_field="type", tag="risk-grade"):
    """One site's grade for one local day. The highest revision stands."""

    id: str
    site: str
    date: dt.date
    time: dt.datetime
    grade: int | None  # 1 to 5, the worse of `model_grade` and `rules_grade`; none with too little data for both
    score: float | None  # 0.5 to 5.5: the grade before rounding
    final: bool
    revision: int
    reason: str
    relative_risk: float | None = None  # expected fires over an average day's, where the model learned from fires
    drivers: list[Driver] = []  # the strongest first
    factors: dict[str, float | str] = {}  # the values that were used
    missing: list[str] = []
    out_of_range: list[str] = []  # beyond the training data, so graded as its nearest end
    ignored: list[str] = []  # given, but unknown to the model or impossible
    operations: Operations | None = None  # once a day that the service ran through has ended
    model: str = ""
    model_grade: int | None = None  # the learned part, from the factors
    rules_grade: int | None = None  # the stated rules' part, from how the site is run
    concerns: list[Concern] = []  # what to do first comes first


_DAYS = msgspec.json.Decoder(
    dict[str, Any] | Annotated[list[dict[str, Any]], msgspec.Meta(max_length=MAX_DAYS_PER_MESSAGE)]
)


def decode_factors(payload: bytes) -> list[SiteFactors]:
    """One day or a list of days. Factors stand under `factors`, or flat beside `date`. Raises msgspec.DecodeError.

    >>> decode_factors(b'{"date": "2027-01-02", "wind_mean_m_s": 3, "holiday": true}')[0].factors
    {'wind_mean_m_s': 3.0, 'holiday': 1.0}
    """
    days = _DAYS.decode(payload)
    return [_site_factors(day) for day in (days if isinstance(days, list) else [days])]


def _site_factors(message: dict[str, Any]) -> SiteFactors:
    header = {key: value for key in ("date", "site", "forecast") if (value := message.pop(key, None)) is not None}
    factors = msgspec.convert(message.pop("factors", {}), dict[str, Any]) | message
    factors = {
        name.strip().lower(): float(value) if isinstance(value, bool) else value for name, value in factors.items()
    }
    return msgspec.convert(header | {"factors": factors}, SiteFactors)
