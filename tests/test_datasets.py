"""Data sets by name. Downloads run aeon's own code against a stand-in for the network."""

import io
import json
from urllib.error import URLError

import pytest
from aeon.datasets import _data_loaders

from tsllm_nb import load_dataset

LABELLED = "@equalLength true\n@classLabel true Arabica Robusta\n@data\n1,2:Arabica\n3,4:Robusta\n"


@pytest.fixture(autouse=True)
def served(tmp_path, monkeypatch):
    """The files that the stand-in serves, by name. With none, it acts as if there were no network."""
    files = {}

    def urlopen(request, timeout):
        if not files:
            raise URLError("no network")
        if "/api/records/" in request.full_url:
            links = [{"key": name, "links": {"self": f"mock:{name}"}} for name in files]
            return io.StringIO(json.dumps({"files": links}))
        if (content := files[request.full_url.removeprefix("mock:")]) is None:
            raise URLError("the connection broke")
        return io.BytesIO(content.encode())

    monkeypatch.setattr(_data_loaders, "urlopen", urlopen)
    monkeypatch.setenv("AEON_DATA", str(tmp_path / "cache"))
    return files


def test_bundled_sets_need_no_network_and_write_nothing(tmp_path):
    X, y = load_dataset("BasicMotions", split="TRAIN")
    assert X.shape == (40, 6, 100) and set(y) == {"Standing", "Walking", "Running", "Badminton"}
    assert load_dataset("Covid3Month", "test")[1].dtype == float
    assert not list(tmp_path.iterdir())


def test_no_split_is_training_then_test_at_their_own_lengths():
    X, y = load_dataset("JapaneseVowels")
    assert (len(X), len(y)) == (640, 640)
    assert {case.shape[1] for case in X} >= {7, 29}
    assert (X[270] == load_dataset("JapaneseVowels", "test")[0][0]).all()


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("Coffee", LABELLED, ["Arabica", "Robusta"]),
        ("FloodModeling1", "@targetLabel true\n@data\n1,2:0.5\n", [0.5]),
    ],
)
def test_a_download_is_kept_in_the_cache(served, tmp_path, name, text, expected):
    served.update({f"{name}_TRAIN.ts": text, f"{name}_TEST.ts": text})
    assert load_dataset(name, "train")[1].tolist() == expected
    served.clear()
    assert load_dataset(name, "test")[1].tolist() == expected
    assert [path.name for path in (tmp_path / "cache").iterdir()] == [name]


def test_a_cut_off_download_leaves_nothing_behind(served, tmp_path):
    served.update({"Coffee_TRAIN.ts": LABELLED, "Coffee_TEST.ts": LABELLED[:-10]})
    with pytest.raises(ConnectionError, match="cut off"):
        load_dataset("Coffee", "train", cache=tmp_path)
    assert not list(tmp_path.iterdir())


def test_a_download_that_breaks_off_is_not_kept(served, tmp_path):
    served.update({"Coffee_TRAIN.ts": LABELLED, "Coffee_TEST.ts": LABELLED, "Coffee.png": None})
    with pytest.raises(ConnectionError, match="the connection broke"):
        load_dataset("Coffee", cache=tmp_path)
    assert not list(tmp_path.iterdir())


def test_no_network_says_where_to_put_the_files():
    with pytest.raises(ConnectionError, match=r"Check the network, or put Coffee_TRAIN\.ts .*cache"):
        load_dataset("Coffee")


def test_wrong_names():
    with pytest.raises(ValueError, match="Did you mean 'GunPoint'"):
        load_dataset("gunpiont")
    with pytest.raises(ValueError, match="'train', 'test' or None"):
        load_dataset("GunPoint", "validation")


def test_a_download_with_channels_of_unequal_length_is_read(served):
    text = "@univariate false\n@equalLength false\n@classLabel true a\n@data\n1,2,3:4,5:a\n"
    served.update({"Coffee_TRAIN.ts": text, "Coffee_TEST.ts": text})
    assert load_dataset("Coffee", "train")[0].shape == (1, 2, 3)


def test_a_faulty_download_is_not_blamed_on_the_network(served):
    served.update({"Coffee_TRAIN.ts": LABELLED, "Coffee_TEST.ts": LABELLED.replace("3,4", "3,x")})
    with pytest.raises(ValueError, match=r"was downloaded, but cannot be read.*line 5"):
        load_dataset("Coffee")
