"""A paper-sized encoder step, forward and backward, beside the same network written the obvious way.

python -m benchmarks.encoder_step ../shared
"""

import argparse
from pathlib import Path

import pandas as pd
import torch
from torch import nn

from benchmarks.common import RESULTS, load_plain
from tsllm_nb.align.encoder import DeepEncoder
from tsllm_nb.align.tokens import fixed_spans
from tsllm_nb.data.series import Batch


@torch.no_grad()
def with_the_same_weights(plain: nn.Module) -> DeepEncoder:
    ours = DeepEncoder(plain.first.in_channels, plain.last.out_channels)
    for linear, conv in ((ours.first, plain.first), (ours.last, plain.last)):
        linear.load_state_dict({"weight": conv.weight[..., 0], "bias": conv.bias})
    for block, layers in zip(ours.blocks, plain.blocks, strict=True):
        for causal, conv in ((block.first, layers[2]), (block.second, layers[6])):
            causal.load_state_dict({"weight": conv.weight.permute(2, 0, 1).flip(0), "bias": conv.bias})
    return ours


def measure(plain_module: object, tokens: int, steps: int) -> dict[str, float]:
    plain = plain_module.Encoder(channels=3)
    ours, values = with_the_same_weights(plain), torch.randn(tokens, 3, steps)
    batch = Batch(values, torch.ones_like(values, dtype=torch.bool), torch.full((tokens,), steps))
    calls = {
        "plain": lambda: plain(values),
        "ours": lambda: ours(batch, fixed_spans(batch.lengths, [1]))[:, 0],
    }
    difference = (calls["plain"]() - calls["ours"]()).abs().max().item()
    seconds = {
        name: plain_module.best_seconds(lambda call=call: call().square().mean().backward(), runs=7)
        for name, call in calls.items()
    }
    ratio = seconds["plain"] / seconds["ours"]
    return {"tokens": tokens, "steps": steps, **seconds, "ratio": ratio, "largest_difference": difference}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", type=Path)
    module = load_plain(parser.parse_args().shared)
    torch.manual_seed(0)
    table = pd.DataFrame([measure(module, *size) for size in [(128, 16), (128, 4), (128, 64), (8, 512)]])
    table.to_csv(RESULTS / "encoder_step.csv", index=False, float_format="%.3g")
    print(table.to_string(index=False))
