"""The file format under saved models and checkpoints."""

import json
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

from tsllm_nb.core import storage

CLOCK_CHANGE = pd.date_range("2021-10-31", periods=5, freq="h", tz="Europe/Berlin", name="time")


@pytest.fixture
def path(tmp_path):
    storage.write(tmp_path / "model.json", {"weight": torch.zeros(3)})
    return tmp_path / "model.json"


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


@pytest.mark.parametrize(
    "value",
    [
        [None, True, 2**70, 0.1, "é\n", b"\xff", (1, [2]), {3: "a", "tensor": "0"}, float("-inf")],
        *(
            np.arange(6).reshape(2, 3).T.astype(kind)
            for kind in ("f4", "u2", ">i4", "?", "U", "S", "O", "M8[ns]")
        ),
        np.array([]),
        torch.ones(2, 3, dtype=torch.bfloat16).T,
        torch.tensor(3),
        CLOCK_CHANGE,
        CLOCK_CHANGE.as_unit("s").tz_localize(None),
        pd.DatetimeIndex(["2020-01-01 00:00:00.000000001+05:30"]),
        pd.period_range("2020-01-01", periods=2, freq="W"),
        pd.period_range("2020", periods=2, freq="Q-MAR"),
        pd.timedelta_range("-1ms", periods=3, freq="250us"),
        pd.RangeIndex(3, 9, 2, name="row"),
        pd.Index(["a", 1, 2.5, ("b", "c")], dtype=object),
        pd.MultiIndex.from_product([["left", "right"], [0, 1]], names=["side", None]),
        pd.Series([1.0, np.nan], index=["a", "b"], name="rpm"),
        pd.DataFrame({"stage": list("abcde"), 2: np.arange(5.0)}, index=CLOCK_CHANGE),
        pd.DataFrame([], columns=["stage", "value"]),
    ],
)
def test_values_come_back_the_same(value, tmp_path):
    storage.write(tmp_path / "value.json", value)
    back = storage.read(tmp_path / "value.json")
    assert type(back) is type(value)
    if isinstance(value, np.ndarray):
        np.testing.assert_array_equal(back, value, strict=True)
    elif isinstance(value, torch.Tensor):
        torch.testing.assert_close(back, value, rtol=0, atol=0)
    elif isinstance(value, list):
        assert back == value
    else:
        assert back.equals(value) and getattr(back, "name", None) == getattr(value, "name", None)
        assert str(getattr(back, "dtype", "")) == str(getattr(value, "dtype", ""))


def test_writing_again_removes_only_our_own_old_tensors(path):
    theirs = {"notes.txt": b"mine", "tensors-0123456789abcdef.safetensors": b"also mine"}
    for name, content in theirs.items():
        path.with_name(name).write_bytes(content)
    storage.write(path, {"weight": torch.ones(3)})
    assert storage.read(path)["weight"].tolist() == [1, 1, 1]
    assert theirs.items() < contents(path.parent).items() and len(contents(path.parent)) == 4


@pytest.mark.parametrize("moment", ["first file", "second file", "before the swap", "after the swap"])
def test_an_interrupted_write_leaves_one_whole_version(path, monkeypatch, moment):
    syncs, replace = iter(["first file", "second file"]), Path.replace

    def stop_at(now):
        if now == moment:
            raise KeyboardInterrupt

    def swap(self, target):
        stop_at("before the swap")
        replace(self, target)
        stop_at("after the swap")

    monkeypatch.setattr(os, "fsync", lambda _: stop_at(next(syncs)))
    monkeypatch.setattr(Path, "replace", swap)
    with pytest.raises(KeyboardInterrupt):
        storage.write(path, {"weight": torch.ones(3)})
    assert storage.read(path)["weight"].sum() == (3 if moment == "after the swap" else 0)
    assert len(contents(path.parent)) == 2


def test_what_cannot_be_saved_changes_nothing(path):
    before = contents(path.parent)
    with pytest.raises(ValueError, match="cannot be saved"):
        storage.write(path, {"function": len})
    assert contents(path.parent) == before


@pytest.mark.parametrize("text", ['{"modelTopology": {}}', "not JSON", "[]"])
def test_another_programs_file_is_not_overwritten(tmp_path, text):
    (tmp_path / "model.json").write_text(text)
    with pytest.raises(ValueError, match="another program"):
        storage.write(tmp_path / "model.json", 1)
    with pytest.raises(ValueError, match="a folder is needed"):
        storage.write(tmp_path / "model.json" / "model.json", 1)
    assert contents(tmp_path) == {"model.json": text.encode()}


@pytest.mark.parametrize("suffix", ["json", "safetensors"])
@pytest.mark.parametrize(
    "damage", [lambda data: b"", lambda data: data[:-5], lambda data: data[:-8] + b"1" + data[-7:]]
)
def test_damage_is_noticed(path, suffix, damage):
    (file,) = path.parent.glob(f"*.{suffix}")
    file.write_bytes(damage(file.read_bytes()))
    with pytest.raises(ValueError, match="cut off, corrupt"):
        storage.read(path)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": storage.FORMAT + 1}, "newer tsllm_nb.*Upgrade"),
        ({"tensors": "../notes.txt"}, "corrupt"),
        ({"tensors": "tensors-0123456789abcdef.safetensors"}, "missing. Copy the whole folder"),
        ({"content": 1}, "edited"),
    ],
)
def test_a_changed_manifest_is_refused(path, change, message):
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(ValueError, match=message):
        storage.read(path)
