"""Seeded sensors at forty times their real pace, with fires, and an operator who answers each."""

import asyncio
import random
from itertools import count

from tests.streams.app.rig import by_node

KEYED, UNKEYED = ("north", "east", "harbour"), ("south", "west", "airport")
SITES = KEYED + UNKEYED
TICK_S, STEP_S, BEGINNING_S = 0.25, 10, 1_700_000_000
STAMPS_END_S = BEGINNING_S + 10_000_000  # later times are those of arrival
FIRE_TICKS = 24
POISON = (None, b"Online", b"[]", b"\xff\xfe", b'{"node": "half')


class Load:
    def __init__(self, rig, seed, nodes_per_site):
        self.rig, self.random, self.running = rig, random.Random(seed), True
        self.sent, self.poisoned, self._answered = [], set(), set()
        self._nodes = [(site, f"{site}-{n}", None) for site in SITES for n in range(nodes_per_site)]
        self._normal = {}

    async def run(self):
        for tick in count():
            if not self.running:
                return
            self._kindle(tick)
            readings = [self._reading(*node, tick) for node in self._nodes]
            await asyncio.gather(
                self._send([each for each in readings if each["site"] in KEYED], key=by_node),
                self._send([each for each in readings if each["site"] in UNKEYED]),
            )
            await asyncio.sleep(TICK_S / 2)
            await self._answer()
            await asyncio.sleep(TICK_S / 2)

    async def poison(self):
        self.poisoned |= {
            f"{at.topic}:{at.partition}:{at.offset}" for at in await self.rig.send(POISON, key=lambda _: b"poison")
        }

    def readings(self):
        return {(m["site"], m["node"], m["battery_pct"]): m["time"] for m in self.sent if "command" not in m}

    def in_order_of_arrival(self):
        return sorted(self.sent, key=lambda message: message["received"])

    def _kindle(self, tick):
        """A node burns once at most."""
        place = self.random.randrange(len(self._nodes))
        site, node, lit = self._nodes[place]
        if tick % 3 == 0 and lit is None:
            self._nodes[place] = site, node, tick + 8

    def _reading(self, site, node, lit, tick):
        """Each node has a normal of its own, so that a lost baseline shows in its events."""
        normal = self._normal.setdefault(node, (self.random.uniform(15, 28), self.random.uniform(0, 3)))
        burning = tick - lit if lit is not None and 0 <= tick - lit < FIRE_TICKS else 0
        return {
            "site": site,
            "node": node,
            "battery_pct": 50 + tick / 256,  # tells the reading even where its time has been put right
            "time": BEGINNING_S + STEP_S * tick,
            "temperature_c": round(normal[0] + self.random.gauss(0, 0.1) + 1.5 * burning, 2),
            "smoke_pct_m": round(abs(self.random.gauss(0, 0.02)) + 0.04 * burning**2, 2),
            "co_ppm": round(normal[1] + abs(self.random.gauss(0, 0.1)) + 4 * burning, 1),
        }

    async def _answer(self):
        """Acknowledge each alarm; close half of those that have subsided, and leave the others latched.

        A keyed site's readings do not wait for the commands topic, so there the operator waits until the order of the
        two no longer matters.
        """
        for event in self.rig.found(type="incident", level="alarm"):
            order = {"site": event["site"], "incident": event["incident"], "by": "operator"}
            if (event["subsided"] or event["site"] in UNKEYED) and self._is_first("acknowledge", event):
                await self._send([order | {"command": "acknowledge"}], topic="commands")
            elif event["subsided"] and self._is_first("close", event) and self.random.random() < 0.5:
                await self._send([order | {"command": "close", "verdict": "fire"}], topic="commands")

    def _is_first(self, command, event):
        known = (command, event["incident"]) in self._answered
        self._answered.add((command, event["incident"]))
        return not known

    async def _send(self, messages, **options):
        receipts = await self.rig.send(messages, **options)
        self.sent += [each | {"received": at.timestamp / 1000} for each, at in zip(messages, receipts, strict=True)]
