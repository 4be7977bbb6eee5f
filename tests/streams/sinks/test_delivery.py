"""Hours of a receiver's moods, on a clock that jumps."""

import asyncio
import selectors
from collections import Counter
from functools import partial
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from streams.sinks.delivery import Answer, Delivery, DeliveryQueue, Priority

HOUR_S = 3600
PRIORITIES = {"f": Priority.OTHER, "u": Priority.ROUTINE}


@pytest.fixture
def log():
    """Stands in for the metrics, and lists what was finished."""
    outcomes = Counter()
    return SimpleNamespace(outcomes=outcomes, finished=[], count=lambda _, outcome: outcomes.update([outcome]))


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


def play(log, arrivals, receiver, until_s):
    """`arrivals` are (second, id); an id is "subject.number". All are alarms, but for subjects that start with f
    (faults) or u (updates); an id that ends in "!" is an alarm there too.

    `receiver(id, second)` gives a result, or "hangs". Returns when each id was accepted, and every request.
    """
    accepted, requests = {}, []

    async def post(id_):
        now_s = asyncio.get_running_loop().time()
        requests.append((now_s, id_))
        result = receiver(id_, now_s)
        await asyncio.sleep(10 if result == "hangs" else 0.05)
        if result == "accepted":
            assert id_ not in accepted
            accepted[id_] = now_s
        return result if isinstance(result, Answer) else Answer("unavailable" if result == "hangs" else result)

    async def run():
        queue = DeliveryQueue("test", log)
        sending = asyncio.create_task(queue.run())
        for second, id_ in sorted(arrivals, key=lambda arrival: arrival[0]):
            await asyncio.sleep(second - asyncio.get_running_loop().time())
            priority = Priority.ALARM if id_.endswith("!") else PRIORITIES.get(id_[0], Priority.ALARM)
            queue.add(id_.split(".")[0], Delivery(id_, priority, partial(post, id_), partial(log.finished.append, id_)))
        await asyncio.sleep(until_s - asyncio.get_running_loop().time())
        assert not sending.done()

    with asyncio.Runner(loop_factory=JumpingLoop) as runner:
        runner.run(run())
    return accepted, requests


def in_order(ids):
    subjects = {}
    for id_ in ids:
        subjects.setdefault(id_.split(".")[0], []).append(int(id_.split(".")[1].rstrip("!")))
    return all(numbers == sorted(numbers) for numbers in subjects.values())


@pytest.mark.parametrize("mood", ["unavailable", "refused", "hangs"])
def test_hours_of_outage_lose_nothing_and_keep_the_order(log, mood):
    arrivals = [(300 * number, f"{subject}.{number}") for subject in "abc" for number in range(20)]
    accepted, _ = play(log, arrivals, lambda _, now_s: mood if now_s < 3 * HOUR_S else "accepted", 3 * HOUR_S + 30)
    assert len(accepted) == len(log.finished) == 60 and in_order(accepted)


def test_a_receiver_that_is_down_is_not_hammered_and_gets_alarms_first(log):
    arrivals = [(0, f"f{number}.0") for number in range(2000)] + [(100, "a.0")]
    accepted, requests = play(log, arrivals, lambda _, now_s: "unavailable" if now_s < 300 else "accepted", 420)
    assert sum(200 <= second < 300 for second, _ in requests) <= 400
    assert len(accepted) == 2001 and next(iter(accepted)) == "a.0" and accepted["a.0"] < 311


def test_a_flood_of_faults_does_not_delay_an_alarm(log):
    arrivals = [(0, f"f{number}.0") for number in range(2000)] + [(1, "a.0")]
    assert play(log, arrivals, lambda *_: "accepted", 2)[0]["a.0"] == 1


@pytest.mark.parametrize("mood", ["unavailable", "refused", "hangs"])
def test_one_bad_message_delays_no_other_incident_and_is_not_committed(log, mood):
    arrivals = [(0, "a.0"), (1, "b.0"), (100, "c.0")]
    accepted, _ = play(log, arrivals, lambda id_, _: mood if id_ == "a.0" else "accepted", 2 * HOUR_S)
    assert accepted == {"b.0": 1, "c.0": 100}
    assert log.finished == ["b.0", "c.0"]


def test_an_escalation_overtakes_refused_warnings(log):
    arrivals = [(second, f"a.{second}") for second in range(4)]
    accepted, requests = play(log, arrivals, lambda id_, _: "refused" if id_ < "a.2" else "accepted", 600)
    assert list(accepted) == ["a.2", "a.3"] and 30 < accepted["a.2"] < 42
    assert requests[-1][1] == "a.3" and log.outcomes["refused"] == 2 and len(log.finished) == 4


def test_a_message_is_given_up_after_an_hour_in_which_others_were_accepted(log):
    arrivals = [(0, "a.0")] + [(60 * number, f"b.{number}") for number in range(1, 10)]
    _, requests = play(log, arrivals, lambda id_, _: "refused" if id_ == "a.0" else "accepted", 2 * HOUR_S)
    assert HOUR_S < requests[-1][0] < HOUR_S + 100
    assert log.outcomes["refused"] == 1 and len(log.finished) == 10


def test_retry_after_is_obeyed(log):
    busy = Answer("unavailable", retry_after="40")
    _, requests = play(log, [(0, "a.0")], lambda _, now_s: busy if now_s < 1 else "accepted", 60)
    assert [round(second) for second, _ in requests] == [0, 40]


@given(st.lists(st.tuples(st.integers(0, 60), st.sampled_from("abfu")), max_size=20), st.randoms(use_true_random=True))
def test_any_moods_keep_the_order_and_the_last_word(log, events, random):
    log.finished.clear()
    arrivals = [
        (second, f"{subject}.{number}" + "!" * (number % 3 == 2))
        for number, (second, subject) in enumerate(sorted(events))
    ]
    moods = ["accepted", "refused", "refused", "refused", "unavailable", "limited", "hangs"]
    accepted, _ = play(log, arrivals, lambda _, now_s: random.choice(moods) if now_s < 200 else "accepted", 240)
    assert in_order(accepted)
    assert sorted(log.finished) == sorted(id_ for _, id_ in arrivals)
    assert set({id_[0]: id_ for _, id_ in arrivals}.values()) <= set(accepted)


def rate_limited(every_s):
    free_s = 0.0

    def receiver(_, now_s):
        nonlocal free_s
        if now_s < free_s:
            return "limited"
        free_s = now_s + every_s
        return "accepted"

    return receiver


@pytest.mark.parametrize("alarm", ["a.0", "u0.9!"])
def test_under_a_rate_limit_a_new_alarm_takes_the_next_free_turn(log, alarm):
    updates = [(0, f"u{subject}.{number}") for subject in range(8) for number in range(5)]
    accepted, _ = play(log, [*updates, (21, alarm)], rate_limited(5), 600)
    assert next(id_ for id_, second in accepted.items() if second > 21) == alarm and accepted[alarm] < 37
    assert in_order(accepted) and len(log.finished) == 41
    assert len(accepted) + log.outcomes["superseded"] == 41 and bool(log.outcomes["superseded"]) == (alarm != "a.0")


def test_an_alarm_that_always_hangs_holds_back_updates_only_for_a_while(log):
    arrivals = [(0, "a.0"), (15, "u.0"), (100, "u.1")]
    accepted, _ = play(log, arrivals, lambda id_, _: "hangs" if id_ == "a.0" else "accepted", 200)
    assert accepted == {"u.0": pytest.approx(40), "u.1": 100}


def test_nothing_is_sent_or_given_up_after_410(log, caplog):
    _, requests = play(log, [(0, "a.0"), (5, "b.0"), (9, "f.0")], lambda *_: "gone", 2 * HOUR_S)
    assert len(requests) == log.outcomes["gone"] == 1 and not log.finished and "STOPPED" in caplog.text
