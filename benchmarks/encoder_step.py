"""A paper-sized encoder step, forward and backward, beside the same network written the obvious way.

python -m benchmarks.encoder_step
"""

import time

import pandas as pd
import torch

from benchmarks import plain
from benchmarks.common import Results, arguments, fastest, stored
from tsllm_nb.align.encoder import DeepEncoder
from tsllm_nb.align.tokens import fixed_spans
from tsllm_nb.data.series import Batch

SIZES = [(128, 4), (128, 16), (128, 64), (8, 512)]  # tokens, and steps in each


@torch.no_grad()
def with_the_same_weights(theirs: plain.Encoder) -> DeepEncoder:
    ours = DeepEncoder(theirs.first.in_channels, theirs.last.out_channels)
    for linear, conv in ((ours.first, theirs.first), (ours.last, theirs.last)):
        linear.load_state_dict({"weight": conv.weight[..., 0], "bias": conv.bias})
    for block, model in zip(ours.blocks, theirs.blocks, strict=True):
        for causal, conv in ((block.first, model.first), (block.second, model.second)):
            causal.load_state_dict({"weight": conv.weight.permute(2, 0, 1).flip(0), "bias": conv.bias})
    return ours


def measure(tokens: int, steps: int) -> dict[str, float]:
    theirs = plain.Encoder(channels=3)
    ours, values = with_the_same_weights(theirs), torch.randn(tokens, 3, steps)
    batch = Batch(values, torch.ones_like(values, dtype=torch.bool), torch.full((tokens,), steps))
    calls = {
        "plain": lambda: theirs(values),
        "ours": lambda: ours(batch, fixed_spans(batch.lengths, [1]))[:, 0],
    }
    torch.testing.assert_close(calls["ours"](), calls["plain"](), atol=1e-4, rtol=0)
    jobs = {name: lambda call=call: call().square().mean().backward() for name, call in calls.items()}
    return fastest(jobs, 3, time.process_time)


def table() -> pd.DataFrame:
    rows = stored("encoder_step")
    columns = {"Tokens": rows["tokens"], "Steps in each": rows["steps"], "Plain, s": rows["plain"]}
    speed_up = (rows["plain"] / rows["ours"]).map("{:.1f}".format)
    return pd.DataFrame(columns | {"Ours, s": rows["ours"], "Speed-up": speed_up})


def main() -> None:
    results = Results("encoder_step", ["tokens", "steps"], arguments(__doc__).parse_args())
    torch.manual_seed(0)
    torch.set_num_threads(1)
    for tokens, steps in SIZES:
        if not results.has(tokens=tokens, steps=steps):
            results.add(tokens=tokens, steps=steps, **measure(tokens, steps))
    print(results.table.to_string(index=False))


if __name__ == "__main__":
    main()
