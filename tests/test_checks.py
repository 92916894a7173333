"""The input check: what it accepts, and how it explains what it refuses."""

import tracemalloc
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import torch

from tsllm_nb.core.checks import LIMITS, as_numbers, check_cases, check_labels, check_targets

nan = np.nan
TABLE = np.arange(12.0).reshape(3, 4)


def as_list(cases):
    return [
        cases.steps[start : start + n].T.numpy() for start, n in zip(cases.starts, cases.lengths, strict=True)
    ]


@pytest.mark.parametrize(
    "X",
    [
        TABLE,
        TABLE[:, None],
        TABLE.tolist(),
        tuple(TABLE),
        np.asfortranarray(TABLE),
        TABLE[::-1].copy()[::-1],
        *(TABLE.astype(dtype) for dtype in ("uint16", "float16", ">f8", object)),
        torch.tensor(TABLE, requires_grad=True),
        torch.tensor(TABLE, dtype=torch.bfloat16),
        list(torch.tensor(TABLE)),
        pd.DataFrame(TABLE),
        pd.DataFrame(TABLE).astype({0: "Int64", 1: "Float32", 2: object}),
        pd.Series(list(TABLE), index=[7, 8, 9]),
        [pd.Series(row) for row in TABLE],
        [[Decimal(value) for value in row] for row in TABLE],
    ],
)
def test_every_container_gives_the_same_cases(X):
    cases = check_cases(X)
    assert cases.steps.dtype == torch.float64
    np.testing.assert_array_equal(as_list(cases), TABLE[:, None])


@pytest.mark.parametrize(
    "X",
    [
        [[1, nan, 3, 4, nan, nan]],
        [[1, None, 3, 4, pd.NA, None]],
        pd.DataFrame([[1, None, 3, 4, None, None]], dtype="Int64"),
        np.ma.masked_equal([[1, -9, 3, 4, -9, -9]], -9),
    ],
)
def test_missing_values_are_gaps_inside_and_padding_at_the_end(X):
    np.testing.assert_array_equal(as_list(check_cases(X)), [[[1, nan, 3, 4]]])
    assert check_cases(X, trim=False).lengths.tolist() == [6]


@pytest.mark.parametrize("seed", range(5))
def test_trimming_matches_a_slow_loop(seed):
    random = np.random.default_rng(seed)
    X = np.where(random.random((30, 2, 9)) < 0.7, nan, random.normal(size=(30, 2, 9)))
    X[:, 0, 0] = 1
    for given in (X, list(X)):
        for case, expected in zip(as_list(check_cases(given)), X, strict=True):
            while np.isnan(expected[:, -1]).all():
                expected = expected[:, :-1]
            np.testing.assert_array_equal(case, expected)


@pytest.mark.parametrize("wrap", [np.asarray, torch.from_numpy, list, lambda X: pd.DataFrame(X, copy=False)])
def test_the_users_memory_is_never_shared(wrap):
    X = TABLE.copy()
    check_cases(wrap(X)).steps.zero_()
    as_numbers(wrap(X), "X").fill(0)
    check_targets(X[0], 4).zero_()
    np.testing.assert_array_equal(X, TABLE)


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (None, "of type NoneType"),
        ({"a": [1, 2]}, "of type dict"),
        ("cases.csv", "read_cases"),
        (Path("cases.csv"), "read_cases"),
        (np.ones(5), r"shape \(5,\).*pass \[X\]"),
        ([1.0, 2.0], r"single number.*pass \[X\]"),
        (np.ones((2, 2, 2, 2)), "two or three axes"),
        ([np.ones((2, 2, 2))], "Case 0 has shape"),
        ([], "no cases"),
        (np.ones((0, 3, 5)), "no cases"),
        ([[1, 2], []], "Case 1 is empty"),
        (np.ones((2, 0, 5)), "Case 0 is empty"),
        ([[1, 2], [nan, nan]], "Case 1 has no values"),
        ([np.ones((2, 5)), np.ones((3, 5))], "Case 1 has 3 channels, but case 0 has 2"),
        ([[[1, 2], [3]]], "Case 0 has rows of different lengths"),
        ([[[1, 2], [3, 4]], [[1, 2], [-np.inf, 4]]], "infinite.*case 1, channel 1, time step 0"),
        ([[1e200, 1]], "beyond 1e.100"),
        (TABLE * 1j, "complex"),
        (torch.ones(2, 3, dtype=torch.complex64), "complex"),
        (scipy.sparse.csr_array(TABLE), "sparse"),
        (torch.eye(3).to_sparse(), "sparse"),
        (TABLE.astype(str), "must hold numbers"),
        (np.array([[1, 2], [3, "n/a"]], dtype=object), r"'n/a' at \[1, 1\]"),
        (np.ones((2, 2), dtype="datetime64[ns]"), "must hold numbers"),
        (np.ones((2, 2), dtype="timedelta64[ns]"), "must hold numbers"),
        (pd.DataFrame({"a": [1, 2], "site": ["x", "y"]}), r"Column 'site'.*drop\(columns=\['site'\]\)"),
        (pd.DataFrame({"a": [1, 2], "day": pd.date_range("2020", periods=2)}), "Column 'day'"),
        ([pd.DataFrame(TABLE)], r"to_numpy\(\).T"),
    ],
)
def test_bad_cases_are_explained(X, message):
    with pytest.raises(ValueError, match=message):
        check_cases(X)


@pytest.mark.parametrize(
    ("shape", "message"),
    [((4, 2, 9), r"\(any, 3, any\).*\(4, 2, 9\)"), ((4, 9, 3), "swap those axes"), ((3, 9), r"pass \[X\]")],
)
def test_wrong_channels_come_with_the_likely_mend(shape, message):
    with pytest.raises(ValueError, match=message):
        check_cases(np.ones(shape), 3)


@pytest.mark.parametrize("wrap", [lambda X: X, lambda X: [X[0]] * len(X)])
@pytest.mark.parametrize(
    ("what", "shape"),
    [
        ("cases", (LIMITS["cases"] + 1, 1, 2)),
        ("channels", (2, LIMITS["channels"] + 1, 500)),
        ("time steps", (2, 5, LIMITS["time steps"] + 1)),
        ("values", (1001, 1000, 1000)),
    ],
)
def test_limits_are_refused_before_any_copy(what, shape, wrap):
    X = wrap(np.broadcast_to(np.float32(0), shape))
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match=f"{what}; the limit is {LIMITS[what]:,}"):
            check_cases(X)
        assert tracemalloc.get_traced_memory()[1] < 2_000_000
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    "y",
    [
        ["b", "A", "b"],
        [10, -2, 10],
        [True, False, True],
        np.array([2.0, 1.0, 2.0], dtype=np.float32),
        np.array([3, 1, 3], dtype=np.uint8),
        np.array([b"x", b"y", b"x"]),
        np.array([["01"], ["1"], ["01"]]),
        torch.tensor([5, 6, 5]),
        pd.Series([1, 2, 1], index=[9, 8, 7], dtype="Int64"),
        pd.Series(["z", "a", "z"], dtype="category"),
        pd.DataFrame({"label": ["z", "a", "z"]}),
    ],
)
def test_labels_come_back_as_given(y):
    classes, codes = check_labels(y, 3)
    expected = np.ravel(np.asarray(y)).tolist()
    assert [(label, type(label)) for label in classes[codes].tolist()] == [(e, type(e)) for e in expected]
    if isinstance(y, np.ndarray):
        assert classes.dtype == y.dtype


@pytest.mark.parametrize(
    ("check", "y", "message"),
    [
        (check_labels, None, "y is missing"),
        (check_labels, [0, 1], r"3 cases, but y has shape \(2,\)"),
        (check_labels, "abc", r"shape \(\)"),
        (check_labels, np.eye(3), "one-hot"),
        (check_labels, [0, nan, 1], "missing.*case 1"),
        (check_labels, ["a", "b", None], "missing.*case 2"),
        (check_labels, pd.Series(["a", None, "b"], dtype="string"), "missing.*case 1"),
        (check_labels, np.ma.masked_equal([1, 2, 9], 9), "missing.*case 2"),
        (check_labels, [0, 1, 1.5], "continuous: case 2"),
        (check_labels, [0, 1, np.inf], "continuous: case 2"),
        (check_labels, ["a", "a", "a"], "only one class, 'a'"),
        (check_labels, [1, "1", 2], "int and str"),
        (check_targets, [1, nan, 2], "missing.*case 1"),
        (check_targets, [1, 2, np.inf], "infinite.*case 2"),
        (check_targets, ["1", "2", "x"], "must hold numbers"),
        (check_targets, np.ones((3, 2)), r"shape \(3, 2\)"),
    ],
)
def test_bad_y_is_explained(check, y, message):
    with pytest.raises(ValueError, match=message):
        check(y, 3)
