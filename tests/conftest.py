"""Fixtures that several test files share."""

import gc
import os
from pathlib import Path

import matplotlib
import pytest

matplotlib.use("Agg")


def pytest_collection_finish():
    gc.freeze()  # or every full collection walks through all of torch and transformers


@pytest.fixture(scope="session")
def archive():
    """The folder of outside data that $TSLLM_NB_DATA names. Tests that need it skip without it."""
    if "TSLLM_NB_DATA" not in os.environ:
        pytest.skip("TSLLM_NB_DATA names no folder of outside data")
    return Path(os.environ["TSLLM_NB_DATA"])
