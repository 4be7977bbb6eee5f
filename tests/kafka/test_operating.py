"""A walk test and a fire that spreads, operated from the command line."""

import asyncio
import json
import time

from tests.streams.app.rig import Rig, ready

SETTINGS = """
[sites.north.rooms]
a = { zone = "east", storey = "L1", neighbours = ["b"] }
b = { zone = "east", storey = "L1" }
c = { zone = "west", storey = "L1" }
d = { zone = "west", storey = "L1" }
"""


async def test_an_operator_tests_a_zone_and_closes_a_fire(broker, prefix, start_worker, emberwatch, tmp_path):
    async def run(*arguments, status=0):
        options = "--broker", broker, "--prefix", prefix
        return (await asyncio.to_thread(emberwatch, *arguments, *options, status=status)).stdout

    async def switch(on, *nodes):
        await rig.send([[{"site": "north", "node": node, "time": time.time(), "device_alarm": on} for node in nodes]])
        await rig.settled("north")

    (tmp_path / "settings.toml").write_text(SETTINGS)
    async with Rig(broker, prefix) as rig:
        await ready(start_worker("--config", tmp_path / "settings.toml"))
        await switch(False, *"abcd")
        await run("walk-test", "start", "--site", "north", "--zone", "west", "--for", "30m", "--by", "Eve")
        await switch(True, "c")
        await rig.event(room="c", test=True)
        assert "Not yet reset: c\n" in await run("walk-test", "status")
        await switch(False, "c")
        assert "1 of 2 nodes passed\n  d/d: not tested" in await run("walk-test", "status")
        await run("walk-test", "end")
        record = json.loads(await run("walk-test", "report", "--json", "--out", tmp_path / "test.html"))
        assert [node["result"] for node in record["nodes"]] == ["passed", "not tested"] and record["ended"]
        assert "Eve" in (tmp_path / "test.html").read_text() and not rig.found(type="incident", test=False)

        await switch(True, "a", "b")
        origin = (await rig.event(room="b", origin_room="a"))["origin_incident"]
        assert "rooms a and b are closed" in await run("close", origin, "--as", "test", "--whole-fire", "--by", "Ana")
        assert "Ana has closed it already" in await run("close", origin, "--as", "fire", status=1)
        assert "now fire" in await run("correct", origin, "--as", "fire")
        assert "zone east" in (await run("maintenance", "--site", "north", "--zone", "east", "--until", "2h")).lower()
