import numpy as np


def rings(count, seed=0):
    """Three classes that no plane separates, on inputs of very different scales, one of them noise."""
    points = np.random.default_rng(seed).normal(size=(count, 3))
    labels = np.where(np.hypot(points[:, 0], points[:, 1]) < 1, 2, points[:, 0] > 0)
    return points * [1, 3, 0.1] + [0, 2, -1], labels
