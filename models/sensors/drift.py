"""When a node's clock goes wrong or a baseline nears its bound, and when they are right again."""

import numpy as np

from models.compiling import append, kernel, new_triples
from schemas.channels import SIGNALS
from schemas.packing import Array

CLOCK = -1  # in place of a signal
NEAR_BOUND, WELL_WITHIN = 0.9, 0.7

DRIFT = np.dtype([("clock_trouble", "u1"), ("drifted", "u1", (len(SIGNALS),))])


def new_nodes(count: int) -> Array:
    return np.zeros(count, DRIFT)


def changes(nodes: Array, node: Array, backlog: Array, trouble: Array, bound_used: Array) -> list[list[int]]:
    """Every (row, signal or CLOCK, whether it is now faulty) at which that changes."""
    changed = new_triples(len(node) * (len(SIGNALS) + 1))
    count = _changes(nodes, node, backlog, trouble, bound_used, changed)
    return list(changed[:count].tolist())


@kernel
def _changes(nodes: Array, node: Array, backlog: Array, trouble: Array, bound_used: Array, changed: Array) -> int:
    count = 0
    for row in range(len(node)):
        if backlog[row]:
            continue
        state = nodes[node[row]]
        if trouble[row] != state["clock_trouble"]:
            state["clock_trouble"] = trouble[row]
            count = append(changed, count, row, CLOCK, trouble[row] != 0)
        for signal in range(len(SIGNALS)):
            drifted = bound_used[row, signal] > (WELL_WITHIN if state["drifted"][signal] else NEAR_BOUND)
            if drifted != state["drifted"][signal]:
                state["drifted"][signal] = drifted
                count = append(changed, count, row, signal, drifted)
    return count
