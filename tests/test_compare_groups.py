"""`compare` keeps related cases on one side of its split, and weighs uneven classes alike."""

import numpy as np
import pandas as pd
import pytest
from contract import make
from sklearn.metrics import balanced_accuracy_score
from sklearn.neighbors import KNeighborsClassifier

from tsllm_nb import compare, read_cases
from tsllm_nb.evaluation import CaseTrial, group_split


def recordings(people, rows=240):
    """`row` counts through all the recordings, so a shared value betrays a shared row."""
    count = people * rows
    table = pd.DataFrame({"person": np.arange(count) // rows, "time": np.arange(count) % rows})
    table["activity"] = np.where(table["time"] < rows // 2, "walk", "run")
    table["row"], table["noise"] = np.arange(count) + 0.5, np.random.default_rng(0).normal(size=count)
    options = {"id": "person", "time": "time", "label": "activity", "columns": ["row", "noise"]}
    return read_cases(table, **options, window=16, stride=4)


def trial_of(X, y, **options):
    return CaseTrial(X, y, None, None, regression=False, share=0.2, **options)


def rows_in(cases):
    return set(np.concatenate([case[0] for case in cases]))


@pytest.mark.parametrize(
    ("people", "says"), [(10, "by group: 2 of 10"), (30, "by group: 6 of 30"), (1, "in time")]
)
def test_windows_share_no_row_across_the_split(people, says):
    trial = trial_of(*recordings(people))
    assert says in trial.notes[0] and not rows_in(trial.X) & rows_in(trial.X_test)
    assert set(trial.y) == set(trial.y_test) == {"walk", "run"}
    assert trial.metric.units.max() + 1 < len(trial.y_test) / 2
    assert any("not for new ones" in note for note in trial.notes) == (people < 30)


def test_a_model_that_only_recognises_the_person_gets_no_credit():
    random = np.random.default_rng(0)
    people = np.repeat(np.arange(60), 5)
    X, y = random.normal(size=(60, 20))[people] + random.normal(0, 0.1, (300, 20)), people % 2

    def accuracy(trial):
        model = KNeighborsClassifier(1).fit(np.concatenate(trial.X), trial.y)
        return model.score(np.concatenate(trial.X_test), trial.y_test)

    assert accuracy(trial_of(X, y)) > 0.95 and accuracy(trial_of(X, y, groups=people)) < 0.8


def test_compare_says_which_split_it_made():
    X, y = recordings(5, rows=80)
    assert "by group: 1 of 5" in str(compare(make("DYANClassifier"), X, y, seeds=1))
    halves = np.arange(len(y)) < len(y) * 0.4
    assert "by group: 1 of 2" in str(compare(make("DYANClassifier"), X, y, groups=halves, seeds=1))


@pytest.mark.parametrize("seed", range(20))
def test_a_split_by_group_leaves_every_class_in_training(seed):
    random = np.random.default_rng(seed)
    groups, codes = (pd.factorize(random.integers(0, most, 14))[0] for most in (6, 4))
    held = group_split(codes, groups, 0.25)
    can_be_spared = [set(codes[groups != group]) == set(codes) for group in set(groups)]
    assert (held is not None) == any(can_be_spared)
    if held is not None:
        assert held.any() and set(codes[~held]) == set(codes) and not set(groups[held]) & set(groups[~held])


@pytest.mark.parametrize(
    ("groups", "message"),
    [
        ([0] * 12, "No whole group"),
        ([0, 1] * 6, "No whole group"),
        ([0] * 5, "each of X's 12"),
        ([None] * 12, "none missing"),
    ],
)
def test_groups_that_cannot_be_used_are_explained(groups, message):
    with pytest.raises(ValueError, match=message):
        trial_of(np.eye(12), np.arange(12) % 2, groups=groups)


def test_a_given_test_set_is_matched_by_name_and_its_recordings_are_checked():
    X, y = recordings(2)
    trial = CaseTrial(X[::2], y[::2], X[1::2, ::-1], y[1::2], regression=False, share=0.2)
    np.testing.assert_array_equal(trial.X_test, X[1::2])
    assert "same id in training and test" in trial.notes[-1]


def test_uneven_classes_are_judged_by_balanced_accuracy():
    y = np.arange(100) % 5 == 0
    X = np.random.default_rng(0).normal(size=(100, 24)) + 0.5 * y[:, None]
    model = make("DYANClassifier", class_weight="balanced")
    result = compare(model, X[:50], y[:50], X[50:], y[50:], seeds=1)
    predicted, table = model.fit(X[:50], y[:50]).predict(X[50:]), result.table
    assert table["balanced accuracy"].iloc[0] == pytest.approx(balanced_accuracy_score(y[50:], predicted))
    assert table["accuracy"].iloc[0] == pytest.approx((predicted == y[50:]).mean())
    assert table.loc["commonest class", ["balanced accuracy", "accuracy"]].tolist() == pytest.approx(
        [0.5, 0.8]
    )
    assert "balanced accuracy" in result.verdict and "higher" in result.plot()[0].get_xlabel()
