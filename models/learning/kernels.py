"""The four kernels. Each has the one width `sigma`, which the linear one ignores."""

from typing import Literal, get_args

import numpy as np

from schemas.packing import Array

Kernel = Literal["rbf", "polynomial", "sigmoid", "linear"]
KERNELS: tuple[Kernel, ...] = get_args(Kernel)
_LEAST_EXPONENT = -50  # further down come subnormal numbers, which a processor handles many times slower


def similarities(kernel: Kernel, rows: Array, centres: Array, sigma: float) -> Array:
    """K(row, centre) for every pair.

    rbf: exp(-|x - c|^2 / 2 sigma^2); polynomial: (x.c / sigma^2 + 1)^3; sigmoid: tanh(x.c / sigma^2 + 1); linear: x.c

    >>> similarities("rbf", np.array([[0.0], [2.0]]), np.array([[0.0]]), sigma=2.0).round(3)
    array([[1.   ],
           [0.607]])
    """
    products: Array = rows @ centres.T
    if kernel == "linear":
        return products
    if kernel == "rbf":
        products -= 0.5 * np.vecdot(centres, centres)
        products -= 0.5 * np.vecdot(rows, rows)[:, None]
        products *= sigma**-2
        return np.exp(products.clip(_LEAST_EXPONENT, 0, out=products), out=products)
    products *= sigma**-2
    products += 1
    return np.tanh(products, out=products) if kernel == "sigmoid" else products * products * products
