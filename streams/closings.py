"""Keeps a closed incident closed for whoever reads the events."""

from collections import OrderedDict
from datetime import datetime

from schemas.events import IncidentEvent
from streams.bounded import remember

REMEMBERED = 50_000


class Closings:
    """When incidents were closed.

    A worker that goes over the site log again with other settings, or as another release, may tell an incident's past
    under new ids. Its end keeps its id and is dropped as a repeat, which would leave the incident open for good.
    """

    def __init__(self) -> None:
        self._times: OrderedDict[str, datetime] = OrderedDict()

    def admit(self, event: object) -> bool:
        """False for what an incident was before it was closed."""
        if not isinstance(event, IncidentEvent):
            return True
        if event.change == "closed":
            if event.incident not in self._times:
                remember(self._times, event.incident, event.time, REMEMBERED)
            return True
        if event.incident in self._times and event.time <= self._times[event.incident]:
            return False
        self._times.pop(event.incident, None)
        return True
