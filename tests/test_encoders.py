"""Both encoders are causal, ignore padding, and equal their obvious versions."""

import pytest
import torch
from torch.nn import functional as F

from tsllm_nb.align.encoder import DeepEncoder
from tsllm_nb.align.tokens import Spans, fixed_spans
from tsllm_nb.align.wide import MOST_CHANNELS, WideEncoder, signals
from tsllm_nb.core.checks import check_cases
from tsllm_nb.data.series import Batch


def make_batch(lengths=(7, 29, 40), channels=2):
    torch.manual_seed(0)
    batch = check_cases([torch.randn(channels, length) for length in lengths]).batch()
    return batch._replace(values=batch.values.float())


def make_encoder(kind, batch, alone):
    channels = batch.values.shape[1]
    if kind == "deep":
        return DeepEncoder(channels, 16, depth=5, hidden=8, alone=alone).eval()
    encoder = WideEncoder(channels, 16, 29, filters=64, alone=alone)
    encoder.fit([(batch, fixed_spans(batch.lengths, [4]))], torch.Generator().manual_seed(0))
    return encoder


every_encoder = pytest.mark.parametrize(
    ("kind", "alone"), [(k, a) for k in ("deep", "wide") for a in (True, False)]
)


@every_encoder
@pytest.mark.parametrize("training", [True, False])
def test_more_padding_changes_nothing(kind, alone, training):
    batch = make_batch()
    encoder, spans = make_encoder(kind, batch, alone).train(training), fixed_spans(batch.lengths, [1, 3])
    padded = Batch(F.pad(batch.values, (0, 50)), F.pad(batch.mask, (0, 50)), batch.lengths)
    torch.testing.assert_close(encoder(padded, spans), encoder(batch, spans))


@every_encoder
def test_a_token_never_sees_its_future_and_sees_its_past_unless_alone(kind, alone):
    batch = make_batch([40, 40])
    encoder, spans = make_encoder(kind, batch, alone), fixed_spans(batch.lengths, [4])
    changed = batch._replace(values=batch.values.index_fill(2, torch.tensor([18, 19]), 9.0))
    moved = (encoder(changed, spans) - encoder(batch, spans)).abs().amax(dim=(0, 2)) > 1e-6
    assert moved[:3].tolist() == [False, True, not alone]


def test_the_deep_encoder_and_its_gradient_equal_padded_convolutions():
    batch = make_batch([12] * 5)
    encoder = make_encoder("deep", batch, alone=True).train()

    def convolve(layer, hidden):
        padded = F.pad(F.gelu(hidden), (2 * layer.dilation, 0))
        return F.conv1d(padded, layer.weight.flip(0).permute(1, 2, 0), layer.bias, dilation=layer.dilation)

    hidden = encoder.first(batch.values.mT).mT
    for block in encoder.blocks:
        hidden = hidden + convolve(block.second, block.norm(convolve(block.first, hidden)))
    obvious, fast = encoder.last(hidden.mT).amax(dim=1), encoder(batch, fixed_spans(batch.lengths, [1]))[:, 0]
    torch.testing.assert_close(fast, obvious)
    gradients = [torch.autograd.grad(out.square().mean(), encoder.parameters()) for out in (fast, obvious)]
    torch.testing.assert_close(*gradients)


def test_signals_equal_a_loop():
    values = torch.randn(1, 1, 20, generator=torch.Generator().manual_seed(0))
    x = values[0, 0]
    obvious = [[x[t], x[t] - x[max(t - 1, 0)], x[max(t - 5, 0) : t + 1].sum() / 6] for t in range(20)]
    torch.testing.assert_close(signals(values, 6)[0].T, torch.tensor(obvious))


def test_a_gap_stays_out_of_a_tokens_average_and_an_empty_token_is_finite():
    batch = make_batch([40, 40])
    encoder = make_encoder("wide", batch, alone=False)
    gappy = batch._replace(mask=batch.mask.index_fill(2, torch.arange(20, 30), False))
    spans = Spans(torch.tensor([[10, 10, 20]] * 2), torch.tensor([[30, 20, 30]] * 2))
    with_gap, before_gap, only_gap = encoder(gappy, spans).unbind(dim=1)
    torch.testing.assert_close(with_gap, before_gap)
    assert only_gap.isfinite().all()


def test_every_one_of_many_channels_is_read():
    batch = make_batch([20, 20], channels=3 * MOST_CHANNELS)
    values = batch.values.clone().requires_grad_()
    encoder = make_encoder("wide", batch, alone=False)
    encoder(batch._replace(values=values), fixed_spans(batch.lengths, [1])).sum().backward()
    assert (values.grad.abs().sum(dim=(0, 2)) > 0).all()
