"""Properties of a room's model that hold for any lessons."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from models.adaptation import lessons, normal
from models.adaptation.lessons import Lesson, RoomModel, points
from models.evidence import dempster

OUTLINES = st.tuples(*(st.floats(0, most) for most in (15, 8, 60, 1, 40, 1800))).map(np.array)
LESSONS = st.tuples(st.sampled_from(["here", "there"]), st.sampled_from(["nuisance", "nuisance", "fire"]), OUTLINES)
NO_NORMAL = normal.new_normals(1)["normal"][0]


def model_of(taught):
    model = RoomModel("here")
    for room, verdict, most in taught:
        model.learn(Lesson(room, ["id"], verdict, "", "ann", 0, [0] * 6, most.tolist(), NO_NORMAL), 1)
    return model


def factor(model, outline):
    return model.odds_factor(points(outline[None])[0])


@given(st.lists(LESSONS, max_size=lessons.MOST_LESSONS), OUTLINES)
def test_the_factor_is_bounded_and_only_a_fire_of_the_room_raises_it(taught, outline):
    found = factor(model_of(taught), outline / 4)
    own = {verdict for room, verdict, _ in taught if room == "here"}
    assert found >= 0.99 / (lessons.MOST_QUIETING if "nuisance" in own else lessons.MOST_BORROWED_QUIETING)
    assert found <= (lessons.MOST_SHARPENING if "fire" in own else 1)


@given(OUTLINES, st.integers(0, 5))
def test_a_spell_that_outgrows_the_lessons_in_any_one_measure_is_not_quieted(most, measure):
    model, grown = model_of([("here", "nuisance", most)] * 16), most.copy()
    grown[measure] = 1.6 * most[measure] + [4, 0.7, 3, 0.2, 10, 40][measure]
    assert factor(model, most) == 1 / lessons.MOST_QUIETING and factor(model, grown) == 1


@given(OUTLINES, st.sampled_from(["here", "there"]))
def test_one_fire_overrules_any_number_of_nuisances(most, room):
    assert factor(model_of([("here", "nuisance", most)] * 30 + [(room, "fire", most)]), most) >= 1


@given(st.tuples(*[st.floats(1e-4, 1)] * 4), st.floats(1e-3, 1.5))
def test_the_evidence_moves_the_odds_by_just_its_factor(masses, odds_factor):
    before = np.float32([masses]) / np.float32(sum(masses))
    after = dempster.combine(before, lessons.masses(np.array([odds_factor]), before))
    odds_before, odds_after = ((each[0, 0] + each[0, 1]) / each[0, 2] for each in (before, after))
    assert odds_after / odds_before == pytest.approx(odds_factor, rel=0.01)
