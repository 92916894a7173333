"""What the scorecard does to test series. None of it shares code with the views that training uses."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

Series = NDArray[np.float64]  # (channels, time)


def noise(x: Series, deviation: Series, rng: Generator) -> Series:
    """A tenth of each channel's training deviation."""
    return x + 0.1 * deviation * rng.normal(size=x.shape)


def gain(x: Series, deviation: Series, rng: Generator) -> Series:
    return 1.25 * x


def warp(x: Series, deviation: Series, rng: Generator) -> Series:
    """Read through a clock that is up to 3% of the length ahead or behind."""
    time = np.linspace(0, 1, x.shape[1])
    clock = time + 0.03 * np.sin(2 * np.pi * (rng.uniform(0.5, 1.5) * time + rng.random()))
    return np.array([np.interp(clock, time, channel) for channel in x])


def gaps(x: Series, deviation: Series, rng: Generator) -> Series:
    """Three stretches go missing, each a twentieth of the length. Training never does this."""
    x, size = x.copy(), max(1, round(x.shape[1] / 20))
    for start in rng.integers(x.shape[1] - size + 1, size=3):
        x[:, start : start + size] = np.nan
    return x


CHANGES: dict[str, Callable[[Series, Series, Generator], Series]] = {
    change.__name__: change for change in (noise, gain, warp, gaps)
}


def changed(name: str, test: Any, training: Any, seed: int) -> list[Series]:
    deviation, rng = np.nanstd(np.hstack(list(training)), axis=1, keepdims=True), np.random.default_rng(seed)
    return [CHANGES[name](np.array(x, dtype=float), deviation, rng) for x in test]
