import json

from schemas.config.broker import Broker
from streams.kafka.history import past_records


async def test_a_file_of_many_batches_arrives_whole_and_in_order(broker, prefix, emberwatch, tmp_path):
    room, count = "r" * 200, 5001  # several batches to a write, and a last write of one message
    rows = "".join(f"n,north,{room},{1_800_000_000 + row},21\n" for row in range(count))
    (tmp_path / "day.csv").write_text(f"node,site,room,time,temperature_c\n{rows}")
    emberwatch("send", tmp_path / "day.csv", "--broker", broker, "--prefix", prefix)
    records = [record async for record in past_records(Broker(broker, prefix), "readings")]
    assert [json.loads(record.value)["time"] - 1_800_000_000 for record in records] == list(range(count))
    assert {(record.key, record.partition) for record in records} == {(b"north", records[0].partition)}
