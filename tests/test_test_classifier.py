"""What is particular to TEST's classifier. The shared contract is in test_contract.py."""

import numpy as np
import pytest
import torch
from sklearn.linear_model import Ridge, RidgeCV
from tiny_models import tiny_llm, tiny_model

from tsllm_nb import TESTClassifier, TESTEmbedder, load
from tsllm_nb.align.pretraining import Contrast, map_tokens
from tsllm_nb.core.ridge import BLOCK, OnDemand, fit_ridge

QUICK = {"encoder": {"filters": 64}, "pretraining": {"steps": 3}, "random_state": 0, "verbose": False}
rng = np.random.default_rng(0)
y = np.array(["slow", "fast"] * 12)
X = np.sin(np.arange(40) * np.where(y == "slow", 0.2, 0.9)[:, None] + 6 * rng.random((24, 1)))


@pytest.fixture(scope="module")
def llm():
    return tiny_llm()


def fit(llm, **changes):
    return TESTClassifier(llm, **({"prompt": {"steps": 3}} | QUICK | changes)).fit(X, y)


def test_a_shared_embedder_gives_the_same_model_as_one_fit(llm):
    shared = fit(llm, embedder=TESTEmbedder(llm, **QUICK).fit(X))
    np.testing.assert_array_equal(shared.predict_proba(X), fit(llm).predict_proba(X))


@pytest.mark.parametrize("start", ["uniform", "task", "labels", "common", "hard"])
def test_every_soft_prompt_moves_and_a_hard_one_does_not(llm, start, tmp_path):
    tuned, untuned = (fit(llm, prompt={"start": start, "steps": steps}) for steps in (3, 0))
    assert torch.equal(tuned.network_.reader.prompt, untuned.network_.reader.prompt) == (start == "hard")
    assert tuned.score(X, y) == 1
    tuned.save(tmp_path)
    np.testing.assert_array_equal(load(tmp_path, llm=llm).predict_proba(X), tuned.predict_proba(X))


@pytest.mark.parametrize("prototypes", ["pca", "kmeans", "random", ["up", "down"], ["up"]])
def test_every_kind_of_prototype(llm, prototypes):
    vectors = fit(llm, pretraining={"steps": 2, "prototypes": prototypes}).network_.embedding.prototypes
    expected = 10 if isinstance(prototypes, str) else len(prototypes)
    torch.testing.assert_close(vectors.norm(dim=1), torch.ones(expected))


@pytest.mark.parametrize(("layers", "read"), [(2, [2]), ((1, 3), [1, 3]), ("last", [3])])
def test_the_head_reads_the_layers_that_it_reports_and_nothing_else(llm, layers, read, monkeypatch):
    model = fit(llm, layers=layers, scale=4)
    assert (model.layers_, model.scale_) == (read, 4)

    def silent(self, tokens, prompt, layers):
        assert list(layers) == read
        torch.testing.assert_close(tokens.norm(dim=-1), torch.full(tokens.shape[:2], 4 * llm.word_norm))
        return tokens.new_zeros(len(tokens), len(layers), *tokens.shape[1:])

    monkeypatch.setattr(type(llm), "states", silent)
    assert np.ptp(model.predict_proba(X), axis=0).max() < 1e-6


def test_the_frozen_encoder_runs_once_however_long_the_prompt_is_tuned(llm, monkeypatch):
    embedder, seen = TESTEmbedder(llm, **QUICK).fit(X), []
    kind = type(embedder.network_)
    forward = kind.forward
    monkeypatch.setattr(
        kind, "forward", lambda self, batch: seen.append(len(batch.lengths)) or forward(self, batch)
    )
    fit(llm, embedder=embedder, prompt={"steps": 5})
    assert sum(seen) == len(X)


def test_a_bare_model_fits_but_has_no_words():
    model = fit(tiny_model())
    assert model.score(X, y) == 1
    with pytest.raises(ValueError, match="tokenizer"):
        model.nearest_words(X[0])


def test_no_prompt_at_all(llm):
    assert fit(llm, prompt={"length": 0, "steps": 2}).score(X, y) == 1


def test_an_embedder_that_does_not_suit_is_refused(llm):
    embedder = TESTEmbedder(llm, **QUICK).fit(X)
    for changes, message in [
        ({"llm": tiny_llm(width=64)}, "width"),
        ({"llm": tiny_llm("llama")}, "aligned to"),
        ({"llm": llm, "encoder": {"filters": 32}}, "differs from the fitted embedder"),
    ]:
        with pytest.raises(ValueError, match=message):
            fit(embedder=embedder, **changes)
    with pytest.raises(ValueError, match="channels"):
        TESTClassifier(llm, embedder=embedder).fit(np.stack([X, X], axis=1), y)


def test_removing_every_loss_is_refused(llm):
    losses = ["instance", "alignment", "text_contrast", "autoencoding"]
    with pytest.raises(ValueError, match="every loss"):
        fit(llm, pretraining=dict.fromkeys(losses, 0))


@pytest.mark.parametrize(("cases", "width"), [(300, 30), (5000, 30), (1100, 1200)])
def test_ridge_in_blocks_equals_scikit_learns(cases, width):
    generator = torch.Generator().manual_seed(0)
    features = 100 + torch.randn(cases, width, generator=generator, dtype=torch.float64)
    targets = 0.3 * features[:, :2] + torch.randn(cases, 2, generator=generator)
    asked, penalties = [], torch.logspace(-2, 3, 11).double()
    ridge = fit_ridge(
        OnDemand(lambda index: asked.append(index) or features[index], cases), targets, penalties
    )
    assert max(map(len, asked)) <= BLOCK and sorted(torch.cat(asked).tolist()) == list(range(cases))

    sample, wanted = features[ridge.checked], targets[ridge.checked]
    alpha = RidgeCV((penalties * sample.var(dim=0, correction=0).sum()).numpy()).fit(sample, wanted).alpha_
    reference = Ridge(alpha).fit(features, targets)
    np.testing.assert_allclose(ridge.weight, reference.coef_, atol=1e-8)
    np.testing.assert_allclose(ridge.bias, reference.intercept_, atol=1e-6)
    others = torch.arange(cases) != ridge.checked[7]
    left_out = reference.fit(features[others], targets[others]).predict(features[~others])
    np.testing.assert_allclose(ridge.left_out[[7]], left_out, atol=1e-6)


def test_a_streamed_head_equals_one_that_holds_every_case(llm, monkeypatch):
    embedder = TESTEmbedder(llm, **QUICK).fit(X)
    held = fit(llm, embedder=embedder)
    monkeypatch.setattr("tsllm_nb.align.head.rows_of", OnDemand)
    np.testing.assert_allclose(fit(llm, embedder=embedder).predict_proba(X), held.predict_proba(X), atol=1e-4)


def test_many_cases_are_never_embedded_at_once(monkeypatch):
    sizes = []

    def spy(function, cases, *rest):
        sizes.append(len(cases))
        return map_tokens(function, cases, *rest)

    monkeypatch.setattr("tsllm_nb.align.head.map_tokens", spy)
    many, labels = np.tile(X[:, :12], (200, 1)), np.tile(y, 200)
    assert TESTClassifier(tiny_llm(), tokens=1, **QUICK).fit(many, labels).score(X[:, :12], y) == 1
    assert max(sizes) == BLOCK


def test_one_long_series_does_not_pad_a_whole_batch(monkeypatch):
    sizes, forward = [], Contrast.forward

    def spy(self, batch, *rest):
        sizes.append(tuple(batch.values.shape[::2]))
        return forward(self, batch, *rest)

    monkeypatch.setattr(Contrast, "forward", spy)
    TESTEmbedder(None, **QUICK | {"pretraining": {"steps": 12}}).fit([*X, rng.normal(size=5000)])
    assert (4, 5000) in sizes
    assert all(cases == 4 for cases, steps in sizes if steps == 5000)
