"""The answer of `locate`, in words and as JSON."""

import json
import math

from models.origin.model import Estimate, Method
from models.origin.rooms import WALLS, Room
from models.origin.scenes import Scene


def describe_estimate(estimate: Estimate, room: Room) -> list[str]:
    if estimate.doubt:
        return [f"Cannot tell: {estimate.doubt}."]
    x_m, y_m, radius_m = (f"{value:.{decimals(room)}f}" for value in _rounded(estimate, room))
    return [
        f"The fire began at x = {x_m} m, y = {y_m} m, within {radius_m} m (95%).",
        "x runs from the door wall into the room, and y from the centre line to the left of someone entering.",
    ]


def describe_hidden(estimate: Estimate) -> list[str]:
    shares = zip(WALLS, estimate.hidden.mean(axis=(1, 2)), strict=True)
    parts = ", ".join(f"{share:.0%} of the {wall} wall" for wall, share in shares if share)
    return [f"Left out as hidden, which widens the radius: {parts}."] if parts else []


def estimate_as_json(estimate: Estimate, scene: Scene, method: Method, caveats: list[str]) -> str:
    figures = (None,) * 3 if estimate.doubt else _rounded(estimate, scene.room)
    return json.dumps(
        {
            **dict(zip(("x_m", "y_m", "radius_m"), figures, strict=True)),
            "result": "cannot tell" if estimate.doubt else "located",
            "reason": estimate.doubt,
            "method": method,
            "medium": scene.medium,
            "caveats": caveats,
        }
    )


def decimals(room: Room) -> int:
    """Centimetres in a room, and finer in a scale model.

    >>> decimals(Room(5, 5, 4)), decimals(Room(0.1, 0.1, 0.08))
    (2, 4)
    """
    return max(2, math.ceil(2.5 - math.log10(room.floor_m.max())))


def _rounded(estimate: Estimate, room: Room) -> list[float]:
    # Adding 0 turns -0.0 into 0.0.
    return [round(value, decimals(room)) + 0 for value in (*estimate.origin_m.tolist(), estimate.radius_m)]
