"""A user's encoder, losses and subclasses train, save and load."""

import numpy as np
import pytest
import torch
from contract import assert_same_model, every, make, shared_llm
from quick_models import QUICK, outputs, waves
from sklearn.base import clone
from torch import nn

import tsllm_nb
from tsllm_nb import compare, load
from tsllm_nb.align.encoder import Encoder
from tsllm_nb.core.settings import argument


class Recurrent(Encoder):
    def __init__(self, channels, width, alone, hidden=4):
        super().__init__(alone)
        self.gru, self.last = nn.GRU(channels, hidden, batch_first=True), nn.Linear(hidden, width)

    def encode(self, batch, spans):
        states = self.last(self.gru(batch.values.mT)[0])
        return states[torch.arange(len(states))[:, None], spans.stop - 1]


def agree(views):
    return (views.weak - views.strong).square().sum(dim=-1).mean()


class Learned(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.guess = nn.Parameter(torch.full((width,), 5.0))

    def forward(self, views):
        return (self.guess - views.weak.detach()).square().mean()


OWN = {"encoder": {"kind": Recurrent, "options": {"hidden": 6}}, "pretraining__losses": [agree, Learned]}
pretrained = pytest.mark.parametrize(
    "name", ["TESTClassifier", "TESTRegressor", "TESTEmbedder", "TESTForecaster"]
)


@pretrained
def test_own_parts_train_save_and_load(name, tmp_path):
    model = clone(make(name, **OWN)).fit(*waves(name), checkpoint=tmp_path / "run")
    (encoder,) = (part for part in model.network_.modules() if isinstance(part, Recurrent))
    assert encoder.gru.hidden_size == 6 and {"agree", "Learned"} <= set(model.history_.term)
    model.save(tmp_path)
    loaded = load(tmp_path, shared_llm(), "cpu", classes=[Recurrent, agree, Learned])
    assert_same_model(loaded, model, name)
    assert_same_model(loaded.fit(*waves(name)), model, name)
    with pytest.raises(ValueError, match=r"classes=\[agree\]"):
        load(tmp_path, shared_llm(), classes=[Recurrent, Learned])


@pytest.mark.parametrize("kind", ["wide", "deep", Recurrent])
def test_an_own_loss_changes_the_encoder_and_its_own_weights_learn(kind):
    name, settings = (
        "TESTEmbedder",
        {"encoder__kind": kind, "pretraining__steps": 5, "pretraining__learning_rate": 0.05},
    )
    without, with_ours = (
        make(name, **settings, pretraining__losses=own).fit(*waves(name))
        for own in ([Learned], [agree, Learned])
    )
    assert np.abs(outputs(without, waves(name)[0]) - outputs(with_ours, waves(name)[0])).max() > 1e-3
    curve = without.history_.query("term == 'Learned'").value
    assert curve.iloc[-1] < 0.97 * curve.iloc[0]


def test_compare_gives_an_own_encoder_its_controls():
    result = compare(make("TESTClassifier", **OWN), *waves("Classifier", cases=20), seeds=1)
    assert {"pre-trained LLM", "no LLM", "untrained encoder"} <= set(result.table.index)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"encoder__kind": nn.GRU}, "subclass of Encoder"),
        ({"encoder__options": {"hidden": 3}}, "encoder of your own"),
        ({"pretraining__losses": [lambda views: 0]}, "name of its own"),
        ({"pretraining__losses": [agree, agree]}, "name of its own"),
        ({"pretraining__losses": [Learned(3)]}, "function or a subclass of nn.Module"),
    ],
)
def test_unsound_parts_are_refused_before_training(changes, message):
    with pytest.raises(ValueError, match=message):
        make("TESTEmbedder", **changes).resolved_settings()


@every
def test_a_subclass_loads_only_when_it_is_handed_over(name, tmp_path):
    # It has its parent's name, so that it could pass for the parent.
    subclass = type(
        name, (getattr(tsllm_nb, name),), {"unit": argument("m", "Of the series."), "__module__": __name__}
    )
    model = subclass(**make(name).get_params(deep=False), unit="km").fit(*waves(name))
    model.save(tmp_path)
    with pytest.raises(ValueError, match=rf"classes=\[{name}\]"):
        load(tmp_path, shared_llm())
    loaded = load(tmp_path, shared_llm(), "cpu", classes=[subclass])
    assert type(loaded) is subclass and loaded.unit == "km"
    assert_same_model(loaded, model, name)


def test_a_subclass_may_write_its_own_constructor(tmp_path):
    class Wide(tsllm_nb.DYANClassifier):
        def __init__(self, steps=2):
            super().__init__(**QUICK["DYANClassifier"] | {"training": {"steps": steps}}, verbose=False)
            self.steps = steps

    model = clone(Wide(steps=4)).fit(*waves("Classifier"))
    model.save(tmp_path)
    assert load(tmp_path, classes=[Wide]).settings_.training.steps == 4
    with pytest.raises(TypeError, match="Name each"):
        type("Lossy", (Wide,), {"__init__": lambda self, **keywords: None})
