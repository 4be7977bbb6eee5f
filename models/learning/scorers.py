"""Fitted models as plain arrays: all that scoring needs, with no library but numpy."""

import msgspec
import numpy as np

from models.learning.kernels import Kernel, similarities
from models.learning.network import Layers, softmax
from schemas.packing import Array

_BLOCK_ROWS = 512  # keeps a block's hidden values in the processor's cache


class _Scorer(msgspec.Struct, frozen=True, eq=False):
    mean: Array
    scale: Array

    def outputs(self, rows: Array) -> Array:
        """A row of outputs for each row of inputs, in their precision. A row with a NaN gives NaN."""
        if len(rows) <= _BLOCK_ROWS:
            return self._outputs((rows - self.mean) / self.scale)
        return np.concatenate([self.outputs(rows[at : at + _BLOCK_ROWS]) for at in range(0, len(rows), _BLOCK_ROWS)])

    def _outputs(self, standard_rows: Array) -> Array:
        raise NotImplementedError


class NetworkScorer(_Scorer, frozen=True, eq=False, tag="network"):
    """Class probabilities; or, where the network has one output, that number."""

    layers: Layers

    def _outputs(self, standard_rows: Array) -> Array:
        outputs = self.layers.outputs(standard_rows)
        return (softmax(outputs) if len(outputs) > 1 else outputs).T.copy()


class KernelScorer(_Scorer, frozen=True, eq=False, tag="kernel"):
    """An output for each class. They sum to 1, but each may stray outside 0 to 1."""

    kernel: Kernel
    sigma: float
    centres: Array
    coefficients: Array
    bias: Array

    def _outputs(self, standard_rows: Array) -> Array:
        outputs: Array = similarities(self.kernel, standard_rows, self.centres, self.sigma) @ self.coefficients
        outputs += self.bias
        return outputs


Scorer = NetworkScorer | KernelScorer
