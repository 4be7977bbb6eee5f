"""Whether a reading is new, a copy or old, and what time it really has."""

from typing import Any, NamedTuple

import numpy as np

from models.compiling import helper, kernel, max, min
from schemas.channels import DEVICE_ALARM, SIGNALS
from schemas.frames import NO_SEQUENCE, Readings
from schemas.packing import Array
from schemas.times import DAY_S, YEAR_2000_S

LIVE, DELAYED, BACKLOG, COPY = range(4)  # DELAYED is old but in order, as when a gateway empties its buffer
GOOD, TOO_EARLY, AHEAD, STUCK, SET_BACK, UNSTAMPED, BEHIND = range(7)
CLOCK_TROUBLES = {
    TOO_EARLY: "stamps its readings before the year 2000, so their arrival time is used",
    AHEAD: "stamps its readings in the future, so their arrival time is used",
    STUCK: "keeps sending the same stamp, or nearly, so arrival time is used",
    SET_BACK: "had its clock set back; the new time is followed",
    BEHIND: "sends readings that are over 10 minutes old: its clock is slow, or a queue would hold its alarms back",
}

SKEW_S = 60.0  # a stamp may be this far ahead of its arrival
SHUFFLE_S = 30.0  # a reading only this much older than the newest still counts as live
DELAY_S = 600.0  # more lag than usual by this much makes a reading late; gateways that batch stay under it
TOGETHER_S = 0.5  # readings that arrive closer than this came in one burst
SPREAD_S = 5.0  # the same stamp again after this long is no longer one uplink by two ways
RESEND_S = 120.0  # a later repeat may be a new reading, from a clock or a count that has restarted or stands still
LONGEST_STEP_S, LONGEST_GAP_S = 300.0, DAY_S  # that a wrong clock is believed on: at first, and once it runs on
BURST_STEP_S, FLUSH_STEP_S = 0.008, 0.002  # no sensor measures this often: for half a second, and for longer
UNSET_LAG_S, USUAL_UNSET_LAG_S = 30 * DAY_S, DAY_S  # a clock this far behind, once or always, may restart at each boot
LEAST_BUFFERED = 5  # measurements that a pause must have room for, if a slower burst after it is to be a buffer
BUFFER_CHANGES = 2  # of one channel in such a burst. A bridge that repeats a device's state changes each once
SAME_PACE = 0.02  # a lag that grows by a larger share of each step does not become the usual one
USUAL_STEP_S = 10.0  # between readings in a burst, when nothing else tells
MOST_ECHOES = 2  # with no stamp to tell them apart, this many repeats at once are copies and the rest are readings
MOST_COPIES = 8  # of one stamped reading at once; gateways seldom overlap more
MOST_IN_ONE_STAMP = 12  # values of one channel
STILL_S, STILL_FOR_S, STILL_REPORTS = 2.0, 20.0, 3  # a clock that moves no more through this is stuck
GOOD_STAMPS_TO_CLEAR = 10
REMEMBERED = 8
_FIRE_COLUMNS = np.array(SIGNALS)

CLOCK = np.dtype(
    [
        ("arrival_s", "f8"),  # of the last live reading
        ("steady_s", "f8"),
        ("newest_s", "f8"),  # the newest good stamp
        ("shift_s", "f8"),  # from a good stamp to the steady clock
        ("lag_s", "f8"),  # the usual time from stamp to arrival
        ("last_stamp_s", "f8"),  # of the last reading of any kind
        ("last_arrival_s", "f8"),  # when that stamp first came, or was last repeated
        ("backlog_stamp_s", "f8"),
        ("backlog_arrival_s", "f8"),
        ("backlog_steady_s", "f8"),
        ("burst_stamp_s", "f8"),  # of the first reading of the last burst
        ("burst_arrival_s", "f8"),
        ("still_stamp_s", "f8"),  # the first of the last stamps that have hardly moved
        ("still_since_s", "f8"),
        ("delayed_since_s", "f8"),  # or 0
        ("given_s", "f8"),  # the last time that stood in for a broken stamp
        ("run_s", "f4"),  # how long live readings have come without a pause
        ("run", "u4"),  # how many measurements have
        ("last_run", "u4"),
        ("step_s", "f4"),  # between the last two live arrivals
        ("pace_s", "f4"),  # between measurements before that; it falls slowly
        ("borrowed_s", "f4"),  # how far the last burst has put the steady clock ahead of arrival
        ("channels", "u2"),  # a bit for each that has come under the last stamp, since one of them came again
        ("live_channels", "u2"),  # that have come with the newest stamps, in this span of DELAY_S
        ("earlier_live_channels", "u2"),  # and in the one before
        ("was_stale", "?"),
        ("digests", "u1", (len(_FIRE_COLUMNS),)),  # of the last values
        ("changes", "u1", (len(_FIRE_COLUMNS),)),  # of those in this burst, counted up to BUFFER_CHANGES
        ("rounds", "u1"),  # how often one has come again
        ("echoes", "u1"),
        ("fingerprints", "i4", (REMEMBERED,)),
        ("backlog_fingerprint", "i4"),
        ("first_came_s", "u4", (REMEMBERED,)),
        ("next_fingerprint", "u1"),
        ("repeats", "u1"),
        ("still_reports", "u1"),
        ("last_verdict", "u1"),
        ("trouble", "u1"),
        ("good_stamps", "u1"),
    ],
)


class Timed(NamedTuple):
    kind: Array
    time_s: Array
    steady_s: Array
    trouble: Array  # what is wrong with the node's clock as of this row, or GOOD
    is_news: Array  # a reading that was stamped no later than an earlier one does not show that its node still works
    goes_back: Array  # in a backlog that comes newest first


def new_nodes(count: int) -> Array:
    nodes = np.zeros(count, CLOCK)
    for field in ("arrival_s", "newest_s", "last_stamp_s", "backlog_stamp_s", "burst_stamp_s"):
        nodes[field] = np.nan
    nodes["lag_s"] = np.inf
    nodes["fingerprints"] = -1
    return nodes


def place_in_time(nodes: Array, node: Array, readings: Readings) -> Timed:
    rows = len(node)
    timed = Timed(*(np.empty(rows, kind) for kind in (np.int8, float, float, np.uint8, bool, bool)))
    values, bits = readings.values, readings.values.view(np.int32)
    if readings.flags:  # a message that differs only in a bit is no copy
        bits = bits.copy()
        bits[:, -1] ^= readings.flags.digests()
    _place(nodes, node, readings.stamp_s, readings.arrival_s, readings.sequence, values, bits, *timed)
    return timed


@kernel
def _place(
    nodes: Array,
    node: Array,
    stamps_s: Array,
    arrivals_s: Array,
    sequences: Array,
    values: Array,
    bits: Array,
    kind: Array,
    time_s: Array,
    steady_s: Array,
    trouble: Array,
    is_news: Array,
    goes_back: Array,
) -> None:
    for row in range(len(node)):
        clock, stamp_s, arrival_s = nodes[node[row]], stamps_s[row], arrivals_s[row]
        if _is_copy(clock, stamp_s, arrival_s, sequences[row], bits[row], values[row, DEVICE_ALARM] == 1):
            kind[row] = COPY
            continue
        channels = _channels(values[row])
        again = _measures_again(clock, stamp_s, channels)
        verdict = _judge_stamp(clock, stamp_s, arrival_s, again)
        is_old = verdict == GOOD and clock["newest_s"] - stamp_s > SHUFFLE_S
        is_stale = verdict == GOOD and stamp_s <= clock["newest_s"]
        is_news[row] = not (is_stale and clock["was_stale"])  # the first may be of a clock that was set back
        clock["was_stale"] = is_stale
        goes_back[row] = is_old and not stamp_s > clock["backlog_stamp_s"]
        if is_old:
            # Some devices send their history newest first; time passes either way.
            step_s, waited_s = abs(stamp_s - clock["backlog_stamp_s"]), arrival_s - clock["backlog_arrival_s"]
            if not np.isnan(step_s):
                is_still = waited_s >= TOGETHER_S and step_s < min(STILL_S, waited_s / 10)
                clock["backlog_steady_s"] += min(waited_s, LONGEST_STEP_S) if is_still else step_s
            clock["backlog_stamp_s"], clock["backlog_arrival_s"] = stamp_s, arrival_s
            if _keeps_pace(step_s, waited_s) and _has_its_own_clock(clock, stamp_s, channels):
                verdict, again, is_news[row] = UNSTAMPED, False, True
        else:
            _note_live(clock, stamp_s, channels)
        if is_old and verdict == GOOD:
            kind[row], time_s[row], steady_s[row] = BACKLOG, stamp_s, clock["backlog_steady_s"]
        else:
            _count_changes(clock, arrival_s, values[row], bits[row])
            kind[row], time_s[row] = _advance(clock, verdict, stamp_s, arrival_s, again)
            steady_s[row] = clock["steady_s"]
            clock["delayed_since_s"] = (clock["delayed_since_s"] or arrival_s) if kind[row] == DELAYED else 0
            if kind[row] == DELAYED and is_news[row] and arrival_s - clock["delayed_since_s"] > DELAY_S:
                verdict = BEHIND
        new_stamp = stamp_s != clock["last_stamp_s"]
        if new_stamp:
            clock["last_stamp_s"], clock["last_arrival_s"], clock["repeats"] = stamp_s, arrival_s, 0
        if arrival_s - clock["burst_arrival_s"] >= TOGETHER_S:
            clock["burst_stamp_s"], clock["burst_arrival_s"] = stamp_s, arrival_s

        if verdict in (GOOD, UNSTAMPED):
            clock["good_stamps"] = min(clock["good_stamps"] + new_stamp, GOOD_STAMPS_TO_CLEAR)
            if clock["good_stamps"] == GOOD_STAMPS_TO_CLEAR:
                clock["trouble"] = GOOD
        else:
            clock["good_stamps"], clock["trouble"] = 0, clock["trouble"] or verdict
        trouble[row] = clock["trouble"]


@helper
def _is_copy(clock: Any, stamp_s: float, arrival_s: float, sequence: int, bits: Array, in_alarm: bool) -> bool:
    counted, stamped = sequence != NO_SEQUENCE, not np.isnan(stamp_s)
    fingerprint = sequence if counted else int(stamp_s * 1000) if stamped else 0
    for channel_bits in bits:
        fingerprint = (fingerprint ^ channel_bits) * 1_099_511_628_211
        fingerprint ^= fingerprint >> 29
    fingerprint &= 0x7FFF_FFFF
    if counted and not in_alarm and clock["newest_s"] - stamp_s > SHUFFLE_S:  # it would confirm itself in the backlog
        if fingerprint == clock["backlog_fingerprint"] and stamp_s == clock["backlog_stamp_s"]:
            return True
        clock["backlog_fingerprint"] = fingerprint
    for entry in range(REMEMBERED):
        if clock["fingerprints"][entry] == fingerprint:
            break
    else:
        entry = clock["next_fingerprint"]
        clock["fingerprints"][entry], clock["first_came_s"][entry] = fingerprint, max(arrival_s, 0)
        clock["next_fingerprint"], clock["echoes"] = (entry + 1) % REMEMBERED, 0
        return False

    # Only a copy of the newest reading could confirm itself, and a device's own alarm needs no confirming.
    harmless = stamp_s != clock["newest_s"] or in_alarm
    if arrival_s - clock["first_came_s"][entry] >= RESEND_S and (harmless or _is_unset(clock, stamp_s, arrival_s)):
        clock["first_came_s"][entry], clock["echoes"] = arrival_s, 0
        return False
    waited_s = arrival_s - clock["arrival_s"]
    if counted:
        return bool(waited_s < RESEND_S or stamp_s <= clock["newest_s"])
    if not stamped or (stamp_s == clock["last_stamp_s"] and clock["last_verdict"] in (STUCK, TOO_EARLY)):
        clock["echoes"] = min(clock["echoes"], MOST_ECHOES) + 1 if waited_s < TOGETHER_S else 0
        if is_echo := 0 < clock["echoes"] <= MOST_ECHOES:  # it leaves no pause in its burst
            clock["arrival_s"] = arrival_s
            clock["steady_s"] += max(waited_s, 0.0)
        return bool(is_echo)
    if stamp_s == clock["last_stamp_s"] and arrival_s - clock["last_arrival_s"] >= SPREAD_S:
        clock["repeats"] += 1
        if clock["repeats"] >= 2:  # the third of its kind
            return False
        clock["last_arrival_s"] = arrival_s
    elif stamp_s == clock["last_stamp_s"]:
        clock["echoes"] = min(clock["echoes"], MOST_COPIES) + 1
        return bool(clock["echoes"] <= MOST_COPIES)
    return True


@helper
def _is_unset(clock: Any, stamp_s: float, arrival_s: float) -> bool:
    return bool(arrival_s - stamp_s > UNSET_LAG_S or USUAL_UNSET_LAG_S < clock["lag_s"] < np.inf)


@helper
def _channels(values: Array) -> int:
    channels = 0
    for channel in range(len(values)):
        channels |= int(not np.isnan(values[channel])) << channel
    return channels


@helper
def _has_its_own_clock(clock: Any, stamp_s: float, channels: int) -> bool:
    """Channels that only ever come a little behind the others are live, and must be judged with them."""
    were_live = (clock["live_channels"] | clock["earlier_live_channels"]) & channels != 0
    return bool(not were_live and clock["newest_s"] - stamp_s <= DELAY_S)


@helper
def _note_live(clock: Any, stamp_s: float, channels: int) -> None:
    if np.floor(stamp_s / DELAY_S) > np.floor(clock["newest_s"] / DELAY_S):
        clock["earlier_live_channels"], clock["live_channels"] = clock["live_channels"], 0
    clock["live_channels"] |= channels


@helper
def _count_changes(clock: Any, arrival_s: float, values: Array, bits: Array) -> None:
    in_burst = arrival_s - clock["arrival_s"] < TOGETHER_S
    for place in range(len(_FIRE_COLUMNS)):
        changes = clock["changes"][place] if in_burst else 0
        if not np.isnan(values[_FIRE_COLUMNS[place]]):
            digest = bits[_FIRE_COLUMNS[place]] % 251
            changes += in_burst and digest != clock["digests"][place]
            clock["digests"][place] = digest
        clock["changes"][place] = min(changes, BUFFER_CHANGES)


@helper
def _measures_again(clock: Any, stamp_s: float, channels: int) -> bool:
    """Whether this is a further measurement, and not another channel of the last one."""
    same_stamp = stamp_s == clock["last_stamp_s"] or (np.isnan(stamp_s) and np.isnan(clock["last_stamp_s"]))
    again = not same_stamp or channels & clock["channels"] != 0
    clock["channels"] = channels if again else channels | clock["channels"]
    clock["rounds"] = min(clock["rounds"] + again, MOST_IN_ONE_STAMP) if same_stamp else 0
    return again


@helper
def _judge_stamp(clock: Any, stamp_s: float, arrival_s: float, again: bool) -> int:
    if np.isnan(stamp_s):
        return UNSTAMPED
    if stamp_s < YEAR_2000_S <= arrival_s:
        return TOO_EARLY
    if stamp_s > arrival_s + SKEW_S:
        return AHEAD
    if _hardly_moves(clock, stamp_s, arrival_s, again):
        return STUCK
    if stamp_s == clock["last_stamp_s"]:
        spread = again and arrival_s - clock["last_arrival_s"] >= SPREAD_S
        if (
            spread
            or clock["rounds"] == MOST_IN_ONE_STAMP
            or clock["echoes"] > MOST_COPIES
            or clock["last_verdict"] == STUCK
        ):
            return STUCK
    restarted = clock["newest_s"] - stamp_s > SHUFFLE_S and arrival_s - clock["arrival_s"] >= TOGETHER_S
    if restarted and _is_unset(clock, stamp_s, arrival_s):
        return SET_BACK
    # Old stamps that keep pace with their arrival, while no newer one comes, are the node's new time.
    old = stamp_s < clock["newest_s"] - STILL_S and clock["last_stamp_s"] < clock["newest_s"]
    if old and _keeps_pace(stamp_s - clock["burst_stamp_s"], arrival_s - clock["burst_arrival_s"]):
        shuffled = clock["newest_s"] - stamp_s <= SHUFFLE_S
        if shuffled or arrival_s - clock["arrival_s"] >= 1.5 * clock["step_s"]:
            return SET_BACK
    return GOOD


@helper
def _hardly_moves(clock: Any, stamp_s: float, arrival_s: float, again: bool) -> bool:
    """Time must pass, or no rise would show."""
    if abs(stamp_s - clock["still_stamp_s"]) > STILL_S:
        clock["still_stamp_s"], clock["still_since_s"], clock["still_reports"] = stamp_s, arrival_s, 0
    elif again and arrival_s - clock["arrival_s"] >= TOGETHER_S:
        clock["still_reports"] = min(clock["still_reports"] + 1, STILL_REPORTS)
    return bool(clock["still_reports"] == STILL_REPORTS and arrival_s - clock["still_since_s"] >= STILL_FOR_S)


@helper
def _keeps_pace(stamp_step_s: float, waited_s: float) -> bool:
    return waited_s >= TOGETHER_S and abs(stamp_step_s - waited_s) <= waited_s / 2


@helper
def _advance(clock: Any, verdict: int, stamp_s: float, arrival_s: float, again: bool) -> tuple[int, float]:
    """Move the steady clock on to a live reading, and give the reading's kind and time."""
    trusted = verdict in (GOOD, SET_BACK)
    waited_s = max(arrival_s - clock["arrival_s"], 0.0)
    stamp_step_s = stamp_s - clock["last_stamp_s"]
    if waited_s < TOGETHER_S:
        clock["run_s"], clock["run"] = clock["run_s"] + waited_s, clock["run"] + again
    else:
        clock["run_s"], clock["run"], clock["last_run"] = 0, 1, clock["run"]
    is_stamped_when_sent = 0 < stamp_step_s < TOGETHER_S and _fills_a_pause(clock, waited_s)
    if np.isnan(clock["arrival_s"]):
        clock["steady_s"] = stamp_s if trusted else arrival_s
    elif verdict == GOOD and is_stamped_when_sent:
        step_s = max(_buffered_step_s(clock), stamp_step_s)
        clock["steady_s"] += step_s
        clock["borrowed_s"] += step_s - stamp_step_s
    elif verdict == GOOD and not np.isnan(clock["newest_s"]) and not (again and stamp_step_s == 0):
        least_step_s = 0.0 if clock["last_verdict"] in (GOOD, SET_BACK) else waited_s
        owed_s = clock["borrowed_s"] if waited_s >= TOGETHER_S and clock["last_verdict"] == GOOD else 0.0
        clock["steady_s"] = max(clock["steady_s"] + least_step_s, stamp_s + clock["shift_s"] - owed_s)
    else:
        clock["steady_s"] += _step_by_arrival(clock, verdict, stamp_step_s, waited_s, again)
    if waited_s >= TOGETHER_S:
        clock["pace_s"] = max(clock["step_s"] / max(clock["last_run"], 1), 0.9 * clock["pace_s"])
        clock["step_s"], clock["borrowed_s"] = waited_s, 0
    clock["arrival_s"], clock["last_verdict"] = arrival_s, verdict
    if not trusted:  # each measurement gets a time of its own, since events' ids are made from it
        clock["given_s"] = max(arrival_s, clock["given_s"] + 0.001 * again)
        return LIVE, clock["given_s"]

    if verdict == SET_BACK or not stamp_s <= clock["newest_s"]:
        clock["newest_s"], clock["shift_s"] = stamp_s, clock["steady_s"] - stamp_s
    lag_s, since_s = arrival_s - stamp_s, arrival_s - clock["last_arrival_s"]
    is_steady = since_s >= TOGETHER_S and abs(stamp_step_s - since_s) <= max(TOGETHER_S, SAME_PACE * since_s)
    if lag_s < clock["lag_s"] or verdict == SET_BACK or is_steady:
        clock["lag_s"] = lag_s
    return DELAYED if lag_s > clock["lag_s"] + DELAY_S else LIVE, clock["newest_s"]


@helper
def _step_by_arrival(clock: Any, verdict: int, stamp_step_s: float, waited_s: float, again: bool) -> float:
    """Time must pass within a burst too, or no rise would show and no limit would be confirmed."""
    if waited_s >= TOGETHER_S:
        return float(max(waited_s - clock["borrowed_s"], 0.0))
    step_s = waited_s
    if 0 < stamp_step_s <= (LONGEST_GAP_S if verdict == clock["last_verdict"] else LONGEST_STEP_S):
        step_s = stamp_step_s  # even a wrong clock knows the spacing better than arrival does
    elif again and waited_s < BURST_STEP_S and clock["run_s"] < max(TOGETHER_S, FLUSH_STEP_S * clock["run"]):
        step_s = _buffered_step_s(clock)
    if again and step_s < TOGETHER_S and _fills_a_pause(clock, waited_s):
        step_s = max(step_s, _buffered_step_s(clock))
    clock["borrowed_s"] += step_s - waited_s
    return step_s


@helper
def _fills_a_pause(clock: Any, waited_s: float) -> bool:
    """Whether a burst may be of readings that are still missing from the pause before it."""
    has_room = 0 < LEAST_BUFFERED * clock["pace_s"] <= clock["step_s"]
    varies = False
    for changes in clock["changes"]:
        varies |= changes == BUFFER_CHANGES
    is_full = clock["borrowed_s"] + clock["run_s"] >= clock["step_s"]
    return bool(waited_s < TOGETHER_S and has_room and varies and not is_full)


@helper
def _buffered_step_s(clock: Any) -> float:
    """The readings of a batch were measured in the pause before it."""
    step_s = min(clock["step_s"] / max(clock["last_run"], 1) or USUAL_STEP_S, USUAL_STEP_S)
    return float(min(step_s, clock["pace_s"] or step_s))  # the pause may have been an outage
