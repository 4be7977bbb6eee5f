"""Knowing when we are blind."""

import pytest

from tests.streams.stages.story import START, Story, at, calm_before, series


def crowd(name, count, last_s, **fields):
    rows = (last_s + 600) // 30
    return [r for k in range(count) for r in series(-600 + k % 30, rows, f"{name}{k}", every_s=30, **fields)]


@pytest.mark.parametrize("every_s", [1, 10, 60])
def test_a_silent_node_is_found_within_200_s_and_cleared_when_it_returns(every_s):
    story = Story().hear(series(-10 * every_s, 11, every_s=every_s), series(-600, 200, "other"), series(900, 1))
    assert story.fault_changes()[:2] == [("silent-node", "raised"), ("silent-node", "cleared")]
    assert story.faults[0].node == "n" and 3 * every_s < at(story.faults[0]) <= 200


def test_slow_uneven_and_batching_nodes_are_not_called_silent():
    slow = series(0, 30, "slow", every_s=300)
    lossy = [reading for k, reading in enumerate(series(0, 150, "lossy", every_s=60)) if k % 7 not in (3, 5)]
    apart = [r for offset_s in (0, 20, 40) for r in series(offset_s, 60, "apart", every_s=150)]
    batching = [{**r, "received": START + (r["time"] - START) // 100 * 100 + 100} for r in series(0, 880, "batching")]
    assert not Story().hear(slow, lossy, apart, batching).faults


def test_a_node_heard_only_in_one_burst_is_awaited_by_its_stamps():
    story = Story().hear([{**reading, "received": START} for reading in calm_before()]).wait_until(200)
    assert story.fault_changes() == [("silent-node", "raised")]


def test_an_outage_does_not_teach_a_longer_interval():
    story = Story().hear(calm_before(), series(4000, 3)).wait_until(4220)
    assert [change for _, change in story.fault_changes()] == ["raised", "cleared", "raised"]


def test_a_configured_node_is_missed_even_if_never_heard():
    story = Story(sites={"default": {"nodes": {"ghost": {"interval_s": 20}}}}).hear(series(0, 30))
    assert [(fault.node, at(fault)) for fault in story.faults] == [("ghost", 65)]


@pytest.mark.parametrize("others", [0, 5])
def test_a_dead_gateway_is_one_fault(others):
    story = Story().hear(crowd("a", 80, 0, gateway="gw1"), crowd("b", others, 600, gateway="gw2")).wait_until(600)
    assert [(fault.kind, fault.gateway, len(fault.nodes)) for fault in story.faults] == [("dead-gateway", "gw1", 80)]


def test_a_node_that_stays_silent_when_its_gateway_returns_gets_its_own_fault():
    back = [r for k in range(2) for r in series(600, 20, f"a{k}", every_s=30, gateway="gw1")]
    story = Story().hear(crowd("a", 3, 0, gateway="gw1"), back)
    assert story.fault_changes() == [("dead-gateway", "raised"), ("silent-node", "raised"), ("dead-gateway", "cleared")]
    assert story.faults[1].node == "a2"


def test_a_site_that_goes_wholly_quiet_is_one_fault():
    story = Story().hear(crowd("a", 9, 0, gateway="gw1"), crowd("b", 9, 0)).wait_until(3600)
    assert story.fault_changes() == [("quiet-site", "raised")] and at(story.faults[0]) <= 200


def test_a_dead_gateway_among_slow_nodes_is_not_taken_for_the_whole_site():
    slow = [r for k in range(4) for r in series(-3000, 12, f"slow{k}", every_s=300)]
    assert Story().hear(crowd("a", 3, 0, gateway="gw1"), slow).fault_changes() == [("dead-gateway", "raised")]


def test_a_site_that_has_never_spoken_is_a_fault_until_it_does():
    story = Story().wait_until(0).wait_until(190).hear(series(200, 1))
    assert story.fault_changes() == [("quiet-site", "raised"), ("quiet-site", "cleared")]


def test_a_retired_node_is_no_longer_missed():
    story = Story().hear(calm_before(), series(-600, 100, "other"))
    assert not story.command("retire", node="nobody").applied
    assert story.command("retire", node="n").applied
    story.restart().hear(series(400, 100, "other"))
    assert story.fault_changes() == [("silent-node", "raised"), ("silent-node", "cleared")]


def test_past_the_node_limit_known_nodes_are_still_watched():
    story = Story(limits={"nodes_per_site": 2}).hear(
        calm_before("a"), series(-599, 60, "b"), series(-598, 60, "c"), series(0, 2, "a", smoke_pct_m=20)
    )
    assert story.fault_changes() == [("too-many-nodes", "raised")] and "Node c " in story.faults[0].reason
    assert story.alarms[0].node == "a"
    story.command("retire", node="b")
    assert story.hear(series(20, 2, "c", smoke_pct_m=20)).alarms[-1].node == "c"


def test_a_raised_limit_clears_the_fault():
    story = Story(limits={"nodes_per_site": 1}).hear(series(0, 2, "a"), series(1, 2, "b"))
    story.restart(limits={"nodes_per_site": 9}).hear(series(20, 2, "b"))
    assert story.fault_changes() == [("too-many-nodes", "raised"), ("too-many-nodes", "cleared")]


@pytest.mark.parametrize(("gateway", "kind"), [("gw1", "dead-gateway"), ("", "quiet-site")])
def test_fast_and_slow_nodes_that_stop_together_are_one_fault(gateway, kind):
    slow = [r for k in range(50) for r in series(-3000 + 6 * k, 10, f"slow{k}", every_s=300, gateway=gateway)]
    story = Story().hear(crowd("a", 30, 0, gateway=gateway), slow).wait_until(3600)
    assert [(fault.kind, len(fault.nodes)) for fault in story.faults] == [(kind, 80)]


def test_nodes_that_come_back_through_another_gateway_do_not_shift_the_blame():
    story = Story().hear(
        crowd("a", 3, 0, gateway="gw1"), [r for k in range(3) for r in series(900, 2, f"a{k}", gateway="gw2")]
    )
    assert story.faults[0].gateway == "gw1"


def test_a_site_that_is_not_configured_is_not_missed_without_nodes():
    story = Story(sites={"north": {}}).hear(series(0, 3))
    assert story.command("retire", node="n").applied
    assert not story.wait_until(3600).faults


def test_retiring_a_node_leaves_the_others_their_past():
    story = Story().hear(calm_before("a"), calm_before("b"), series(-10, 1, "c", smoke_pct_m=20))
    story.command("retire", node="a")
    story.hear(series(0, 1, "c", smoke_pct_m=20), series(0, 1, "d", smoke_pct_m=20), series(0, 1, "b", smoke_pct_m=20))
    assert [alarm.node for alarm in story.alarms] == ["c"]


def test_a_node_that_invents_rooms_is_watched_in_bounded_memory():
    story = Story().hear(series(0, 300, room=[f"r{k}" for k in range(300)], smoke_pct_m=[0] * 298 + [20]))
    assert story.alarms and len(story.pipeline.sites["default"].decision.state.rooms.names) == 101
