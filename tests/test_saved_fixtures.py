"""Models that were saved in each format still load, and predict what they did."""

import json

import numpy as np
import pytest
from quick_models import QUICK, outputs
from saved_fixtures import FIXTURES, fixed_llm, probe

from tsllm_nb import load
from tsllm_nb.core import storage


@pytest.mark.parametrize("name", QUICK)
@pytest.mark.parametrize("version", range(1, storage.FORMAT + 1))
def test_a_saved_model_predicts_as_it_did(version, name):
    folder = FIXTURES / f"format_{version}"
    expected = json.loads((folder / "expected.json").read_text())[name]
    model = load(folder / name, fixed_llm(), "cpu")
    np.testing.assert_allclose(outputs(model, probe(name)), expected, rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize(
    ("change", "message"),
    [({"class": "os.system"}, "Only TESTClassifier"), ({"modules": {}}, "does not describe a model")],
)
def test_a_sound_file_of_something_else_is_refused(change, message, tmp_path):
    saved = storage.read(FIXTURES / "format_1" / "DYANForecaster" / "model.json")
    storage.write(tmp_path / "model.json", saved | change)
    with pytest.raises(ValueError, match=message):
        load(tmp_path)


def test_a_folder_without_a_model_is_refused(tmp_path):
    with pytest.raises(ValueError, match="no saved model"):
        load(tmp_path / "absent")
