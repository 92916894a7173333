"""Generated captions are true, by measurements that share no code with the generator."""

import re
from collections import defaultdict

import numpy as np
import pytest
import torch

from benchmarks import truth
from tsllm_nb import captioned_series
from tsllm_nb.align.captions import HELD_OUT, PHRASES, PLAIN, WORDINGS, storied_series
from tsllm_nb.align.naming import SHAPES, bridge, outline, slice_means, start_naming
from tsllm_nb.align.tokens import Spans, fixed_spans
from tsllm_nb.core.checks import check_cases

COUNT = 1500
# What each place means in English, in sixths. It is not imported, so that a slip in the generator's shows.
REGIONS = {"throughout": (0, 6), "start": (0, 2), "middle": (2, 4), "end": (4, 6)}
REGIONS |= {
    "first half": (0, 3),
    "second half": (3, 6),
    "early two thirds": (0, 4),
    "late two thirds": (2, 6),
}
X, STORIES = storied_series(COUNT, 7)
CAPTIONS = captioned_series(COUNT, 7)[1]


def net_change(part):
    edge = 1 + len(part) // 10
    return part[-edge:].mean() - part[:edge].mean()


OF_A_PART = truth.RULES | {
    "higher": lambda part: net_change(part) > 0.1,
    "lower": lambda part: net_change(part) < -0.1,
    "same": lambda part: abs(net_change(part)) < 0.15,
    "smooth": lambda part: np.abs(np.diff(part, 2)).mean() < 0.3 * np.abs(np.diff(part)).mean(),
    "trendless": lambda part: abs(np.corrcoef(part, np.arange(len(part)))[0, 1]) < 0.6,
}


def holds(fact, series):
    series = truth.unit(series)
    if fact.kind in ("highest", "lowest"):
        at = series.argmax() if fact.kind == "highest" else series.argmin()
        return ("start", "middle", "end")[3 * at // len(series)] == fact.place
    first, last = REGIONS[fact.place or "throughout"]
    # An event's flank may lie a little outside the third that is named, and with no place it may be anywhere.
    windows = (
        [(first, last), (first - 1, last + 1)]
        if fact.place
        else [(a, b) for a in range(5) for b in range(a + 2, 7)]
    )
    if fact.kind in ("higher", "lower", "same", "smooth", "trendless", "flat"):
        windows = [(first, last)]
    parts = (series[max(0, len(series) * a // 6) : len(series) * b // 6] for a, b in windows)
    return any(OF_A_PART[fact.kind](part) for part in parts)


def test_single_facts_are_true_and_would_not_be_of_another_series():
    own, other = defaultdict(list), []
    for number, stories in enumerate(STORIES):
        for (fact,) in (story for story in stories[1:] if len(story) == 1):
            own[fact.kind].append(holds(fact, X[number]))
            other += [holds(fact, X[number - 1])] * bool(fact.place)
    shares = {kind: np.mean(results) for kind, results in own.items()}
    assert set(shares) == set(WORDINGS) and min(shares.values()) > 0.85
    assert np.mean(np.concatenate(list(own.values()))) > 0.97 and np.mean(other) < 0.5


def test_first_captions_are_true_clause_by_clause():
    clauses = [truth.clause_truths(texts[0], x) for texts, x in zip(CAPTIONS, X, strict=True)]
    assert min(map(len, clauses)) >= 2 and np.concatenate(clauses).mean() > 0.97


def test_sequences_are_in_the_order_of_time():
    results = []
    for stories, x in zip(STORIES, X, strict=True):
        for story in stories[1:]:
            if len(story) == 3:
                thirds = zip(story, ("at first", "midway", "at the end"), strict=True)
                results += [truth.RULES[f.kind](truth.stretch(truth.unit(x), place)) for f, place in thirds]
    assert len(results) > 100 and np.mean(results) > 0.95


def test_manners_sort_movements_by_size_and_speed():
    moves = defaultdict(list)
    for stories, x in zip(STORIES, X, strict=True):
        for fact, *later in stories[1:]:
            if not later and fact.kind in ("rise", "fall", "jump", "drop") and fact.place:
                first, last = (x.size * sixth // 6 for sixth in REGIONS[fact.place])
                part = truth.smoothed(truth.unit(x)[first:last])
                lag = 1 + x.size // 12
                moves[fact.manner].append((np.ptp(part), np.abs(part[lag:] - part[:-lag]).max()))
    size, speed = ({manner: np.median(rows, axis=0)[k] for manner, rows in moves.items()} for k in (0, 1))
    assert size["slight"] < 0.3 < 0.6 < size["large"]
    assert min(speed["sharp"], speed["sudden"]) > 2 * speed["steady"]


def test_each_caption_words_its_own_story():
    for texts, stories in zip(CAPTIONS, STORIES, strict=True):
        for text, story in zip(texts[1:], stories[1:], strict=True):
            for fact in story:
                assert any(words in text for form in WORDINGS[fact.kind] for words in form)
                assert any(place in text for place in PHRASES["places"].get(fact.place, [""]))


def test_series_and_wordings_vary_and_the_seed_decides():
    lengths = [x.shape[1] for x in X]
    assert min(lengths) <= 12 and max(lengths) > 400 and all(np.isfinite(x).all() for x in X)
    assert len({text for texts in CAPTIONS for text in texts}) > 2 * COUNT
    (first, texts), (again, same), (_, other) = (captioned_series(5, seed) for seed in (0, 0, 1))
    assert texts == same != other and all(map(np.array_equal, first, again))


def test_held_out_words_are_in_no_wording_in_any_form():
    tables = PLAIN, PHRASES | {"held_out": None}
    for text in (text for texts in HELD_OUT.values() for text in texts):
        stem = text.split()[-1].removesuffix("s")[:6]
        assert not re.search(rf"\b{stem}", str(tables)), text


@pytest.mark.parametrize("arguments", [(0,), (2.5,), (10**7,), (5, -1), (5, None)])
def test_bad_arguments_are_refused(arguments):
    with pytest.raises(ValueError, match="whole number"):
        captioned_series(*arguments)


@pytest.mark.parametrize(("start", "stop"), [(0, 200), (13, 150), (40, 47), (199, 200)])
def test_slice_means_equal_a_slow_average(start, stop):
    values = torch.rand(200, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
    width, fine = max(1, (stop - start) / 16), values.repeat_interleave(2400)
    lefts = np.linspace(start, stop - width, 16)
    slow = torch.stack([fine[round(2400 * left) : round(2400 * (left + width))].mean() for left in lefts])
    fast = slice_means(values[None, None], Spans(torch.tensor([[start]]), torch.tensor([[stop]])), 16)
    torch.testing.assert_close(fast.flatten(), slow, atol=1e-3, rtol=0)


def test_an_outline_keeps_what_averaging_hides():
    zigzag = (torch.arange(960.0, dtype=torch.float64) % 2)[None, None]
    level, spread, roughness = outline(zigzag, Spans(torch.tensor([[0]]), torch.tensor([[960]])), 48)[0, 0, 0]
    assert level.std() < 1e-6 and spread.min() > 0.45 and roughness.min() > 0.9


def test_only_the_widest_channels_of_each_case_choose_its_word():
    slopes = np.array([[-0.9] * 40 + [1] * 16, [-1] * 16 + [0.9] * 40])
    batch = check_cases(slopes[..., None] * np.arange(50)).batch()
    shares = start_naming(None, 8).shares(batch, fixed_spans(batch.lengths, [1]))
    assert [SHAPES[shape] for shape in shares[:, 0].argmax(dim=1)] == ["rising", "falling"]


def test_gaps_are_bridged_as_numpy_interpolates():
    rng = np.random.default_rng(0)
    values, mask = rng.normal(size=(20, 30)), rng.random((20, 30)) < 0.4
    expected = [
        np.interp(range(30), np.flatnonzero(seen), row[seen]) for row, seen in zip(values, mask, strict=True)
    ]
    np.testing.assert_allclose(bridge(torch.tensor(values), torch.tensor(mask)), expected)
