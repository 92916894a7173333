"""A two-stage classifier with dropout, running statistics and validation: all that the loop must carry."""

from typing import ClassVar

import numpy as np
import torch
from pydantic import NonNegativeInt, PositiveFloat
from torch import nn

from tsllm_nb.core.checks import check_cases, check_labels
from tsllm_nb.core.devices import map_cases
from tsllm_nb.core.estimator import Classifies, Estimator, Fitted, fit_scaler
from tsllm_nb.core.settings import Settings


class Training(Settings):
    steps: NonNegativeInt = 8
    learning_rate: PositiveFloat = 0.05


class ToySettings(Settings):
    first: Training = Training(steps=6)
    second: Training = Training()
    noisy: bool = True


class Toy(Classifies, Estimator):
    schema = ToySettings
    presets: ClassVar = {"default": {}, "paper": {"first": {"steps": 3, "learning_rate": 0.5}}}

    def on_step(self, stage, number):
        """Tests replace this, to watch or to interrupt."""

    def on_batch(self, batch):
        """Likewise, for each batch that is predicted."""

    def _build_network(self, state):
        return layers(self.settings_, self.channels_, len(self.classes_))

    def _fit(self, X, y, settings, trainer):
        cases = check_cases(X)
        scaler, (classes, codes) = fit_scaler(cases), check_labels(y, len(cases))
        cases, network = scaler(cases), layers(settings, cases.channels, len(classes)).to(trainer.device)
        for stage in ("first", "second"):

            def losses(step, stage=stage):
                index = step.sample(len(cases), 8)
                logits = network(means(cases[index].batch(trainer.device)))
                self.on_step(stage, step.number)
                return {"error": nn.functional.cross_entropy(logits, codes[index].to(trainer.device))}

            def validate():  # wobbles, so that the best state is not simply the last
                return float(torch.sin(1000 * self._run(network, cases, trainer.device).sum()))

            rates = dict(getattr(settings, stage))
            trainer.run(stage, network, losses, **rates, validate=validate if settings.noisy else None)
        return Fitted(scaler, network, classes=classes)

    def _run(self, network, cases, device):
        def forward(batch):
            self.on_batch(batch)
            return network(means(batch))

        return map_cases(forward, cases, device, steps=100)

    def _logits(self, cases):
        return self._run(self.network_, cases, self.device_)


def means(batch):
    return batch.values.sum(dim=-1) / batch.lengths[:, None]


def layers(settings, channels, classes):
    noise = [nn.BatchNorm1d(8), nn.Dropout(0.2)] if settings.noisy else []
    return nn.Sequential(nn.Linear(channels, 8), *noise, nn.Tanh(), nn.Linear(8, classes))


def toy_data(cases=24, seed=0):
    y = np.array(["low", "high"])[np.arange(cases) % 2]
    return np.random.default_rng(seed).normal(size=(cases, 2, 20)) + (y == "high")[:, None, None], y


def toy(**parameters):
    return Toy(**{"random_state": 0, "verbose": False, "device": "cpu", **parameters})
