"""Spans and moments that several parts measure by."""

DAY_S = 86_400.0
YEAR_2000_S = 946_684_800.0  # an earlier stamp is from a clock that was never set
YEAR_S = 365.25 * DAY_S
