"""A day's factors coming in, and its fire-risk grade going out."""

import datetime as dt

import msgspec

from schemas.names import DEFAULT_SITE, Name


class SiteFactors(msgspec.Struct, kw_only=True, tag_field="command", tag="factors"):
    """Some or all of one local day's factors."""

    date: dt.date
    factors: dict[str, float | str | None]
    site: Name = DEFAULT_SITE
    forecast: bool = False


class RiskGrade(msgspec.Struct, kw_only=True, tag_field="type", tag="risk-grade"):
    """One site's grade for one local day. The highest revision stands."""

    id: str
    site: str
    date: dt.date
    time: dt.datetime
    grade: int | None
    score: float | None
    final: bool
    revision: int
    reason: str
