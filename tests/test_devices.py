"""Choosing a device, a precision and a batch size, on stand-ins for cards that this machine may not have."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
from quick_models import quick, waves
from tiny_models import tiny_folder

from tsllm_nb import LanguageModel, compare, load
from tsllm_nb.core.checks import check_cases
from tsllm_nb.core.devices import (
    CPU,
    MOST_SERIES,
    Processes,
    batch_factor,
    case_groups,
    choose_device,
    map_cases,
)


class Probe(SimpleNamespace):
    """A tensor on a card. Making it always works; computing needs the card's kernels."""

    def __add__(self, other):
        if not self.has_kernels:
            raise RuntimeError("CUDA error: no kernel image is available for execution on the device")
        return torch.tensor(2.0)


@pytest.fixture
def cards(monkeypatch):
    def install(count, has_kernels=True):
        def zeros(*_, device, **__):
            return Probe(device=device, has_kernels=has_kernels or device == CPU)

        monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: count)
        monkeypatch.setattr(torch, "zeros", zeros)

    return install


def test_a_card_without_kernels_is_passed_over_or_refused(cards):
    cards(1, has_kernels=False)
    with pytest.warns(UserWarning, match="Using the CPU.*no kernel image"):
        assert choose_device("auto") == CPU
    with pytest.raises(ValueError, match=r"device='cuda' cannot be used.*no kernel image"):
        choose_device("cuda")


def test_under_a_launcher_an_earlier_cpu_does_not_take_the_gpu_away(cards, monkeypatch):
    cards(4)
    monkeypatch.setenv("WORLD_SIZE", "8")
    monkeypatch.setenv("LOCAL_RANK", "2")
    first_state = SimpleNamespace(process_index=6, num_processes=8, device=CPU)  # accelerate keeps it
    monkeypatch.setattr("accelerate.PartialState", lambda cpu: first_state)
    assert Processes.join(choose_device("cpu")).rank == 6
    assert choose_device("cuda") == choose_device("auto") == torch.device("cuda:2")
    assert choose_device("cuda:1") == torch.device("cuda:1")


def test_a_model_fitted_in_float16_loads_in_the_cpus_own_precision(tmp_path):
    folder, (X, y) = tiny_folder(tmp_path / "llm"), waves("TESTClassifier")
    model = quick("TESTClassifier", LanguageModel(folder, layers=2, dtype="float16", device="cpu")).fit(X, y)
    model.save(tmp_path / "model")
    loaded = load(tmp_path / "model", device="cpu")
    assert loaded.llm_.dtype == LanguageModel(folder, device="cpu").dtype != torch.float16
    np.testing.assert_allclose(loaded.predict_proba(X), model.predict_proba(X), atol=0.05)


def test_batches_grow_with_the_card(monkeypatch):
    monkeypatch.setattr(
        torch.cuda, "get_device_properties", lambda _: SimpleNamespace(total_memory=15 * 2**30)
    )
    long, short = check_cases(np.zeros((200, 1, 5000))), check_cases(np.zeros((50_000, 2, 4)))
    assert {len(group) for group in case_groups(long, 8192, batch_factor("cpu"))} == {1}
    assert len(case_groups(long, 8192, batch_factor("cuda"))[0]) == 98
    groups = case_groups(short, 8192, batch_factor("cuda"))
    assert max(map(len, groups)) * short.channels == MOST_SERIES
    assert torch.equal(torch.cat(groups).sort().values, torch.arange(len(short)))


@pytest.mark.parametrize("room", [0, 1, 5])
def test_batches_shrink_when_memory_runs_out(room):
    X, failures = np.arange(400.0).reshape(100, 1, 4), []

    def first_value(batch):
        if len(batch.values) > room:
            failures.append(len(batch.values))
            raise torch.OutOfMemoryError
        return batch.values[:, 0, 0]

    if room:
        assert map_cases(first_value, check_cases(X), steps=80).tolist() == X[:, 0, 0].tolist()
    else:
        with pytest.raises(torch.OutOfMemoryError):
            map_cases(first_value, check_cases(X), steps=80)
    assert len(failures) <= 5  # and not again in every group


def test_compare_refuses_an_offloaded_model_before_any_fit(tmp_path, monkeypatch):
    places = {"embed_tokens": "cpu", "layers.0": "disk", "norm": "cpu", "rotary_emb": "cpu"}
    llm = LanguageModel(tiny_folder(tmp_path, "llama"), layers=1, device_map=places)
    monkeypatch.setattr("tsllm_nb.core.estimator.Estimator.fit", lambda *_: pytest.fail("it fitted first"))
    with pytest.raises(ValueError, match="offloaded"):
        compare(quick("TESTClassifier", llm), *waves("TESTClassifier"))
