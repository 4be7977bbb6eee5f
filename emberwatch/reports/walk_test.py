"""A walk test's record as a page."""

from emberwatch.reports.page import Clock, render, table
from schemas.walk_tests import WalkTest


def walk_test_page(test: WalkTest, time_zone: str) -> str:
    clock, passed = Clock(time_zone), len(test.nodes) - len(test.left)
    ended = f"by {test.ended_by}" if test.ended_by else "its time ran out"
    figures = [
        ("Passed", f"{passed:,}", f"of {len(test.nodes):,} nodes"),
        ("Not tested", f"{len(test.left):,}", ""),
        ("Tested by", test.by, "signed in" if test.verified else "name not verified"),
        ("Started", clock(test.started, "%H:%M"), clock(test.started, "%Y-%m-%d")),
        ("Ended", clock(test.ended, "%H:%M") or "not yet", ended if test.ended else ""),
    ]
    rows = [
        (it.room, it.node, it.label, it.result, clock(it.time), it.time and test.by, "became a real alarm" * it.real)
        for it in sorted(test.nodes, key=lambda it: (it.result == "passed", it.room, it.node))
    ]
    note = "A node has passed once it has reached alarm level during the test."
    nodes = table("Nodes", note, "room | node | label | result | when | who | ", rows)
    return render("walk_test", test=test, time_zone=time_zone, figures=figures, nodes=nodes)
