"""What `train origin` and `evaluate origin` print."""

from collections.abc import Iterator, Sequence

from emberwatch.reports.origin.estimate import decimals
from emberwatch.reports.output import aligned
from models.origin.evaluation import Score
from models.origin.model import METHODS, OriginModel
from models.origin.rooms import Room
from models.origin.scenes import MEDIA
from schemas.names import printable

_MEASURES = ("mean", "95%", "bound", "radius", "inside")
_TITLES = {"grids": "Grids", "pictures": "Pictures rendered from the grids"}


def describe_training(model: OriginModel, cases_read: int) -> Iterator[str]:
    yield f"Trained on {model.cases} cases in a room of {model.room}."
    if unused := cases_read - model.cases:
        yield f"Not used: {unused} in other rooms. `evaluate origin` tests on them."
    for medium, reader in model.readers.items():
        pattern_m, paper_m = reader.calibration.radius_m(0), reader.paper_radius_m
        places = decimals(model.room)
        yield f"95% radius for {medium}: from {pattern_m:.{places}f} m; by the paper's method {paper_m:.{places}f} m."


def describe_scores(scores: Sequence[Score], room: Room, left_out: bool, shipped_runs: bool) -> Iterator[str]:
    how = "leaving out one location and its mirror image at a time" if left_out else "of the model as it is"
    yield f"Errors in metres, {how}. The model's room is {room}."
    yield ""
    for medium in MEDIA:
        yield _TITLES[medium]
        rows = [
            ["", "", *(cell for method in METHODS for cell in ("|", method, "", "", "", "")), "|", "cannot"],
            ["", "cases", *("|", *_MEASURES) * len(METHODS), "|", "tell"],
        ]
        for group in dict.fromkeys(score.group for score in scores):
            both = [score for score in scores if (score.medium, score.group) == (medium, group)]
            cells = [cell for score in both for cell in ("|", *_measures(score, decimals(room)))]
            rows.append([printable(group), str(both[0].cases), *cells, "|", f"{both[0].cannot_tell:.1%}"])
        yield from aligned(rows)
    yield "95%: the errors' 95th percentile. bound: that of a log-normal fitted to them, as the paper reports."
    yield "radius: the median one given. inside: the answers that lay within their radius."
    if shipped_runs:
        yield "These cases are coarse simulations, and none is a real fire scene."


def _measures(score: Score, places: int) -> list[str]:
    lengths_m = score.mean_m, score.p95_m, score.log_normal_95_m, score.median_radius_m
    inside = "-" if score.inside_radius is None else f"{score.inside_radius:.1%}"
    return [*("-" if length_m is None else f"{length_m:.{places}f}" for length_m in lengths_m), inside]
