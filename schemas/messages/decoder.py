"""A batch of one topic's messages, as readings, requests and refusals."""

from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np

from schemas.commands import Command
from schemas.config.settings import Config
from schemas.frames import Readings, Request
from schemas.messages.reading import Reading, by_site
from schemas.packing import Array
from schemas.risk import SiteFactors


class Decoded(msgspec.Struct):
    readings: dict[str, tuple[Readings, Array]] = {}  # by site, with each row's place among the payloads
    requests: list[tuple[int, Request]] = []
    refused: list[tuple[int, str]] = []


class Decoder:
    def __init__(self, config: Config) -> None:
        kinds = {"readings": Reading | list[Reading], "commands": Command, "site-factors": SiteFactors}
        self._decoders: dict[str, Any] = {config.broker.topic(n): msgspec.json.Decoder(k) for n, k in kinds.items()}
        self.topics = list(self._decoders)

    def needs_headers(self, topic: str) -> bool:
        return False

    def decode(
        self, topic: str, payloads: Sequence[bytes | None], arrival_s: Array, headers: Sequence[Any] | None = None
    ) -> Decoded:
        decoded, rows, places = Decoded(), [], []
        for place, payload in enumerate(payloads):
            try:
                body = self._decoders[topic].decode(payload or b"")
            except ValueError as error:
                decoded.refused.append((place, str(error)))
                continue
            for item in body if isinstance(body, list) else [body]:
                if isinstance(item, Reading):
                    rows.append(item)
                    places.append(place)
                else:
                    decoded.requests.append((place, Request(float(arrival_s[place]), item)))
        decoded.readings = by_site(rows, np.array(places, np.int64), arrival_s)
        return decoded
