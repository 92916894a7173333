"""What pre-training is for, and what both classifiers make of changed and unfamiliar series."""

import subprocess
import sys

import numpy as np
import pytest
import torch
from quick_models import quick
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import StratifiedShuffleSplit
from tiny_models import tiny_llm

from tsllm_nb import DYANClassifier, TESTClassifier, TESTEmbedder, TESTRegressor, load, load_dataset
from tsllm_nb.align.augment import jitter, permute, rescale
from tsllm_nb.align.encoder import autoencoding_loss
from tsllm_nb.align.feature import effective_rank
from tsllm_nb.align.instance import instance_loss, nearest_series
from tsllm_nb.align.prototypes import alignment_loss, text_contrast_loss
from tsllm_nb.align.tokens import crop, fixed_spans
from tsllm_nb.align.wide import BLOCK, FilterBank, taps
from tsllm_nb.core.checks import check_cases
from tsllm_nb.core.robustness import warp

QUIET = {"random_state": 0, "verbose": False, "device": "cpu"}
X, y = load_dataset("GunPoint", split="train")
X_test, y_test = load_dataset("GunPoint", split="test")
NOISE = np.random.default_rng(0).normal(size=X_test.shape)


def test_the_default_classifier_survives_noise_and_the_untrained_one_does_not():
    model = TESTClassifier(None, **QUIET).fit(X, y)
    assert min(model.score(X_test + level * NOISE, y_test) for level in (0.05, 0.1)) > 0.9
    untrained = TESTClassifier(None, pretraining={"steps": 0}, **QUIET).fit(X, y)
    assert untrained.score(X_test + 0.1 * NOISE, y_test) < 0.7


def test_neighbours_as_positives_make_few_labels_go_further():
    draws = list(StratifiedShuffleSplit(20, train_size=6, random_state=0).split(X, y))

    def accuracy(**pretraining):
        embedder = TESTEmbedder(None, encoder={"filters": 768}, pretraining=pretraining, **QUIET).fit(X)
        known, new = embedder.transform(X), embedder.transform(X_test)
        return np.mean([RidgeClassifier(0.01).fit(known[few], y[few]).score(new, y_test) for few, _ in draws])

    assert accuracy() > accuracy(neighbours=0) + 0.005


@pytest.mark.parametrize("cases", [1, 2, 9])
def test_the_nearest_series_are_those_that_a_loop_finds_and_never_the_series_itself(cases):
    tokens = torch.randn(cases, 3, 5, generator=torch.Generator().manual_seed(cases))
    for own, found in enumerate(nearest_series(tokens, 3).tolist()):
        others = [other for other in range(cases) if other != own]
        others.sort(key=lambda other: -torch.cosine_similarity(tokens[own].sum(0), tokens[other].sum(0), 0))
        assert found == others[:3]


def test_noise_moves_the_default_regressor_less_than_the_untrained_one():
    def moved(**pretraining):
        model = TESTRegressor(None, encoder={"filters": 256}, pretraining=pretraining, **QUIET)
        model.fit(X, X[:, 0].argmax(axis=1))
        return np.abs(model.predict(X_test + 0.1 * NOISE) - model.predict(X_test)).mean()

    assert moved() < 0.7 * moved(steps=0)


def embedding(llm=None, **pretraining):
    model = TESTEmbedder(llm, encoder={"filters": 128}, pretraining=pretraining, **QUIET)
    return model.fit(X).network_.requires_grad_(False)


BATCH = check_cases(X_test[:60].astype("float32")).batch()
BATCH = BATCH._replace(values=BATCH.values.float())
SPANS, WHOLE = fixed_spans(BATCH.lengths, [1, 4]), fixed_spans(BATCH.lengths, [1])
OFF = {"neighbours": 0, "jitter": 0, "scaling": 0, "warp": 0, "pieces": 1, "crop": 1}
VIEWS = {
    "jitter": lambda generator: (jitter(BATCH, 0.2, generator), SPANS),
    "scaling": lambda generator: (rescale(BATCH, 0.2, generator), SPANS),
    "warp": lambda generator: (warp(BATCH, 0.04, generator), SPANS),
    "pieces": lambda generator: (permute(BATCH, WHOLE, 3, generator), SPANS),
    "crop": lambda generator: (BATCH, crop(SPANS, 0.6, generator)),
}


def equation_1(network, kind, temperature):
    tokens, viewed = network(BATCH), network(*VIEWS[kind](torch.Generator().manual_seed(1)))
    others = ~torch.eye(300, dtype=torch.bool)
    return instance_loss(viewed.flatten(0, 1), tokens.flatten(0, 1), others, temperature)


def leave_out_the_stretch(monkeypatch):
    monkeypatch.setattr("tsllm_nb.align.pretraining.stretch", lambda rows: torch.eye(rows.shape[1]))


@pytest.mark.parametrize("kind", VIEWS)
def test_each_kind_of_view_alone_lowers_equation_1_on_new_series(kind, monkeypatch):
    def share_left():
        # The describing word is no work of contrast's, so it is left out on both sides.
        others_off = {name: value for name, value in OFF.items() if name != kind}
        alone, without = (equation_1(embedding(words=0, **off), kind, 0.1) for off in (others_off, OFF))
        return alone / without

    assert share_left() < 1
    leave_out_the_stretch(monkeypatch)  # it gives back some of this gain, for one at high temperatures
    assert share_left() < 0.95


def test_the_stretch_lowers_equation_1_at_a_high_temperature(monkeypatch):
    stretched = embedding(words=0)
    leave_out_the_stretch(monkeypatch)
    shrunk = embedding(words=0)
    assert sum(equation_1(stretched, kind, 1) - equation_1(shrunk, kind, 1) for kind in VIEWS) < -0.05


def test_each_solved_loss_is_lower_with_its_term_than_without():
    def measures(network):
        weak, strong = (network(*VIEWS[kind](torch.Generator())).flatten(0, 1) for kind in ("jitter", "warp"))
        return {
            "alignment": alignment_loss(weak, network.prototypes),
            "text_contrast": text_contrast_loss(weak, strong, weak.roll(5, 0), network.prototypes, 0.2),
            "autoencoding": autoencoding_loss(network.decoder(network(BATCH)), BATCH, SPANS),
            "feature": -effective_rank(weak),
        }

    full = measures(embedding(feature=2))
    for term, value in full.items():
        assert value < measures(embedding(**{"feature": 2} | {term: 0}))[term] - 0.05, term


def test_blocks_of_steps_give_the_features_of_the_whole_series():
    batch = check_cases(np.random.default_rng(0).normal(size=(2, 1, 2 * BLOCK + 5))).batch()
    batch, bank = batch._replace(values=batch.values.float()), FilterBank(1, 8, dilation=3)
    bank.fit(batch, torch.Generator().manual_seed(0))
    pooling = torch.rand(2, 3, 2 * BLOCK + 5).softmax(dim=-1)
    signs = (taps(batch.values, 3) @ bank.weight.T + bank.bias).clamp(-1, 1)
    torch.testing.assert_close(bank(batch.values, pooling)[..., :8], pooling @ signs)


@pytest.mark.parametrize("name", ["TESTClassifier", "DYANClassifier"])
@pytest.mark.parametrize(("class_weight", "share"), [(None, 0.8), ("balanced", 0.5)])
def test_unfamiliar_input_gets_the_class_shares_and_familiar_input_does_not(
    name, class_weight, share, tmp_path
):
    rows, llm = np.concatenate([np.flatnonzero(y == "1")[:20], np.flatnonzero(y != "1")[:5]]), tiny_llm()
    quick(name, llm, class_weight=class_weight).fit(X[rows], y[rows]).save(tmp_path)
    model = load(tmp_path, llm if "TEST" in name else None, "cpu")
    for unlike in (1000 * X_test, X_test + 20, NOISE, 0 * X_test):
        np.testing.assert_allclose(model.predict_proba(unlike[:20])[:, 0], share, atol=0.06)
    own = model._logits(model._scaled(X[rows])).double().softmax(dim=1)
    np.testing.assert_allclose(model.predict_proba(X[rows]), own, atol=1e-6)


TIME, GROUP = np.arange(100), np.arange(160)[:, None] % 2


@pytest.mark.parametrize("waves", [(1 + 0.1 * GROUP) * np.sin(TIME / 5), np.sin((TIME - 2 * GROUP) / 5)])
@pytest.mark.parametrize(
    "model", [DYANClassifier(**QUIET), TESTClassifier(None, **QUIET)], ids=["DYAN", "TEST"]
)
def test_augmentation_never_erases_a_class(model, waves):
    series = waves + np.random.default_rng(0).normal(0, 0.05, waves.shape)
    assert model.fit(series[:40], GROUP[:40, 0]).score(series[40:], GROUP[40:, 0]) > 0.97


def test_minirockets_first_fit_leaves_torchs_threads_alone():
    program = """
import numba, numpy, torch
from tsllm_nb.classic import minirocket
torch.set_num_threads(3)
minirocket().fit(numpy.random.rand(4, 1, 20), [0, 1, 0, 1])
assert torch.get_num_threads() == 3, torch.get_num_threads()
"""
    subprocess.run([sys.executable, "-c", program], check=True)
