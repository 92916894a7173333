"""A GPU must agree with the CPU. These tests skip without one."""

import weakref

import numpy as np
import pandas as pd
import pytest
import torch
from contract import every, trained
from quick_models import outputs, quick, waves
from tiny_models import FAMILIES, tiny_folder, tiny_llm, tiny_model, tiny_tokenizer

from tsllm_nb import TESTDescriber, captioned_series, compare, load
from tsllm_nb.core import devices
from tsllm_nb.llm.model import LanguageModel, as_language_model
from tsllm_nb.llm.text import TextModel

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")


def states_and_gradient(llm):
    generator = torch.Generator().manual_seed(0)
    tokens, prompt = torch.randn(4, 5, 32, generator=generator), torch.randn(3, 32, generator=generator)
    mask = torch.arange(5) < torch.tensor([[5], [3], [1], [4]])
    states = llm.states(tokens, prompt.requires_grad_(), (1, 3), mask)
    return states, *torch.autograd.grad(states.sin().mean(), prompt)


def assert_agrees_with_the_cpu(llm, family, tolerance):
    on_cpu = tiny_llm(family)
    assert (llm.device.type, llm.fingerprint) == ("cuda", on_cpu.fingerprint)
    for ours, theirs in zip(states_and_gradient(llm), states_and_gradient(on_cpu), strict=True):
        assert (ours - theirs).norm() < tolerance * theirs.norm()


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 1e-4), ("float16", 0.01), ("auto", 0.05)])
@pytest.mark.parametrize("checkpointing", [False, True])
def test_states_and_gradients_agree(family, dtype, tolerance, checkpointing):
    llm = LanguageModel(tiny_model(family), dtype=dtype, gradient_checkpointing=checkpointing)
    assert_agrees_with_the_cpu(llm, family, tolerance)


def test_a_device_map_may_keep_a_block_in_main_memory(tmp_path):
    places = {"embed_tokens": 0, "layers.0": 0, "layers.1": "cpu", "layers.2": 0, "norm": 0, "rotary_emb": 0}
    folder = tiny_folder(tmp_path, "llama")
    llm = LanguageModel(folder, dtype="float32", device_map=places, gradient_checkpointing=True)
    assert_agrees_with_the_cpu(llm, "llama", 1e-4)


def test_the_cpu_is_obeyed_beside_a_gpu():
    on_gpu = LanguageModel(tiny_model(), dtype="float16")
    moved = as_language_model(on_gpu, "cpu")
    assert moved.dtype == LanguageModel(tiny_model(), device="cpu").dtype
    assert all(weight.is_cpu for weight in moved.network.parameters())
    assert all(weight.is_cuda for weight in on_gpu.network.parameters())


def test_answers_are_scored_alike():
    scores = [
        TextModel(
            tiny_model(head=True), tokenizer=tiny_tokenizer(), dtype="float32", device=device
        ).log_likelihoods("the next value", [" up.", " down."])
        for device in ("cpu", "cuda")
    ]
    torch.testing.assert_close(*scores, atol=1e-3, rtol=0)


def test_random_weights_are_the_cpus():
    ours = LanguageModel(tiny_model(), dtype="float16").randomised(1)
    assert ours.block_fingerprints == tiny_llm().randomised(1).block_fingerprints
    assert {(weight.is_cuda, weight.dtype) for weight in ours.network.h[0].mlp.parameters()} == {
        (True, torch.float16)
    }


def test_a_dropped_control_leaves_the_card_before_the_next():
    llm = LanguageModel(tiny_model(), gradient_checkpointing=True)
    earlier = weakref.ref(llm.randomised(0).network.h[0])
    llm.randomised(1)
    assert earlier() is None


def llm_on_the_gpu(dtype):
    return LanguageModel(tiny_model(), tokenizer=tiny_tokenizer(), dtype=dtype)


@trained
@pytest.mark.parametrize("preset", ["default", "paper"])
def test_a_model_fitted_on_the_gpu_answers_alike_on_both(name, preset, tmp_path, monkeypatch):
    (X, y), llm = waves(name), llm_on_the_gpu("float32")
    model = quick(name, llm, device="auto")
    X[0, 0, 3:6] = np.nan
    model.set_params(preset=preset).fit(X, y)
    model.save(tmp_path)
    groups, factors = devices.case_groups, []
    monkeypatch.setattr(devices, "case_groups", lambda *given: factors.append(given[-1]) or groups(*given))
    assert model.device_.type == "cuda" and np.isfinite(outputs(model, X)).all()
    assert max(factors) > 1, "its batches are a CPU's"
    for device in ("cpu", "cuda"):
        loaded = load(tmp_path, llm, device)
        assert loaded.device_.type == device
        np.testing.assert_allclose(outputs(loaded, X), outputs(model, X), atol=0.02)


EXTRAS = {
    "nearest_words": lambda X: (X[0],),
    "explain": lambda X: (X[0],),
    "poles": lambda X: (),
    "reconstruct": lambda X: (X,),
    "predict_interval": lambda X: (X,),
    "backtest": lambda X: (X,),
}


@every
def test_every_call_works_in_half_precision(name):
    X, y = waves(name)
    model = quick(name, llm_on_the_gpu("float16"), device="cuda").fit(X, y)
    assert np.isfinite(outputs(model, X)).all()
    for call, arguments in EXTRAS.items():
        if hasattr(model, call):
            assert getattr(model, call)(*arguments(X[:, :, ::-1].copy())) is not None


def test_compare_runs_its_controls_there():
    model = quick("TESTClassifier", llm_on_the_gpu("float16"), device="cuda")
    assert "random weights" in str(compare(model, *waves("TESTClassifier"), seeds=1))


@pytest.mark.parametrize("name", ["TESTForecaster", "DYANForecaster"])
def test_known_columns_and_many_short_histories(name):
    time = pd.date_range("2024-01-01", periods=64, freq="D")
    table = pd.DataFrame({"sales": np.sin(np.arange(64.0)), "offer": np.arange(64) % 5 // 4}, time)
    model = quick(name, llm_on_the_gpu("float16"), device="cuda", known=["offer"]).fit(table[:60])
    assert np.isfinite(model.predict(table[:60], future=table[["offer"]][60:])).all(axis=None)
    histories = [np.sin(np.arange(length))[None] for length in (9, 30, 45, 60)]
    model.set_params(known=None).fit(histories)
    assert np.isfinite(model.predict(histories)).all()


@pytest.mark.parametrize(("family", "dtype"), [("gpt2", "float32"), ("llama", "float16")])
def test_a_describer_fitted_on_the_gpu_answers_alike_on_both(family, dtype, tmp_path):
    llm = LanguageModel(tiny_model(family, head=True, positions=256), tokenizer=tiny_tokenizer(), dtype=dtype)
    X, captions = captioned_series(16, seed=0)
    brief = {"matching": {"steps": 2, "texts": 8}, "writing": {"steps": 2, "batch_size": 2}}
    model = TESTDescriber(llm, **brief, random_state=0, verbose=False).fit(X, captions)
    model.save(tmp_path)
    assert model.device_.type == "cuda" and np.isfinite(model.history_["value"]).all()
    for device in ("cpu", "cuda"):
        loaded = load(tmp_path, llm, device)
        np.testing.assert_allclose(loaded.match(X, "a rise"), model.match(X, "a rise"), atol=0.05)
    assert loaded.describe(X[:2]) == model.describe(X[:2])
    assert len(model.search(np.sin(np.arange(200.0)), "a rise", count=2)) == 2
    assert len(model.nearest_words(X[0]))
