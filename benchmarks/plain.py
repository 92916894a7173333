"""The hot loops as a textbook would write them. They are the yardstick for speed ratios: never tune them."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F


def prompt_step(network: nn.Module, prompt: Tensor, tokens: Tensor) -> Tensor:
    """Forward and backward through a Hugging Face model, with a copy of the prompt before every series.

    `prompt` is (length, width) and `tokens` is (cases, tokens, width). Returns the tokens' last states.
    """
    sequences = torch.stack([torch.cat([prompt, series]) for series in tokens])
    states = network(inputs_embeds=sequences).last_hidden_state[:, -tokens.shape[1] :]
    (states**2).mean().backward()
    return states.detach()


class CausalBlock(nn.Module):
    """Two dilated convolutions, padded on the left, round a batch normalisation."""

    def __init__(self, hidden: int, dilation: int) -> None:
        super().__init__()
        self.first, self.second = (nn.Conv1d(hidden, hidden, 3, dilation=dilation) for _ in range(2))
        self.norm, self.padding = nn.BatchNorm1d(hidden), (2 * dilation, 0)

    def forward(self, x: Tensor) -> Tensor:
        inner = self.norm(self.first(F.pad(F.gelu(x), self.padding)))
        return x + self.second(F.pad(F.gelu(inner), self.padding))


class Encoder(nn.Module):
    """TEST's encoder at the paper's size: (tokens, channels, steps) -> (tokens, width)."""

    def __init__(self, channels: int, width: int = 768, hidden: int = 64, depth: int = 10) -> None:
        super().__init__()
        self.first, self.last = nn.Conv1d(channels, hidden, 1), nn.Conv1d(hidden, width, 1)
        self.blocks = nn.Sequential(*(CausalBlock(hidden, 2**level) for level in range(depth)))

    def forward(self, x: Tensor) -> Tensor:
        return self.last(self.blocks(self.first(x))).amax(-1)


def fista(atoms: Tensor, signals: Tensor, penalty: float, iterations: int = 100) -> Tensor:
    """Beck and Teboulle's iteration, for atoms (steps, atoms) and signals (batch, steps, features)."""
    gram, correlation = atoms.T @ atoms, atoms.T @ signals
    lipschitz = float(torch.linalg.matrix_norm(gram.detach(), 2))
    codes, ahead, momentum = torch.zeros_like(correlation), torch.zeros_like(correlation), 1.0
    for _ in range(iterations):
        before, earlier = codes, momentum
        codes = F.softshrink(ahead - (gram @ ahead - correlation) / lipschitz, penalty / lipschitz)
        momentum = 0.5 + math.sqrt(0.25 + earlier**2)
        ahead = codes + (earlier - 1) / momentum * (codes - before)
    return codes


def objective(atoms: Tensor, signals: Tensor, codes: Tensor, penalty: float) -> float:
    """What FISTA minimises, in float64."""
    atoms, signals, codes = atoms.double(), signals.double(), codes.double()
    return float(0.5 * F.mse_loss(atoms @ codes, signals, reduction="sum") + penalty * codes.abs().sum())


def sparse_problem(steps: int, batch: int, features: int, poles: int = 60) -> tuple[Tensor, Tensor]:
    """Unit atoms for a constant, `poles` poles and their mirror images; and squashed random walks to code."""
    generator = torch.Generator().manual_seed(0)
    radius, turn = torch.rand(2, poles, generator=generator)
    quadrant = torch.polar(1 - radius / 5, turn * math.pi / 2)
    powers = torch.linalg.vander(torch.cat([quadrant, -quadrant]), N=steps).T
    atoms = torch.cat([torch.ones(steps, 1), powers.real, powers.imag], dim=1)
    walks = torch.randn(batch, steps, features, generator=generator).cumsum(1)
    return atoms / atoms.norm(dim=0), torch.tanh(walks / steps**0.5)
