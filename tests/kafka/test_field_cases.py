"""What breaks fire warning systems in the field, each kind as a room of one site on real Kafka."""

import asyncio
import json
import time

from tests.streams.app.rig import Rig, by_node, ready
from tests.streams.stages.story import AIR, CALM, FIRE, START, calm_before, series, stamped

STEAM = {"pm25_ugm3": list(range(10, 701, 69)), "humidity_pct": list(range(45, 93, 5))}
GROWING = {"smoke_pct_m": list(range(30)), "co_ppm": list(range(0, 90, 3))}


def after_calm(count=30, base=CALM, **channels):
    return calm_before(base=base) + series(0, count, base=base, **channels)


RECORDED = {  # the readings, the number of alarms, and the kinds of fault
    "reset value": (after_calm(temperature_c=[22.1, 85.0, 22.1]), 0, []),
    "through the reset value": (after_calm(4, temperature_c=[61, 74, 85.0, 93]), 1, []),
    "error codes": (after_calm(temperature_c=[-127, -127, -127, 22]), 0, ["impossible-value"]),
    "saturation": (after_calm(base=AIR, pm25_ugm3=[200, 700, 1000]), 0, []),
    "saturation with CO": (after_calm(base=AIR, pm25_ugm3=[200, 700, 1000], co_ppm=GROWING["co_ppm"]), 1, []),
    "not a number": (after_calm(6, temperature_c="nan", co_ppm=80, smoke_pct_m=9), 1, ["impossible-value"]),
    "1970": (stamped(after_calm(6, smoke_pct_m=12, co_ppm=60), lambda t: t - START + 700), 1, ["wrong-clock"]),
    "ahead": (calm_before() + series(10**9, 1) + series(0, 30, **GROWING), 1, ["wrong-clock"]),
    "milliseconds": (stamped(after_calm(**GROWING), lambda t: int(t * 1000)), 1, []),
    "duplicate": (calm_before() + 2 * series(0, 1, smoke_pct_m=20, sequence=7) + series(10, 9), 0, []),
    "backlog": (calm_before() + series(-9000, 60) + series(-8400, 30, **GROWING) + series(0, 9), 1, []),
    "dead sensor": (series(0, 720, every_s=60, temperature_c=22.4375, co_ppm=0), 0, ["stuck-channel"]),
    "warm-up": (calm_before() + series(3600, 4, co_ppm=[400, 310, 240, 190]), 0, []),
    "steam": (after_calm(base=AIR, **STEAM), 0, []),
    "steam with CO": (after_calm(base=AIR, **STEAM, co_ppm=list(range(0, 31, 3))), 1, []),
    "wavering": (after_calm(180, smoke_pct_m=[16, 16, 16, 0, 0, 0] * 30), 1, []),
    "alarm bit": (series(0, 2, base={}, device_alarm=[False, True]), 1, []),
    "slow fire": (series(0, 400, every_s=60, smoke_pct_m=[k / 40 for k in range(400)]), 1, []),
    "one channel a message": (
        [{"time": r["time"], channel: r[channel]} for r in after_calm(**GROWING) for channel in CALM],
        1,
        [],
    ),
}


async def play_live(rig):
    """The cases that need real time between arrivals, until the gateway is missed."""
    for second in range(120):
        air = FIRE if second > 6 else CALM
        readings = [
            {"node": "stuck", "time": START, **air, "humidity_pct": 40 + second / 10},
            {"node": "set back", "time": time.time() - 3600 * (second > 1), **air},
        ]
        if second < 4:
            readings += [{"node": f"behind-{k}", "gateway": "gw", "device_alarm": k == 0} for k in range(3)]
        await rig.send(readings, key=by_node)
        if second > 9 and rig.found(kind="dead-gateway"):
            return
        await asyncio.sleep(1)


async def test_each_kind_gives_the_right_result(broker, prefix, start_worker, tmp_path):
    config = tmp_path / "settings.toml"
    config.write_text("".join(f"[sites.default.nodes.behind-{k}]\ninterval_s = 3\n" for k in range(3)))
    async with Rig(broker, prefix) as rig:
        await ready(start_worker("--config", config))
        await play_live(rig)
        await rig.send(
            [{**r, "node": name} for name, (readings, *_) in RECORDED.items() for r in readings], key=by_node
        )
        dead = await rig.event(kind="dead-gateway")
        await rig.settled("default")

        def outcome(node):
            alarms = [e for e in rig.found(node=node, level="alarm") if e["change"] in ("raised", "escalated")]
            return len(alarms), [fault["kind"] for fault in rig.found(node=node, type="fault", change="raised")]

        assert {name: outcome(name) for name in RECORDED} == {name: case[1:] for name, case in RECORDED.items()}
        assert outcome("stuck") == outcome("set back") == (1, ["wrong-clock"])
        assert rig.found(node="backlog", late=True) and not rig.found(node="set back", late=True)
        assert len(dead["nodes"]) == 3 and "lost" in rig.found(node="behind-0", level="alarm")[-1]["reason"]


async def test_an_operator_handles_an_alarm_from_the_command_line(broker, prefix, start_worker, emberwatch):
    async def run(*arguments, status=0):
        where = "--broker", broker, "--prefix", prefix, "--json"
        done = await asyncio.to_thread(emberwatch, *arguments, *where, status=status)
        return [json.loads(line) for line in done.stdout.splitlines()]

    async with Rig(broker, prefix) as rig:
        await ready(start_worker())
        await rig.send([{"site": "north", "node": "n", "room": "shop", "device_alarm": True}])
        name = (await rig.event(level="alarm"))["incident"]
        assert [event["incident"] for event in await run("incidents")] == [name]
        await run("acknowledge", "no-such-id", status=2)
        await run("acknowledge", name, "--by", "night shift")
        assert (await rig.event(change="acknowledged"))["by"] == "night shift"
        assert (await run("maintenance", "shop", "--site", "north", "--until", "2h"))[0]["until"]
        assert "needs its cause" in (await run("close", name, "--as", "nuisance", status=1))[0]["reason"]
        await run("close", name, "--as", "test")
        assert (await rig.event(change="closed"))["maintenance"] and await run("incidents") == []
        assert (await run("retire", "n", "--site", "north"))[0]["applied"]
