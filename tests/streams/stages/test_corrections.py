"""A verdict can be taken back or replaced, whatever it taught."""

import pytest

from tests.streams.stages.story import AIR, FIRE, Story, calm_before, series


def closed_as(verdict, **settings):
    story = Story(**settings).hear(calm_before(), series(0, 6, base=FIRE))
    incident = story.alarms[0].incident
    assert story.command("close", incident=incident, verdict=verdict, cause="steam", by="Ana").applied
    return story.restart(), incident


@pytest.mark.parametrize("adapt", [True, False])
@pytest.mark.parametrize("verdict", ["fire", "nuisance", "test"])
def test_any_verdict_can_be_withdrawn_and_another_given(verdict, adapt):
    story, incident = closed_as(verdict, detection={"adapt": adapt})
    assert story.command("withdraw", incident=incident).applied
    assert (story.incidents[-1].change, story.incidents[-1].verdict) == ("closed", None)
    assert not story.command("withdraw", incident=incident).applied
    assert story.command("close", incident=incident, verdict="fire").applied and story.incidents[-1].verdict == "fire"


def test_a_correction_replaces_what_was_taught():
    story = Story().hear(calm_before(base=AIR), series(0, 200, base=AIR, pm25_ugm3=[1000] * 20 + [10]))
    incident = story.incidents[0].incident
    story.command("close", incident=incident, verdict="nuisance", cause="dust")
    assert story.restart().command("correct", incident=incident, verdict="fire", verified=True).verified
    assert (story.incidents[-1].verdict, story.incidents[-1].cause, story.incidents[-1].verified) == (
        "fire",
        None,
        True,
    )
    assert [lesson["verdict"] for lesson in story.command("inspect", room="n").details["verdicts"]] == ["fire"]


@pytest.mark.parametrize(("name", "fields"), [("close", {"verdict": "fire"}), ("acknowledge", {})])
def test_who_comes_second_is_told_who_closed_it_and_how(name, fields):
    story, incident = closed_as("nuisance", sites={"default": {"time_zone": "Europe/Berlin"}})
    notice = story.command(name, incident=incident, **fields)
    assert (
        not notice.applied and "Ana has closed it already, as nuisance (steam) at 2027-01-01 09:00 CET" in notice.reason
    )


@pytest.mark.parametrize("name", ["close", "correct"])
@pytest.mark.parametrize("blank", ["", "  ", "\u00a0\n", "\u200b"])
def test_a_blank_cause_is_refused_and_changes_nothing(name, blank):
    story, incident = closed_as("fire")
    assert (
        "needs its cause" in story.command(name, incident=incident, verdict="nuisance", cause=blank, why=blank).reason
    )
    assert story.command("withdraw", incident=incident).applied
