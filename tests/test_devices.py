"""Choosing a device, on stand-ins for cards that this machine may not have."""

from types import SimpleNamespace

import pytest
import torch

from tsllm_nb.core.processes import CPU, Processes, choose_device


class Probe(SimpleNamespace):
    """A tensor on a card. Making it always works; computing needs the card's kernels."""

    def __add__(self, other):
        if not self.has_kernels:
            raise RuntimeError("CUDA error: no kernel image is available for execution on the device")
        return torch.tensor(2.0)


@pytest.fixture
def cards(monkeypatch):
    def install(count, has_kernels=True):
        def ones(*_, device, **__):
            return Probe(device=device, has_kernels=has_kernels or device == CPU)

        monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: count)
        monkeypatch.setattr(torch, "ones", ones)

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
