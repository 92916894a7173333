"""What a table knew travels with X into the model, its saved form and new cases."""

import copy
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from sklearn.model_selection import train_test_split

from tsllm_nb import TESTClassifier, TESTEmbedder, load, read_cases
from tsllm_nb.core.checks import check_cases, match_names, names_of, recordings_of


def long_table(ragged=False, step=0.5):
    random = np.random.default_rng(0)
    parts = []
    for id in range(12):
        time = np.arange(20 + ragged * id)
        wave, noise = np.sin(time) * (1 + id % 2), random.normal(size=(2, len(time)))
        columns = {"x": wave + noise[0] / 9, "y": 5 + noise[1], "z": -wave}
        parts.append(pd.DataFrame({"id": id, "time": step * time, **columns, "label": id % 2}))
    return pd.concat(parts, ignore_index=True)


def quick(**settings):
    return TESTClassifier(llm=None, pretraining={"steps": 0}, random_state=0, **settings)


def steps(X, names):
    return check_cases(X, names=names).steps.numpy()


ROUTES = {
    "as read": lambda X: X,
    "sliced": lambda X: X[2:9:2],
    "split": lambda X: train_test_split(X, random_state=0)[1],
    "pickled": lambda X: pickle.loads(pickle.dumps(X)),
    "copied": copy.deepcopy,
    "one case": lambda X: [X[3]],
    "cropped, case by case": lambda X: [2 * case[:, 3:] for case in X],
}
ARRAY_ROUTES = {
    "masked": lambda X: X[np.arange(12) % 3 == 0],
    "taken": lambda X: np.take(X, [5, 1], axis=0),
    "a new axis": lambda X: X[4][None],
    "scaled": lambda X: np.nan_to_num((X - X.mean(axis=2, keepdims=True)).astype("float32")).copy(),
    "in batches": lambda X: np.array_split(X, 5)[2],
    "joined": lambda X: np.concatenate([X[:2], X[7:]]),
}


@pytest.mark.parametrize(
    ("ragged", "route"),
    [*((ragged, route) for ragged in (0, 1) for route in ROUTES), *((0, r) for r in ARRAY_ROUTES)],
)
def test_channels_match_by_name(ragged, route):
    table, go = long_table(ragged), (ROUTES | ARRAY_ROUTES)[route]
    X, reversed_X = read_cases(table)[0], read_cases(table.iloc[:, ::-1].rename(columns=str.upper))[0]
    assert not np.array_equal(X[0], reversed_X[0])
    assert_array_equal(steps(go(reversed_X), names_of(X)), steps(go(X), None))


def test_names_follow_the_values_or_are_forgotten():
    X, _ = read_cases(long_table())
    assert isinstance(X, np.ndarray) and (X.channels, X.step) == (["x", "y", "z"], 0.5)
    assert X[:, [2, 0]].channels == ["z", "x"] and X[[7, 3], 1].ids.tolist() == [7, 3]
    assert names_of(X[:, 1]) == {"channels": ["y"], "step": 0.5} and X[..., ::4].step == 2
    for moved in (
        np.roll(X, 1, 1),
        X.swapaxes(1, 2),
        X[[0, 1], [1, 2]],
        X.sum(1),
        np.asarray(X),
        X[0, :, [1, 2]],
    ):
        assert names_of(moved) == {}
    assert type(X.mean()) is np.float64 and repr(X) == repr(np.asarray(X))
    with pytest.raises(ValueError, match="different orders"):
        np.concatenate([X, X[:, ::-1]])


def test_a_model_keeps_its_names_through_saving(tmp_path):
    table = long_table()
    X, y = read_cases(table)
    model = quick().fit(X, y)
    model.save(tmp_path)
    swapped = read_cases(table.iloc[:, ::-1].assign(spare=np.cos(table.index)))[0]
    for fitted in (model, load(tmp_path)):
        assert_array_equal(fitted.predict_proba(swapped), model.predict_proba(np.asarray(X)))
        with pytest.raises(ValueError, match=r"steps of 0\.5, and X has steps of 1\.0"):
            fitted.predict(read_cases(table[table["time"] % 1 == 0])[0])
        with pytest.raises(ValueError, match=r"lacks the channel 'y'.*np\.asarray"):
            fitted.predict(read_cases(table.rename(columns={"y": "w"}))[0])
    assert not np.allclose(model.predict_proba(np.asarray(X)[:, ::-1]), model.predict_proba(X))


def test_a_shared_embedder_gets_its_channels_in_its_own_order():
    X, y = read_cases(long_table())
    embedder = TESTEmbedder(llm=None, pretraining={"steps": 0}, random_state=0).fit(X)
    straight, swapped = (quick(embedder=embedder).fit(cases, y) for cases in (X, X[:, ::-1]))
    assert_array_equal(swapped.predict_proba(X), straight.predict_proba(X))


def test_a_wide_frames_columns_match_by_name():
    X, y = read_cases(long_table())
    frame = pd.DataFrame(X[:, 0]).add_prefix("t")
    model, shuffled = quick().fit(frame, y), frame.sort_index(axis=1)
    expected = model.predict_proba(frame.to_numpy())
    for new in (shuffled, pl.from_pandas(shuffled), read_cases(shuffled, columns=shuffled.columns)[0]):
        assert_array_equal(model.predict_proba(new), expected)
    names = names_of(frame)
    assert_array_equal(match_names(frame[["t3", "t0", "t1"]], names), frame.assign(t2=np.nan).iloc[:, :4])
    assert match_names(frame.assign(t20=1.5), names).shape == (12, 21)
    with pytest.raises(ValueError, match=r"drop\(columns=\['label'\]\)"):
        model.predict(frame.assign(label=y))


def test_a_panels_frame_is_its_cases_in_their_order():
    table = long_table(ragged=True).drop(columns="label")
    panel = (
        table.assign(id=20 - table["id"]).set_index(["id", "time"]).rename_axis(["instances", "timepoints"])
    )
    expected = steps(read_cases(table)[0], None)
    assert_array_equal(steps(panel.iloc[:, ::-1], names_of(panel)), expected)
    assert_array_equal(steps(read_cases(panel)[0], None), expected)


def test_a_wide_frame_with_two_levels_of_names_is_no_panel():
    rows = pd.MultiIndex.from_product([["ann", "bo"], [1, 2]], names=["subject", "trial"])
    assert check_cases(pd.DataFrame(np.ones((4, 9)), rows)).lengths.tolist() == [9] * 4


def test_windows_know_their_recording_and_their_first_row():
    X, _ = read_cases(long_table(), window=8, stride=6)
    for windows in (X[[4, 0, 5]], [X[4], X[0], X[5]]):
        assert [part.tolist() for part in recordings_of(windows)] == [[1, 0, 1], [6, 0, 12]]
    assert recordings_of(read_cases(long_table())[0]) is None and recordings_of(np.asarray(X)) is None
