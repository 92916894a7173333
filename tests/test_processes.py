"""Data-parallel training: two CPU processes on loopback, started by `accelerate launch`."""

import os
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from quick_models import QUICK, quick, waves
from tiny_models import tiny_llm
from toy_estimator import toy, toy_data


@pytest.fixture(scope="module")
def reports(tmp_path_factory):
    folder = tmp_path_factory.mktemp("launched")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    # --multi_gpu chooses torch's launcher, which starts CPU processes too; --cpu would need MPI.
    options = f"--multi_gpu --num_processes 2 --main_process_ip 127.0.0.1 --main_process_port {port}".split()
    command = [sys.executable, "-m", "accelerate.commands.launch", *options]
    loopback = "lo0" if sys.platform == "darwin" else "lo"
    environment = os.environ | {"GLOO_SOCKET_IFNAME": loopback, "OMP_NUM_THREADS": "1"}
    script = Path(__file__).with_name("launched.py")
    result = subprocess.run(
        [*command, script, folder], env=environment, capture_output=True, text=True, timeout=600
    )
    assert result.returncode == 0, result.stderr
    return [torch.load(folder / f"{rank}.pt", weights_only=False) for rank in (0, 1)]


def test_two_processes_make_the_steps_of_one(reports):
    X, y = toy_data()
    alone = toy(noisy=False).fit(X, y).predict_proba(X)
    for report in reports:
        np.testing.assert_allclose(report["plain"], alone, atol=1e-5)


def test_both_end_with_the_same_weights_and_buffers(reports):
    torch.testing.assert_close(reports[0]["weights"], reports[1]["weights"], rtol=0, atol=0)


@pytest.mark.parametrize("name", QUICK)
def test_every_estimator_ends_the_same_in_both_and_on_disk(reports, name):
    expected = reports[0][name][0]
    assert np.isfinite(expected).all()
    for result in (*reports[0][name], *reports[1][name]):
        np.testing.assert_array_equal(result, expected)


def test_accuracy_matches_one_process(reports):
    name = "TESTClassifier"
    X, y = waves(name, cases=60)
    alone = quick(name, tiny_llm()).fit(*waves(name))
    together = np.mean(alone.classes_[reports[0][name][0].argmax(axis=1)] == y)
    assert together > 0.9 and abs(together - alone.score(X, y)) < 0.05


def test_each_case_is_predicted_once(reports):
    counts = [report["predicted here"] for report in reports]
    assert sum(counts) == len(toy_data()[0]) and min(counts) > 0
    np.testing.assert_array_equal(reports[0]["predictions"], reports[1]["predictions"])


def test_a_process_with_cases_of_its_own_gets_their_predictions(reports):
    for rank, report in enumerate(reports):
        np.testing.assert_allclose(report["own cases"], report["predictions"][rank::2], atol=1e-5)


def test_one_process_saves(reports):
    assert [report["saves"] for report in reports] == [1, 0]


def test_an_interrupt_in_one_process_stops_both_and_they_resume(reports):
    for report in reports:
        assert report["stopped at"] == 2
        np.testing.assert_array_equal(report["resumed"], report["predictions"])


def test_different_training_data_is_refused(reports):
    assert all("differ in their data" in report["refusal"] for report in reports)
