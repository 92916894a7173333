"""Models that were saved in each format still load, and predict what they did."""

import json

import numpy as np
import pytest
from saved_fixtures import FIXTURES, answers, fixed_llm

from tsllm_nb import load
from tsllm_nb.core import storage

SAVED = sorted(path.parent for path in FIXTURES.glob("format_*/*/model.json"))


def assert_answers(model, folder):
    found = answers(model, folder.name)
    for key, expected in json.loads((folder.parent / "expected.json").read_text())[folder.name].items():
        if key in ("times", "columns", "labels"):
            assert found[key] == expected
        else:
            np.testing.assert_allclose(found[key], expected, rtol=1e-3, atol=1e-3, err_msg=key)


@pytest.mark.parametrize("folder", SAVED, ids=lambda folder: f"{folder.parent.name}/{folder.name}")
def test_a_saved_model_predicts_as_it_did_also_when_saved_again(folder, tmp_path):
    llm = fixed_llm(folder.name)
    model = load(folder, llm, "cpu")
    assert_answers(model, folder)
    model.save(tmp_path)
    assert_answers(load(tmp_path, llm, "cpu"), folder)


def test_every_released_model_is_still_among_the_fixtures():
    released = json.loads((FIXTURES / "format_1" / "expected.json").read_text())
    assert len(released) == 28
    assert {FIXTURES / "format_1" / name for name in released} <= set(SAVED)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"class": "os.system"}, "not one of tsllm_nb's estimators"),
        ({"class": "load"}, "not an estimator"),
        ({"modules": {}}, "does not describe a model"),
    ],
)
def test_a_sound_file_of_something_else_is_refused(change, message, tmp_path):
    saved = storage.read(FIXTURES / "format_1" / "DYANForecaster" / "model.json")
    storage.write(tmp_path / "model.json", saved | change)
    with pytest.raises(ValueError, match=message):
        load(tmp_path)


def test_a_folder_without_a_model_is_refused(tmp_path):
    with pytest.raises(ValueError, match="no saved model"):
        load(tmp_path / "absent")
