"""A stage whose crash can be undone, so that one bad row cannot stop every worker in turn."""

import logging
from collections.abc import Callable, Iterator
from typing import Any, Generic, Protocol, TypeVar

from schemas.packing import Versioned, deserialize, serialize

log = logging.getLogger(__name__)

MOST_CRASHES = 100  # in one frame; then parts that crash are given up whole


class _Stateful(Protocol):
    state: Any


Stage = TypeVar("Stage", bound=_Stateful)
Part = TypeVar("Part")
Result = TypeVar("Result")


class Guarded(Generic[Stage]):
    def __init__(self, build: Callable[[Any], Stage], kind: type[Versioned], sealed: Any) -> None:
        self._build, self._kind = build, kind
        self.stage = self._open(sealed)

    def sift(
        self, step: Callable[[Stage, Part], Result], whole: Part, halve: Callable[[Part], list[Part]]
    ) -> Iterator[tuple[Part, Result | Exception]]:
        """Step through the whole in as few parts as will go. A part that crashes leaves the state as it was."""
        parts, crashes, backup = [whole], 0, b""
        while parts:
            part, backup = parts.pop(), backup or serialize(self.stage.state)
            try:
                result = step(self.stage, part)
            except Exception as error:
                self.stage, crashes = self._open(backup), crashes + 1
                if crashes == 1:
                    log.exception("The stage %s crashed again", type(self.stage).__name__)
                if halves := halve(part) if crashes < MOST_CRASHES else []:
                    parts += reversed(halves)
                    continue
                yield part, error
            else:
                yield part, result
            backup = b""

    def attempt(self, step: Callable[[Stage, Part], Result], part: Part) -> Result | Exception:
        return next(self.sift(step, part, lambda _: []))[1]

    def _open(self, sealed: Any) -> Stage:
        return self._build(None if sealed is None else deserialize(sealed, self._kind, "the stored state"))
