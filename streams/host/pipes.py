"""The features and evidence topics, as the worker that holds a partition sees them.

Both ends of each are in that worker, and a snapshot covers both. So it reads only what it has written since it got
the partition, and whatever an earlier or a frozen holder wrote is passed over.
"""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any, TypeVar

from schemas.packing import Versioned, deserialize
from streams.host.outbox import Outbox
from streams.host.pieces import Assembly
from streams.host.reader import Place, Reader

PIPE_BYTES = 8 << 20
V = TypeVar("V", bound=Versioned)


class Pipes:
    def __init__(self, reader: Reader, outbox: Outbox, writer: str) -> None:
        self._reader, self._outbox, self._writer = reader, outbox, writer.encode()
        self._unread: dict[Place, list[int]] = {}  # from and to
        self._assemblies: dict[Place, Assembly] = defaultdict(Assembly)

    async def write(self, records: Iterable[tuple[Place, Versioned]]) -> None:
        pieces = (piece for place, record in records for piece in self._outbox.internal(place, record))
        for receipt in await self._outbox.write(pieces):
            self._unread.setdefault(receipt.topic_partition, [receipt.offset, 0])[1] = receipt.offset + 1

    async def read(self, topics: Iterable[str], kind: type[V]) -> list[tuple[int, V]]:
        """What has been written to these topics, with its partition. What cannot be had now stays for next time."""
        records: list[tuple[int, V]] = []
        while positions := {place: span[0] for place, span in self._unread.items() if place[0] in topics}:
            batches = await self._reader.fetch(positions, PIPE_BYTES)
            for batch in batches:
                records += [
                    (batch.place[1], deserialize(each, kind)) for each in self._whole(batch.place, batch.records)
                ]
                span = self._unread[batch.place]
                span[0] = batch.next_offset
                if span[0] >= span[1]:
                    del self._unread[batch.place]
            if all(batch.next_offset == positions[batch.place] for batch in batches):
                break
        return records

    def _whole(self, place: Place, records: list[Any]) -> Iterable[bytes]:
        ours = (record for record in records if (record.key or b"").startswith(self._writer))
        return filter(None, (self._assemblies[place].add(record.key, record.value) for record in ours))
