"""Small versions of the models that DYAN is compared with. They train in DYAN's own loop."""

import math
from itertools import pairwise
from typing import Any, ClassVar
from unittest import mock

import numpy as np
import torch
from numpy.typing import NDArray
from pydmd import DMD
from torch import Tensor, nn
from torch.nn import functional as F

from tsllm_nb import DYANClassifier, DYANForecaster
from tsllm_nb.core.estimator import Fitted
from tsllm_nb.core.settings import argument


def mlp(*widths: int) -> nn.Sequential:
    layers = [layer for pair in pairwise(widths) for layer in (nn.Linear(*pair), nn.GELU())]
    return nn.Sequential(*layers[:-1])


class DirectMLP(nn.Module):
    """From the whole context to the whole horizon."""

    def __init__(self, channels: int, context: int, horizon: int) -> None:
        super().__init__()
        self.layers = mlp(channels * context, 128, 128, 128, 128, channels * horizon)

    def forward(self, past: Tensor, horizon: int) -> Tensor:
        return torch.cat([past, self.layers(past.flatten(1)).view(len(past), -1, horizon)], dim=2)


class Koopman(nn.Module):
    """Encodes the last state, advances the code step by step, and decodes every step."""

    def __init__(self, channels: int, latents: int) -> None:
        super().__init__()
        self.encoder, self.decoder = mlp(channels, 64, 64, latents), mlp(latents, 64, channels)

    def advance(self, code: Tensor, horizon: int) -> Tensor:
        """(cases, latents) -> (cases, horizon, latents)."""
        raise NotImplementedError

    def forward(self, past: Tensor, horizon: int) -> Tensor:
        codes = self.encoder(past.mT)
        return self.decoder(torch.cat([codes, self.advance(codes[:, -1], horizon)], dim=1)).mT


class ContinuousSpectrum(Koopman):
    """After Lusch et al. (2018): a network gives each pair of latents its growth and its frequency.

    It reads the pairs' squared radii, and is asked again every 8 steps, which keeps training affordable.
    """

    def __init__(self, channels: int, context: int, horizon: int) -> None:
        super().__init__(channels, 32)
        self.spectrum = mlp(16, 64, 32)
        self.frequency = nn.Parameter(torch.linspace(0, 20, 16))

    def advance(self, code: Tensor, horizon: int) -> Tensor:
        time, parts = 0.01 * torch.arange(1, 9)[:, None], []
        for _ in range(max(1, math.ceil(horizon / 8))):
            x, y = code[:, None].chunk(2, dim=2)
            growth, turn = self.spectrum(x.square() + y.square()).chunk(2, dim=2)
            size, angle = (3 * growth.tanh() * time).exp(), (self.frequency + turn) * time
            cos, sin = size * angle.cos(), size * angle.sin()
            parts.append(torch.cat([x * cos - y * sin, x * sin + y * cos], dim=2))
            code = parts[-1][:, -1]
        return torch.cat(parts, dim=1)[:, :horizon]


class BandedOperator(Koopman):
    """After Geneva and Zabaras (2022): one operator, a diagonal plus two skew-symmetric bands."""

    def __init__(self, channels: int, context: int, horizon: int) -> None:
        super().__init__(channels, 32)
        self.diagonal = nn.Parameter(-torch.ones(32))
        self.first, self.second = nn.Parameter(torch.linspace(0, 10, 31)), nn.Parameter(torch.rand(30))

    def advance(self, code: Tensor, horizon: int) -> Tensor:
        bands = self.first.diag(1) + self.second.diag(2)
        operator = torch.eye(32) + 0.01 * (self.diagonal.diag() + bands - bands.T)
        codes = (code @ operator)[:, None]
        while codes.shape[1] < horizon:  # each pass doubles the steps
            codes, operator = torch.cat([codes, codes @ operator], dim=1), operator @ operator
        return codes[:, :horizon]


class AsAutoencoder(nn.Module):
    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, past: Tensor, steps: int) -> Tensor:
        return self.network(past, steps - past.shape[2])


class OtherForecaster(DYANForecaster):
    """Another network with DYAN's windows, loss, optimiser, number of steps and validation."""

    network: Any = argument(None, "A module's class, built from the channels, the context and the horizon.")
    presets: ClassVar = {"default": {"dynamics": "linear", "framing": "state", "anchored": False}}

    def _fit(self, *arguments: Any) -> Fitted:
        def build(_: Any, *sizes: int, linear: bool) -> nn.Module:
            return AsAutoencoder(self.network(*sizes))

        with mock.patch("tsllm_nb.dyan.forecaster.build_autoencoder", build):
            return super()._fit(*arguments)


def dmd_forecast(training: NDArray[Any], past: NDArray[Any], horizon: int) -> NDArray[Any]:
    """PyDMD on 50,000 pairs of contexts one step apart, with a constant appended."""
    cases, channels, context = past.shape
    windows = np.lib.stride_tricks.sliding_window_view(training, context + 1, axis=2)
    case, start = np.random.default_rng(0).integers([len(windows), windows.shape[2]], size=(50_000, 2)).T
    pairs = windows[case, :, start]

    def snapshots(contexts: NDArray[Any]) -> NDArray[Any]:
        return np.vstack([contexts.reshape(len(contexts), -1).T, np.ones(len(contexts))])

    dmd = DMD(svd_rank=24, exact=True).fit(snapshots(pairs[..., :-1]), snapshots(pairs[..., 1:]))
    amplitudes = np.linalg.lstsq(dmd.modes, snapshots(past))[0]
    newest = dmd.modes[context - 1 : channels * context : context]
    powers = dmd.eigs[:, None] ** np.arange(1, horizon + 1)
    return np.einsum("dm,mc,mh->cdh", newest, amplitudes, powers).real.reshape(cases, channels, horizon)


class LSTMHead(nn.Module):
    """Two stacked layers, averaged over time."""

    def __init__(self, features: int, classes: int) -> None:
        super().__init__()
        self.lstm, self.score = nn.LSTM(features, 48, 2, batch_first=True), nn.Linear(48, classes)

    def forward(self, rows: Tensor, lengths: Tensor) -> Tensor:
        totals = self.lstm(rows)[0].cumsum(dim=1)
        return self.score(totals[torch.arange(len(rows)), lengths - 1] / lengths[:, None])


class DilatedHead(nn.Module):
    """Four residual causal convolutions with doubling dilations, and their maximum over time."""

    def __init__(self, features: int, classes: int) -> None:
        super().__init__()
        self.first, self.score = nn.Linear(features, 48), nn.Linear(48, classes)
        self.taps = nn.ModuleList(nn.Linear(3 * 48, 48) for _ in range(4))

    def forward(self, rows: Tensor, lengths: Tensor) -> Tensor:
        hidden, steps = self.first(rows), rows.shape[1]
        for depth, taps in enumerate(self.taps):
            shifted = [F.pad(hidden, (0, 0, lag * 2**depth, 0))[:, :steps] for lag in range(3)]
            hidden = hidden + F.gelu(taps(torch.cat(shifted, dim=2)))
        return self.score(hidden.cummax(dim=1).values[torch.arange(len(rows)), lengths - 1])


class OtherClassifier(DYANClassifier):
    """Another network in the TST baseline's place: the same patches, augmentation, optimiser and steps."""

    network: Any = argument(None, "A module's class, built from a patch's features and the classes.")
    presets: ClassVar = {"default": {"dynamics": "none"}}

    def _fit(self, *arguments: Any) -> Fitted:
        with mock.patch("tsllm_nb.dyan.classifier.Head", lambda *sizes, **_: self.network(*sizes[:2])):
            return super()._fit(*arguments)
