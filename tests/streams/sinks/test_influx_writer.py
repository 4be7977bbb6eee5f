import asyncio
import json
from contextlib import aclosing

import pytest

from schemas.config.outputs import Influx
from streams.sinks import failures
from streams.sinks.influx.writer import Writer

LINES = [f"m,n={number} x=1.5 {number}" for number in range(100)]
TOKEN = "very-secret-token"


@pytest.fixture
def write(tally, monkeypatch):
    monkeypatch.setattr(failures, "FIRST_WAIT_S", 0.001)

    async def run(server, lines, bucket="b"):
        async with aclosing(Writer(Influx(server.url, bucket=bucket), TOKEN, tally)) as writer:
            await asyncio.wait_for(writer.write(lines), 30)

    return run


@pytest.mark.parametrize("bad", ['m,n=x x="text" 1', "m,n=x x=1 99999999999999999", "m,n= x"])
async def test_influxdb_keeps_all_but_a_refused_point(write, tally, scripted, influxdb, database, bad):
    server = scripted(influxdb.as_version_2)
    await write(server, LINES[:1], database)
    await write(server, [*LINES[1:40], bad, *LINES[40:]], database)
    assert len(influxdb.query(database, "SELECT x FROM m")) == 100
    assert tally.outcomes == {"delivered": 100, "refused": 1}


async def test_a_server_that_refuses_whole_batches_gets_them_in_halves(write, tally, scripted, caplog):
    def answer(request):
        if b"n=17 " in request.body:
            return 400, {}, json.dumps({"message": f"unable to parse; you sent {TOKEN}"}).encode()
        return 413 if len(request.body) > 500 else 204

    server = scripted(answer)
    await write(server, LINES)
    stored = [line for request in server.accepted for line in request.body.decode().splitlines() if line[0] == "m"]
    assert stored == LINES[:17] + LINES[18:]
    assert tally.outcomes == {"delivered": 99, "refused": 1}
    assert "unable to parse" in caplog.text and TOKEN not in caplog.text
    assert server.requests[0].headers["authorization"] == f"Token {TOKEN}"


@pytest.mark.parametrize("status", [200, 307, 400, 401, 404, 429, 500, 503])
async def test_a_server_that_takes_nothing_costs_no_point(write, tally, scripted, status):
    elsewhere = scripted()
    server = scripted(lambda _: (status, {"location": elsewhere.url}, b"") if tally.outcomes["failed"] < 3 else 204)
    await write(server, LINES)
    assert server.requests[-1].body.decode().splitlines() == LINES
    assert tally.outcomes == {"failed": 3, "delivered": 100}
    assert not elsewhere.requests


@pytest.mark.parametrize("rest", ["", " for database: 9f282d63c7d3a5c0 for retention policy: autogen"])
async def test_dropped_points_are_counted_whatever_follows_the_count(write, tally, scripted, rest):
    message = f'failure writing points to database: partial write: field "dropped=2" conflicts dropped=40{rest}'
    await write(scripted(lambda _: (422, {}, json.dumps({"message": message}).encode())), LINES)
    assert tally.outcomes == {"delivered": 60, "refused": 40}
