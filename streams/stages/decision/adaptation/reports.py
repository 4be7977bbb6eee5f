"""What a room has learned, in a sentence and in figures."""

import math
from collections import Counter
from typing import Any

import numpy as np

from models.adaptation.lessons import Lesson, described
from models.adaptation.normal import LEVEL, Change
from schemas.channels import CHANNELS, FIRE_SIGNALS, SIGNALS
from schemas.events import instant
from streams.stages.wording import listing, sentence

_STATISTICS = ("level", "noise")

Account = tuple[str, dict[str, Any]]  # a notice's reason and its details


def drift(room: str, changes: list[Change]) -> Account:
    """
    >>> drift("cafe", [Change(0, 2, 0.52, 4.1, False)])[0]
    'Room cafe has a new normal: CO level from 0.5 ppm to 4.1 ppm'
    """
    parts = [
        f"{FIRE_SIGNALS[signal].described.label} {_STATISTICS[statistic]} from {_amount(statistic, signal, before)} to "
        f"{_amount(statistic, signal, after)}{' (it may go no higher)' if at_bound else ''}"
        for statistic, signal, before, after, at_bound in changes
    ]
    figures = [
        {
            "channel": CHANNELS[SIGNALS[change.signal]],
            "statistic": _STATISTICS[change.statistic],
            "before": round(change.before, 3),
            "after": round(change.after, 3),
            "at_bound": change.at_bound,
        }
        for change in changes
    ]
    return f"Room {room} has a new normal: {listing(parts)}", {"changes": figures}


def reset(room: str, forgotten: int, borrowed: int) -> str:
    others = f"like a new room, it starts from {_count(borrowed, 'verdict')} of similar rooms" if borrowed else ""
    return sentence(f"room {room} has forgotten its normal and {_count(forgotten, 'verdict')}", others)


def inspection(
    room: str,
    record: np.void,
    own: list[Lesson],
    weighted: list[tuple[Lesson, float]],
    pending: Lesson | None,
    quieted: int,
    paused: bool,
) -> Account:
    known = [(signal, *record["normal"][:, signal].tolist()) for signal in range(len(SIGNALS))]
    known = [(signal, level, noise) for signal, level, noise in known if not math.isnan(level)]
    weights = {id(lesson): weight for lesson, weight in weighted}
    borrowed = [lesson for lesson, _ in weighted if lesson.room != room]
    levels = [f"{FIRE_SIGNALS[signal].described.label} {_amount(LEVEL, signal, level)}" for signal, level, _ in known]
    reason = sentence(
        f"the normal of room {room} is {listing(levels)}" if known else f"room {room} needs a day to learn its normal",
        f"it has learned from {_verdicts(own)}" if own else "it has learned from no verdict of its own",
        f"similar rooms lend it {_verdicts(borrowed)}" if borrowed else "",
        "a verdict waits for the room to be calm" if pending else "",
        f"it has quieted {_count(quieted, 'excursion')} at first or throughout" if quieted else "",
        "learning is paused for an incident" if paused and not pending else "",
    )
    return reason, {
        "normal": {
            CHANNELS[SIGNALS[signal]]: {
                "level": round(level, 3),
                "noise": round(noise, 3),
                "days": int(record["days"][signal]),
            }
            for signal, level, noise in known
        },
        "verdicts": [_figures(lesson, weights.get(id(lesson), 0.0)) for lesson in own],
        "borrowed": [{"room": lesson.room, **_figures(lesson, weights[id(lesson)])} for lesson in borrowed],
        "pending": pending.incidents if pending else [],
        "quieted": quieted,
        "paused": paused,
    }


def _figures(lesson: Lesson, weight: float) -> dict[str, Any]:
    return {
        "incident": lesson.incidents[-1],
        "verdict": lesson.verdict,
        "cause": lesson.cause,
        "by": lesson.by,
        "time": f"{instant(lesson.time_s):%Y-%m-%dT%H:%M:%SZ}",
        "weight": round(weight, 2),
        "least": described(lesson.least),
        "most": described(lesson.most),
    }


def _verdicts(lessons: list[Lesson]) -> str:
    causes = Counter("fire" if lesson.verdict == "fire" else lesson.cause for lesson in lessons).most_common()
    named = [f"{cause}: {count}" for cause, count in causes[:4]] + ["others"] * (len(causes) > 4)
    return f"{_count(len(lessons), 'verdict')} ({', '.join(named)})"


def _count(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def _amount(statistic: int, signal: int, value: float) -> str:
    record = FIRE_SIGNALS[signal]
    return f"{value:.{record.normal.decimals}f} {record.described.unit if statistic == LEVEL else record.rise_unit}"
