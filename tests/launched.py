"""What each process runs in test_processes.py: `launched.py FOLDER` leaves FOLDER/RANK.pt."""

import signal
import sys
from contextlib import suppress
from pathlib import Path
from unittest.mock import patch

from tsllm_nb.core import importing

with importing():  # most of this script's time
    import torch
    from quick_models import QUICK, outputs, quick, waves
    from tiny_models import tiny_llm
    from toy_estimator import Toy, toy, toy_data

    from tsllm_nb import load
    from tsllm_nb.core import storage
    from tsllm_nb.core.devices import Processes


def main(folder):
    signal.signal(signal.SIGINT, signal.default_int_handler)
    rank, (X, y), report = Processes.join("cpu").rank, toy_data(), {}
    report["plain"] = toy(noisy=False).fit(X, y).predict_proba(X)

    model = toy(random_state=None).fit(X, y)
    report["weights"] = model.network_.state_dict()
    with patch.object(Toy, "on_batch") as seen:
        report["predictions"] = model.predict_proba(X)
    report["predicted here"] = sum(len(call.args[0].lengths) for call in seen.call_args_list)
    report["own cases"] = model.predict_proba(X[rank::2])
    with patch.object(storage, "write", wraps=storage.write) as write:
        model.save(folder / "toy")
    report["saves"] = write.call_count

    def interrupt_one_process(_, *now):
        if rank == 1 and now == ("second", 2):
            signal.raise_signal(signal.SIGINT)

    again = toy(random_state=model.seed_)
    with patch.object(Toy, "on_step", interrupt_one_process), suppress(KeyboardInterrupt):
        again.fit(X, y, checkpoint=folder / "checkpoint")
    report["stopped at"] = again.history_.step.iloc[-1]
    report["resumed"] = again.fit(X, y, checkpoint=folder / "checkpoint").predict_proba(X)

    try:
        toy().fit(X + rank, y)
    except ValueError as error:
        report["refusal"] = str(error)

    llm = tiny_llm()
    for name in QUICK:
        model = quick(name, llm).fit(*waves(name))
        model.save(folder / name)
        unseen = waves(name, cases=60)[0]
        report[name] = outputs(model, unseen), outputs(load(folder / name, llm, "cpu"), unseen)
    torch.save(report, folder / f"{rank}.pt")
    torch.distributed.destroy_process_group()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
