"""Adam's update in one pass."""

import numpy as np

from texpipe.kernels.jit import kernel


@kernel
def adam_update(
    parameters: np.ndarray,
    velocity: np.ndarray,
    power: np.ndarray,
    gradient: np.ndarray,
    rate: float,
    momentum: float,
    memory: float,
) -> None:
    """`velocity` is a decaying sum of gradients, and `power` a decaying mean of their squares."""
    step, keep, recall = np.float32(rate), np.float32(momentum), np.float32(memory)
    for i in range(len(parameters)):
        moved = keep * velocity[i] + gradient[i]
        squared = recall * power[i] + (np.float32(1) - recall) * gradient[i] * gradient[i]
        velocity[i], power[i] = moved, squared
        parameters[i] -= step * moved / (np.sqrt(squared) + np.float32(1e-8))
