"""The ranges of estimators' settings, and their seeds, as scikit-learn takes them."""

from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.utils import check_random_state
from sklearn.utils._param_validation import Interval

POSITIVE, NOT_NEGATIVE = Interval(Real, 0, None, closed="neither"), Interval(Real, 0, None, closed="left")
SHARE = Interval(Real, 0, 1, closed="both")


def at_least(count: int) -> Any:
    return Interval(Integral, count, None, closed="left")


def generator(random_state: Any) -> np.random.Generator:
    return np.random.default_rng(check_random_state(random_state).randint(2**31))
