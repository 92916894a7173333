"""Seeded properties of tokens and augmentations, on ragged batches with gaps."""

import pytest
import torch

from tsllm_nb.align.augment import jitter, permute, rescale
from tsllm_nb.align.tokens import crop, cut_out, fixed_spans, random_spans
from tsllm_nb.core.checks import check_cases

SEEDS = range(25)


def ragged(seed):
    generator = torch.Generator().manual_seed(seed)
    series = []
    for length in torch.randint(1, 40, (6,), generator=generator).tolist():
        values = torch.randn(2, length, generator=generator)
        values[:, :-1][torch.rand(2, length - 1, generator=generator) < 0.2] = torch.nan
        series.append(values)
    return check_cases(series).batch(), int(torch.randint(1, 12, (), generator=generator)), generator


@pytest.mark.parametrize("seed", SEEDS)
def test_tokens_cover_their_series_and_nothing_else(seed):
    batch, count, generator = ragged(seed)
    steps = batch.values.shape[-1]
    for spans in (fixed_spans(batch.lengths, [count]), random_spans(batch.lengths, [count], generator)):
        assert (spans.sizes >= 1).all() and (spans.stop <= batch.lengths[:, None]).all()
        assert torch.equal(spans.cover(steps).any(dim=1), batch.inside)
        first, second = (crop(spans, 0.51, generator).cover(steps) for _ in range(2))
        assert (first & second).any(dim=2).all()
        assert not (first & ~spans.cover(steps)).any()


@pytest.mark.parametrize("seed", SEEDS)
def test_cutting_out_equals_slicing(seed):
    batch, count, generator = ragged(seed)
    spans = random_spans(batch.lengths, [1, count], generator)
    tokens = cut_out(batch, spans)
    for row, (start, stop) in enumerate(zip(spans.start.flatten(), spans.stop.flatten(), strict=True)):
        for whole, part in ((batch.values, tokens.values), (batch.mask, tokens.mask)):
            assert torch.equal(part[row, :, : stop - start], whole[row // (count + 1), :, start:stop])
            assert not part[row, :, stop - start :].any()


@pytest.mark.parametrize("seed", SEEDS)
def test_permuting_moves_values_with_their_mask_and_only_inside_tokens(seed):
    batch, count, generator = ragged(seed)
    spans = random_spans(batch.lengths, [count], generator)
    clock = torch.arange(batch.values.shape[-1]).expand_as(batch.values)
    moved = permute(batch._replace(values=clock), spans, 4, generator)
    assert torch.equal(moved.values.sort().values, clock)
    assert torch.equal(moved.mask, batch.mask.gather(2, moved.values))
    tiled = spans.sizes.sum(dim=1) == batch.lengths  # in the shortest series, tokens share steps
    cover = spans.cover(clock.shape[-1])[tiled]
    assert tiled.any() and torch.equal(cover.gather(2, moved.values[tiled, :1].expand_as(cover)), cover)


@pytest.mark.parametrize("change", [jitter, rescale])
def test_padding_stays_zero(change):
    batch, _, generator = ragged(0)
    view = change(batch, 1.0, generator)
    assert not torch.equal(view.values, batch.values)
    assert not (view.values * ~batch.inside[:, None]).any()
