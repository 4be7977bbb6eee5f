"""Hours of a receiver's moods, on a clock that jumps."""

import asyncio
import selectors
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from streams.sinks.webhook.outbox import Outbox, Parcel
from streams.sinks.webhook.receiver import Answer

HOUR_S = 3600


class JumpingLoop(asyncio.SelectorEventLoop):
    def __init__(self):
        self.now_s = 0.0
        selector = selectors.DefaultSelector()
        selector.select = self.jump
        super().__init__(selector)

    def jump(self, timeout_s):
        self.now_s += timeout_s
        return []

    def time(self):
        return self.now_s


def play(share, arrivals, receiver, until_s):
    """`arrivals` are (second, id); an id is "subject.number", and subjects that start with f are faults.

    `receiver(id, second)` gives a result, or "hangs". Returns when each id was accepted, and every request.
    """
    accepted, requests = {}, []

    async def post(id_, _):
        now_s = asyncio.get_running_loop().time()
        requests.append((now_s, id_))
        result = receiver(id_, now_s)
        await asyncio.sleep(10 if result == "hangs" else 0.05)
        if result == "accepted":
            assert id_ not in accepted
            accepted[id_] = now_s
        return result if isinstance(result, Answer) else Answer("unavailable" if result == "hangs" else result)

    async def run():
        outbox = Outbox(share, post)
        sending = asyncio.create_task(outbox.run())
        for second, id_ in sorted(arrivals, key=lambda arrival: arrival[0]):
            await asyncio.sleep(second - asyncio.get_running_loop().time())
            record = SimpleNamespace(topic="alarms", partition=0, offset=id_)
            outbox.add(id_.split(".")[0], not id_.startswith("f"), Parcel(record, id_, b""))
        await asyncio.sleep(until_s - asyncio.get_running_loop().time())
        assert not sending.done()

    with asyncio.Runner(loop_factory=JumpingLoop) as runner:
        runner.run(run())
    return accepted, requests


def in_order(ids):
    subjects = {}
    for id_ in ids:
        subjects.setdefault(id_.split(".")[0], []).append(int(id_.split(".")[1]))
    return all(numbers == sorted(numbers) for numbers in subjects.values())


@pytest.mark.parametrize("mood", ["unavailable", "refused", "hangs"])
def test_hours_of_outage_lose_nothing_and_keep_the_order(share, mood):
    arrivals = [(300 * number, f"{subject}.{number}") for subject in "abc" for number in range(20)]
    accepted, _ = play(share, arrivals, lambda _, now_s: mood if now_s < 3 * HOUR_S else "accepted", 3 * HOUR_S + 30)
    assert len(accepted) == len(share.finished) == 60 and in_order(accepted)


def test_a_receiver_that_is_down_is_not_hammered_and_gets_alarms_first(share):
    arrivals = [(0, f"f{number}.0") for number in range(2000)] + [(100, "a.0")]
    accepted, requests = play(share, arrivals, lambda _, now_s: "unavailable" if now_s < 300 else "accepted", 400)
    assert sum(200 <= second < 300 for second, _ in requests) <= 400
    assert len(accepted) == 2001 and accepted["a.0"] < 311


def test_a_flood_of_faults_does_not_delay_an_alarm(share):
    arrivals = [(0, f"f{number}.0") for number in range(2000)] + [(1, "a.0")]
    assert play(share, arrivals, lambda *_: "accepted", 2)[0]["a.0"] == 1


@pytest.mark.parametrize("mood", ["unavailable", "refused", "hangs"])
def test_one_bad_message_delays_no_other_incident_and_is_not_committed(share, mood):
    arrivals = [(0, "a.0"), (1, "b.0"), (100, "c.0")]
    accepted, _ = play(share, arrivals, lambda id_, _: mood if id_ == "a.0" else "accepted", 2 * HOUR_S)
    assert accepted == {"b.0": 1, "c.0": 100}
    assert [record.offset for record in share.finished] == ["b.0", "c.0"]


def test_an_escalation_overtakes_refused_warnings(share):
    arrivals = [(second, f"a.{second}") for second in range(4)]
    accepted, requests = play(share, arrivals, lambda id_, _: "refused" if id_ < "a.2" else "accepted", 600)
    assert list(accepted) == ["a.2", "a.3"] and 30 < accepted["a.2"] < 42
    assert requests[-1][1] == "a.3" and share.outcomes["refused"] == 2 and len(share.finished) == 4


def test_a_message_is_given_up_after_an_hour_in_which_others_were_accepted(share):
    arrivals = [(0, "a.0")] + [(60 * number, f"b.{number}") for number in range(1, 10)]
    _, requests = play(share, arrivals, lambda id_, _: "refused" if id_ == "a.0" else "accepted", 2 * HOUR_S)
    assert HOUR_S < requests[-1][0] < HOUR_S + 100
    assert share.outcomes["refused"] == 1 and len(share.finished) == 10


def test_retry_after_is_obeyed(share):
    busy = Answer("unavailable", retry_after="40")
    _, requests = play(share, [(0, "a.0")], lambda _, now_s: busy if now_s < 1 else "accepted", 60)
    assert [round(second) for second, _ in requests] == [0, 40]


@given(st.lists(st.tuples(st.integers(0, 60), st.sampled_from("abf")), max_size=20), st.randoms(use_true_random=True))
def test_any_moods_keep_the_order_and_the_last_word(share, events, random):
    share.finished.clear()
    arrivals = [(second, f"{subject}.{number}") for number, (second, subject) in enumerate(sorted(events))]
    moods = ["accepted", "refused", "refused", "refused", "unavailable", "hangs"]
    accepted, _ = play(share, arrivals, lambda _, now_s: random.choice(moods) if now_s < 200 else "accepted", 240)
    assert in_order(accepted)
    assert sorted(record.offset for record in share.finished) == sorted(id_ for _, id_ in arrivals)
    assert set({id_[0]: id_ for _, id_ in arrivals}.values()) <= set(accepted)
