"""A network with one sigmoid hidden layer. Its weights are one flat vector, so that a search can move them.

Leading axes of `weights` are a population: every member is run in the same array operation.
Outputs and targets have a row for each output and a column for each example, since numpy is slow along a short axis.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from schemas.packing import Array

Loss = Callable[[Array, Array], tuple[Array, Array]]  # outputs, targets -> each example's loss, and its slope


class Layers(NamedTuple):
    hidden: Array
    hidden_bias: Array
    output: Array
    output_bias: Array

    def activations(self, rows: Array) -> Array:
        sums: Array = self.hidden @ rows.mT
        sums += self.hidden_bias
        # The sigmoid by way of tanh, which cannot overflow.
        sums *= 0.5
        np.tanh(sums, out=sums)
        sums += 1
        sums *= 0.5
        return sums

    def outputs(self, rows: Array) -> Array:
        return np.asarray(self.output @ self.activations(rows) + self.output_bias)


class Network(NamedTuple):
    inputs: int
    hidden: int
    outputs: int

    @property
    def size(self) -> int:
        return self.hidden * (self.inputs + 1) + self.outputs * (self.hidden + 1)

    def layers(self, weights: Array) -> Layers:
        """Views of the flat weights."""
        parts, start = [], 0
        for height, width in (
            (self.hidden, self.inputs),
            (self.hidden, 1),
            (self.outputs, self.hidden),
            (self.outputs, 1),
        ):
            parts.append(weights[..., start : start + height * width].reshape(*weights.shape[:-1], height, width))
            start += height * width
        return Layers(*parts)

    def weight_limits(self) -> Array:
        """How far from 0 each weight may start, so that no sigmoid is saturated on inputs of unit spread."""
        limits = np.ones(self.size)
        layers = self.layers(limits)
        layers.hidden[:] = 3 / np.sqrt(self.inputs)
        layers.output[:] = 3 / np.sqrt(self.hidden)
        return limits

    def gradient(
        self, weights: Array, rows: Array, targets: Array, loss: Loss, shares: Array | float, decay: float
    ) -> tuple[Array, Array]:
        """The objective and its gradient, by back-propagation.

        The objective is each example's loss times its share, plus `decay` / 2 times the squared weights but biases.
        `shares` broadcasts against the outputs: (members, 1, examples) gives each member its own.
        """
        layers, gradient = self.layers(weights), np.empty_like(weights)
        activations = layers.activations(rows)
        losses, slope = loss(layers.output @ activations + layers.output_bias, targets)
        slope *= shares
        hidden_slope = (layers.output.mT @ slope) * activations * (1 - activations)

        slopes = self.layers(gradient)
        slopes.hidden[:] = hidden_slope @ rows + decay * layers.hidden
        slopes.hidden_bias[:] = hidden_slope.sum(axis=-1, keepdims=True)
        slopes.output[:] = slope @ activations.mT + decay * layers.output
        slopes.output_bias[:] = slope.sum(axis=-1, keepdims=True)
        squares = (layers.hidden**2).sum(axis=(-2, -1)) + (layers.output**2).sum(axis=(-2, -1))
        return (losses[..., None, :] * shares).sum(axis=(-2, -1)) + decay / 2 * squares, gradient


def softmax(outputs: Array) -> Array:
    odds: Array = np.exp(outputs - np.maximum.reduce(outputs, axis=-2, keepdims=True))
    odds /= np.add.reduce(odds, axis=-2, keepdims=True)
    return odds


def cross_entropy(outputs: Array, targets: Array) -> tuple[Array, Array]:
    probabilities = softmax(outputs)
    return -(targets * np.log(probabilities + 1e-30)).sum(axis=-2), probabilities - targets


def squared_error(outputs: Array, targets: Array) -> tuple[Array, Array]:
    errors = outputs - targets
    return (errors**2).sum(axis=-2) / 2, errors
