"""A two-stage classifier with dropout, running statistics and validation: all that the loop must carry."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import torch
from pydantic import NonNegativeInt, PositiveFloat
from torch import nn

from tsllm_nb.core.checks import check_cases, check_labels
from tsllm_nb.core.estimator import Classifier
from tsllm_nb.core.settings import Settings
from tsllm_nb.core.training import map_cases


class Training(Settings):
    steps: NonNegativeInt = 8
    learning_rate: PositiveFloat = 0.05


class ToySettings(Settings):
    first: Training = Training(steps=6)
    second: Training = Training()
    noisy: bool = True


@dataclass(eq=False, repr=False, kw_only=True)
class Toy(Classifier):
    first: dict | None = None
    second: dict | None = None
    noisy: bool | None = None

    schema = ToySettings
    presets: ClassVar = {"default": {}, "paper": {"first": {"steps": 3, "learning_rate": 0.5}}}

    def on_step(self, stage, number):
        """Tests replace this, to watch or to interrupt."""

    def on_batch(self, batch):
        """Likewise, for each batch that is predicted."""

    def _build_network(self):
        noise = [nn.BatchNorm1d(8), nn.Dropout(0.2)] if self.settings_.noisy else []
        return nn.Sequential(
            nn.Linear(self.channels_, 8), *noise, nn.Tanh(), nn.Linear(8, len(self.classes_))
        )

    def _forward(self, batch):
        return self.network_(batch.values.sum(dim=-1) / batch.lengths[:, None])

    def _fit(self, X, y, trainer):
        cases = self._learn_scale(check_cases(X))
        self.classes_, codes = check_labels(y, len(cases))
        self.network_ = self._build_network().to(self.device_)
        for stage in ("first", "second"):

            def losses(step, stage=stage):
                index = step.sample(len(cases), 8)
                logits = self._forward(cases[index].batch(self.device_))
                self.on_step(stage, step.number)
                return {"error": nn.functional.cross_entropy(logits, codes[index].to(self.device_))}

            def validate():  # wobbles, so that the best state is not simply the last
                return float(torch.sin(1000 * self._logits(cases).sum()))

            rates = dict(getattr(self.settings_, stage))
            trainer.run(
                stage, self.network_, losses, **rates, validate=validate if self.settings_.noisy else None
            )

    def _logits(self, cases):
        def forward(batch):
            self.on_batch(batch)
            return self._forward(batch)

        return map_cases(forward, cases, self.device_, steps=100)


def toy_data(cases=24, seed=0):
    y = np.array(["low", "high"])[np.arange(cases) % 2]
    return np.random.default_rng(seed).normal(size=(cases, 2, 20)) + (y == "high")[:, None, None], y


def toy(**parameters):
    return Toy(**{"random_state": 0, "verbose": False, "device": "cpu", **parameters})
