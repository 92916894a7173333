"""The benchmarks' shared parts, and the docs' tables."""

import sys

import numpy as np
import pandas as pd
import pytest

from benchmarks import common, plain, tables
from tsllm_nb import load_dataset


@pytest.mark.parametrize("page", tables.PAGES, ids=lambda page: page.name)
def test_the_tables_are_those_of_the_stored_results(page):
    text = page.read_text(encoding="utf-8")
    assert text == tables.with_current_tables(text), "Run python -m benchmarks.tables"


def test_a_table_is_written_between_its_markers(monkeypatch):
    def scores(column):
        return pd.DataFrame({column: [0.5, None], "n": [1, 2]}, pd.Index(["a|b", "c"], name="set"))

    monkeypatch.setattr(common, "scores", scores, raising=False)
    page = "before\n<!-- table: common.scores 'the score' -->\n{}\n<!-- /table -->\nafter"
    table = "| set | the score | n |\n| --- | --- | --- |\n| a\\|b | 0.500 | 1 |\n| c |  | 2 |"
    assert tables.with_current_tables(page.format("old")) == page.format(table)


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Opens the results as a benchmark with that source and those options would."""
    monkeypatch.setattr(sys, "argv", [str(tmp_path / "toy.py")])

    def start(source, *flags):
        (tmp_path / "toy.py").write_text(source)
        options = common.arguments("").parse_args(["--results", str(tmp_path), *flags])
        return common.Results("toy", ["layers"], options)

    first = start("one")
    first.add(layers=2, score=0.1)
    first.add(layers="all", score=0.2)
    return start


def test_a_rerun_measures_again_and_replaces_its_rows(run, tmp_path):
    again = run("one")
    assert not again.has(layers=2)
    again.add(layers=2, score=0.3)
    assert again.table.to_dict("records") == [{"layers": 2, "score": 0.3}]
    assert common.stored("toy", tmp_path)["score"].tolist() == [0.3, 0.2]


def test_only_the_same_code_resumes(run, tmp_path):
    assert run("one", "--resume").has(layers=2)
    changed = run("two", "--resume")
    assert not changed.has(layers=2) and changed.table.empty
    changed.add(layers=2, score=0.3)
    assert common.stored("toy", tmp_path)["code"].nunique() == 2


def test_rows_from_other_code_are_counted():
    codes = [common.code_digest(common.HERE / "speed.py"), "earlier", None]
    assert tables.rows_from_other_code(pd.DataFrame({"script": "speed", "code": codes})) == 2


def test_a_data_folder_comes_before_the_archive(tmp_path):
    np.testing.assert_array_equal(
        common.load_split("GunPoint", tmp_path)[2], load_dataset("GunPoint", "test")[0]
    )
    (tmp_path / "deep").mkdir()
    for split in ("TRAIN", "TEST"):
        (tmp_path / "deep" / f"GunPoint_{split}.ts").write_text("@classLabel true a b\n@data\n1,2:a\n3,4:b\n")
    assert common.load_split("GunPoint", tmp_path)[2].tolist() == [[[1, 2]], [[3, 4]]]
    with pytest.raises(FileNotFoundError, match=r"--data a folder that holds ETTh1\.csv"):
        common.find_file("ETTh1.csv", tmp_path)


def test_the_plain_solver_reaches_the_lassos_minimum():
    from sklearn.linear_model import Lasso

    atoms, signals = (part.double() for part in plain.sparse_problem(16, 1, 1, poles=2))
    lasso = Lasso(0.1 / 16, fit_intercept=False, tol=1e-10, max_iter=100_000).fit(atoms, signals.ravel())
    best = plain.objective(atoms, signals, atoms.new_tensor(lasso.coef_)[None, :, None], 0.1)
    assert plain.objective(atoms, signals, plain.fista(atoms, signals, 0.1, 3000), 0.1) == pytest.approx(best)
