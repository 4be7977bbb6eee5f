"""The places and hours in which an alarm would find no contact on duty."""

from collections.abc import Iterator
from itertools import groupby

from schemas.building.flaws import Flaw
from schemas.config.contacts import DAY_MINUTES, DAYS, WEEK_MINUTES, Contact, duty_minutes
from schemas.config.settings import Config
from schemas.names import DEFAULT_SITE, quoted
from streams.sinks.filters import covers_place

_SHOWN_GAPS = 7


def review_contacts(config: Config) -> Iterator[Flaw]:
    if not config.contacts:
        if config.sites and not config.webhooks:
            yield Flaw("with no contact or webhook, only an open console tells of a fire or an outage", certain=False)
        return
    named = [site for contact in config.contacts for site in contact.sites]
    for name in dict.fromkeys([*config.sites, *named] or [DEFAULT_SITE]):
        site = config.site(name)
        rooms_of: dict[tuple[Contact, ...], list[str]] = {}
        for room, settings in site.rooms.items() or [("", site.room(""))]:
            covering = (
                each for each in config.contacts if covers_place(each, name, [settings.storey], [settings.zone])
            )
            rooms_of.setdefault(tuple(covering), []).append(room)
        for contacts, rooms in rooms_of.items():
            if gaps := _gaps(contacts):
                where = f"site {name!r}" + f", in {quoted(rooms, 5)}," * (len(rooms_of) > 1)
                when = f"finds no contact on duty {gaps} ({site.time_zone})" if contacts else "has no contact"
                yield Flaw(f"an alarm at {where} {when}, so it would reach nobody who is meant to take it")
    if problem := config.notify.link_problem:
        yield Flaw(problem, certain=False)


def _gaps(contacts: tuple[Contact, ...]) -> str:
    """
    >>> _gaps((Contact("day", "URL", hours=("Mon-Sat", "Sun 06:00-22:00")),))
    'Sun 00:00 to Sun 06:00, Sun 22:00 to Mon 00:00'
    """
    covered = frozenset().union(*(duty_minutes(contact.hours) for contact in contacts))
    first = min(covered, default=0)  # so that a gap over the end of the week is one
    runs = groupby(range(first, first + WEEK_MINUTES), lambda minute: minute % WEEK_MINUTES in covered)
    gaps = [list(run) for is_covered, run in runs if not is_covered]
    shown = ", ".join(f"{_clock(gap[0])} to {_clock(gap[-1] + 1)}" for gap in gaps[:_SHOWN_GAPS])
    return shown + " and more" * (len(gaps) > _SHOWN_GAPS)


def _clock(minute: int) -> str:
    day, minute = divmod(minute % WEEK_MINUTES, DAY_MINUTES)
    return f"{DAYS[day][:3].title()} {minute // 60:02}:{minute % 60:02}"
