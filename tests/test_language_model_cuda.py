"""A GPU must agree with the CPU. These tests skip without one."""

import numpy as np
import pytest
import torch
from tiny_models import FAMILIES, tiny_folder, tiny_llm, tiny_model, tiny_tokenizer

import tsllm_nb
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
    on_gpu = LanguageModel(tiny_model(), dtype="float32")
    moved = as_language_model(on_gpu, "cpu")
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


def test_a_classifier_fitted_on_the_gpu_predicts_alike_on_the_cpu(tmp_path):
    X, y = np.random.default_rng(0).normal(size=(12, 2, 40)), np.arange(12) % 2
    llm = LanguageModel(tiny_model(), tokenizer=tiny_tokenizer(), dtype="float32")
    steps = {"pretraining": {"steps": 2}, "prompt": {"steps": 2}}
    model = tsllm_nb.TESTClassifier(llm=llm, random_state=0, verbose=False, **steps).fit(X, y)
    model.save(tmp_path / "model")
    on_cpu = tsllm_nb.load(tmp_path / "model", llm=llm, device="cpu")
    assert model.device_.type == "cuda"
    np.testing.assert_allclose(on_cpu.predict_proba(X), model.predict_proba(X), atol=0.02)
