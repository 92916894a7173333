"""`TESTDescriber` keeps the estimator contract on tiny models, and the shipped weights work."""

import copy
import pickle
from functools import cache

import numpy as np
import pandas as pd
import pytest
import torch
from matplotlib.figure import Figure
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from test_contract import global_state, other_precisions
from tiny_models import tiny_llm, tiny_model, tiny_tokenizer

from benchmarks import truth
from benchmarks.words import NO_SHAPE, planted
from tsllm_nb import (
    LanguageModel,
    TESTDescriber,
    TESTEmbedder,
    captioned_series,
    load,
    load_dataset,
    read_cases,
)
from tsllm_nb.align.captions import HELD_OUT
from tsllm_nb.align.describer import unrelated_texts
from tsllm_nb.align.naming import WEIGHTS
from tsllm_nb.core import training
from tsllm_nb.llm.writing import next_token_scores, write_lines
from tsllm_nb.plots.words import plot_search

pytestmark = pytest.mark.filterwarnings("error")

TIME = np.linspace(0, 1, 60)
WIGGLES = 0.02 * np.random.default_rng(0).normal(size=(24, 60))
X = np.array([TIME, -TIME] * 12) + WIGGLES
Y = ["up", "down"] * 12
SHAPES = {
    "a steady rise": TIME,
    "a slow decline": -TIME,
    "a sudden drop": 1.0 * (TIME < 0.6),
    "a peak in the middle": np.sin(np.pi * TIME),
    "regular cycles": np.sin(30 * TIME),
}


@cache
def writer(family="gpt2", device="cpu", dtype="float32"):
    model = tiny_model(family, head=True, positions=256)
    return LanguageModel(model, tokenizer=tiny_tokenizer(), dtype=dtype, device=device)


def make(llm=None, **changes):
    quick = {"matching": {"steps": 3}, "writing": {"steps": 3, "length": 6}, "device": "cpu"}
    return TESTDescriber(llm or writer(), **quick, random_state=0, verbose=False).set_params(**changes)


@cache
def fitted():
    return make(matching__steps=30).fit(X, Y)


@cache
def shipped():
    return TESTDescriber.pretrained(device="cpu").set_params(verbose=False)


def answers(model, cases=X[:2]):
    return model.match(cases, ["up", "down"]).round(4).tolist(), model.describe(cases)


# Training, on any causal model


@pytest.mark.parametrize("family", ["gpt2", "llama", "glm", "gpt_neox"])
def test_cached_writing_equals_the_models_own_greedy_text(family):
    llm, model = writer(family), tiny_model(family, head=True, positions=256)
    ids = torch.tensor([[5, 60, 70, 300, 301], [5, 60, 70, 310, 90]])
    prompt, vectors = llm.word_embeddings[ids[0, :3]], llm.word_embeddings[ids[:, 3:]]
    scores = next_token_scores(llm, vectors, prompt, torch.ones(2, 2, dtype=torch.bool))
    torch.testing.assert_close(scores, model(ids).logits[:, 3:].flatten(0, 1), atol=1e-4, rtol=0)
    for _ in range(6):
        ids = torch.cat([ids, model(ids).logits[:, -1:, : len(llm.tokenizer)].argmax(dim=-1)], dim=1)
    expected = [llm.tokenizer.decode(row[5:]).partition("\n")[0].strip() for row in ids]
    assert write_lines(llm, vectors, prompt, 6) == expected


def test_a_users_captions_are_matched_and_written():
    model = make(writer("llama"), matching__steps=30, writing__steps=150, writing__learning_rate=0.03).fit(
        X, Y
    )
    new = [5 * TIME[:40] + 100, -TIME]
    assert model.match(new, ["up", "down"]).argmax(axis=1).tolist() == [0, 1]
    assert model.describe(new) == ["up", "down"]
    assert set(model.history_.stage) == {"matching", "writing"}


def test_captions_may_name_their_channels():
    pairs = X.reshape(12, 2, 60)
    model = make(matching__steps=30).fit(pairs, [{0: "up", 1: ["down"]}] * 12)
    assert answers(model) == answers(fitted())


def test_saving_pickling_and_cloning(tmp_path):
    fitted().save(tmp_path)
    for twin in (
        load(tmp_path, writer(), "cpu"),
        pickle.loads(pickle.dumps(fitted())),
        copy.deepcopy(fitted()),
    ):
        assert answers(twin) == answers(fitted())
    twin = clone(fitted())
    assert twin.get_params() == fitted().get_params() and "TESTDescriber" in fitted()._repr_html_()
    for use in (lambda: twin.describe(X), lambda: twin.match(X, "up"), lambda: twin.search(TIME, "up")):
        with pytest.raises(NotFittedError):
            use()
    with pytest.raises(ValueError, match="different language model"):
        load(tmp_path, writer().randomised())


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode, other_precisions])
def test_the_seed_alone_decides_and_nothing_else_changes(mode, capfd):
    expected, weights = answers(make().fit(X, Y)), copy.deepcopy(writer().network.state_dict())
    with mode():
        before = global_state()
        model = make().fit(X, Y)
        assert answers(model) == expected and len(model.search(TIME, "up")) and len(model.nearest_words(TIME))
        assert global_state() == before
    assert capfd.readouterr() == ("", "") and answers(make(random_state=1).fit(X, Y)) != expected
    torch.testing.assert_close(writer().network.state_dict(), weights, rtol=0, atol=0)


def test_an_interrupted_fit_resumes_to_the_same_model(tmp_path, monkeypatch):
    step, model = training.take_step, make()

    def interrupted(stage, losses, trainer):
        if stage.name == "writing":
            trainer.interrupts.note()
        return step(stage, losses, trainer)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(training, "take_step", interrupted)
        model.fit(X, Y, checkpoint=tmp_path)
    assert model.interrupted_ and len(model.describe(X[:1])) == 1
    whole = make().fit(X, Y).network_.state_dict()
    torch.testing.assert_close(
        model.fit(X, Y, checkpoint=tmp_path).network_.state_dict(), whole, rtol=0, atol=0
    )


@pytest.mark.parametrize(
    ("change", "y", "message"),
    [
        ({}, None, "captions of each of the 24"),
        ({}, Y[1:], "captions of each of the 24"),
        ({}, [0, 1] * 12, "Case 0 of y must be one or more texts"),
        ({}, [[], *Y[1:]], "Case 0 of y"),
        ({}, ["up"] * 24, "two different captions"),
        ({}, [{"left": "up"}] * 24, "no channel 'left'"),
        ({}, ["x " * 400, "up"] * 12, "at most"),
        ({"matching__layer": 9}, Y, "layer 9"),
        ({"llm": None}, Y, "needs a language model"),
        ({"llm": tiny_llm("bert")}, Y, "cannot write text"),
        ({"llm": tiny_llm(tokenizer=False)}, Y, "no tokenizer"),
    ],
)
def test_bad_input_is_refused_before_training(change, y, message, monkeypatch):
    monkeypatch.setattr(training, "take_step", lambda *_: pytest.fail("training began"))
    with pytest.raises(ValueError, match=message):
        make().set_params(**change).fit(X, y)


@pytest.mark.parametrize(
    ("use", "message"),
    [
        (lambda model: model.match(X, []), "one or more texts"),
        (lambda model: model.match(X, ["up", " "]), "none of them blank"),
        (lambda model: model.match(X, "up " * 1000), "the limit is 2,000"),
        (lambda model: model.match(TIME, "up"), r"pass \[X\]"),
        (lambda model: model.describe([[1, np.inf]]), "infinite"),
        (lambda model: model.describe(X, channel="x"), "no channel 'x'"),
        (lambda model: model.search(TIME, "up", count=0), "count=0"),
        (lambda model: model.search(TIME, "up", lengths=[100]), "from 4 to the history's 60"),
        (lambda model: model.search(np.zeros((500, 2)), "up"), r"\(channels, time\)"),
        (lambda model: model.search(np.zeros(6_000_000), "up", lengths=4), "the limit is 5,000,000"),
        (lambda model: model.nearest_words(X[:2]), "with channel="),
    ],
)
def test_bad_calls_name_their_cause(use, message):
    with pytest.raises(ValueError, match=message):
        use(fitted())


# Input


def test_a_score_depends_on_its_own_series_and_text_alone():
    cases, texts = (
        [X[0, :7], X[1], np.tile(X[2], 50), [3.0], np.ones(9)],
        ["up", "a much longer text", "down"],
    )
    singly = [[fitted().match([case], text).item() for text in texts] for case in cases]
    np.testing.assert_allclose(fitted().match(cases, texts), singly, atol=1e-3)
    assert fitted().describe(cases) == [fitted().describe([case])[0] for case in cases]


@pytest.mark.parametrize(("scale", "offset"), [(1e-30, 0), (1e30, 0), (1, 1e9)])
def test_units_make_no_difference(scale, offset):
    np.testing.assert_allclose(fitted().match(X * scale + offset, Y[:2]), fitted().match(X, Y[:2]), atol=1e-4)


def test_gaps_are_bridged_and_an_absent_channel_is_said_to_be():
    gappy = np.r_[1000 + TIME, np.nan]
    gappy[10:30] = np.nan
    assert fitted().match([gappy], "up") == pytest.approx(fitted().match([TIME], "up"), abs=1e-4)
    case = np.stack([TIME, np.nan * TIME])
    assert fitted().describe([case])[0].endswith("\n[1] no values")
    assert fitted().match([case], "up", channel=1) == 0


def test_channels_go_by_name():
    table = pd.DataFrame({"id": "a", "time": range(60), "heat": X[0], "flow": X[1]})
    both = [
        read_cases(table[["id", "time", *names]], id="id", time="time", label=False)[0]
        for names in (["heat", "flow"], ["flow", "heat"])
    ]
    alone = fitted().match(X[:2], Y[:2])
    for cases in both:
        np.testing.assert_allclose(fitted().match(cases, Y[:2], channel="flow")[0], alone[1], atol=1e-5)
        np.testing.assert_allclose(fitted().match(cases, Y[:2])[0], alone.max(axis=0), atol=1e-5)
        assert f"[heat] {fitted().describe(X[:1])[0]}" in fitted().describe(cases)[0]


@pytest.mark.parametrize(
    "history", [[1.0], np.ones(300), np.full(40, np.nan), np.r_[np.full(200, np.nan), TIME]]
)
def test_a_search_copes_with_little_to_find(history):
    found = fitted().search(history, "up")
    assert list(found) == ["start", "stop", "channel", "score"] and found.score.between(0, 1).all()
    assert all(np.isfinite(history[row.start : row.stop]).mean() >= 0.5 for row in found.itertuples())


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")
@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_a_describer_fitted_on_the_gpu_answers_alike_on_both(dtype, tmp_path):
    llm = writer("llama", "cuda", dtype)
    model = make(llm, device="cuda").fit(X, Y)
    model.save(tmp_path)
    assert all(tensor.is_cuda for tensor in model.network_.state_dict().values())
    for device in ("cpu", "cuda"):
        twin = load(tmp_path, llm, device)
        np.testing.assert_allclose(twin.match(X, Y[:2]), model.match(X, Y[:2]), atol=0.02)
        assert (
            len(twin.describe(X[:2])) == 2 and len(twin.search(TIME, "up")) and len(twin.nearest_words(TIME))
        )


# The shipped weights, with GPT-2


def test_the_weights_are_small():
    assert sum(file.stat().st_size for file in WEIGHTS.rglob("*") if file.is_file()) < 5_000_000


def test_the_weights_were_trained_with_todays_defaults():
    assert shipped().settings_ == TESTDescriber().resolved_settings() and not shipped().interrupted_


def test_shapes_are_classified_with_no_labels_and_other_texts_score_low():
    scores = shipped().match(list(SHAPES.values()), list(SHAPES))
    assert scores.argmax(axis=1).tolist() == list(range(len(SHAPES))) and scores.diagonal().min() > 0.6
    assert shipped().match(captioned_series(200, 2)[0], NO_SHAPE).max(axis=0).mean() < 0.15


def test_the_order_of_clauses_counts():
    hill = np.sin(np.pi * TIME)
    texts = ["it climbs and then declines", "it declines and then climbs"]
    assert shipped().match([hill, -hill], texts).argmax(axis=1).tolist() == [0, 1]


def test_descriptions_are_true_and_come_from_the_last_block():
    cases = [*SHAPES.values(), *load_dataset("GunPoint", "train")[0][:3, 0]]
    texts = shipped().describe(cases)
    assert (
        np.concatenate([truth.clause_truths(*pair) for pair in zip(texts, cases, strict=True)]).mean() > 0.85
    )
    with shipped().llm_.network.h[-1].register_forward_hook(lambda block, given, out: out.roll(1, dims=-1)):
        assert not any(truth.clause_truths(shipped().describe(cases[:1])[0], cases[0]))


def test_a_search_finds_the_channel_and_the_time():
    history, middles = planted(100, 20_000)
    times = pd.date_range("2024-01-01", periods=len(history), freq="min")
    table = pd.DataFrame({"calm": np.random.default_rng(0).normal(size=len(times)), "$pump$": history}, times)
    found = shipped().search(table[::-1], ["it oscillates", "a peak"], count=3)
    waves, peak = found.groupby("text", sort=False).head(1).itertuples()
    assert waves.channel == peak.channel == "$pump$" and waves.start <= times[middles["cycles"]] <= waves.stop
    stretch = table["$pump$"][peak.start : peak.stop].to_numpy()  # the spike, or one crest of the cycles
    assert truth.peaks(stretch) and np.ptp(stretch) > 8
    for _, rows in found.groupby("text"):
        assert rows.score.is_monotonic_decreasing
        for _, same in rows.sort_values("start").groupby("channel"):
            assert (same.start.to_numpy()[1:] > same.stop.to_numpy()[:-1]).all()
    figure = Figure()
    assert len(plot_search(table, found, figure.subplots()).patches) == len(found)
    figure.draw_without_rendering()


def test_a_large_event_outranks_a_ripple_of_the_same_shape():
    history = np.random.default_rng(0).normal(size=4000)
    history[1000:1128], history[3000:3128] = (
        np.linspace(0, 0.5, 128),
        history[3000:3128] + np.linspace(-9, 9, 128),
    )
    assert abs(shipped().search(history, "it rises", 1, lengths=128).start[0] - 3000) < 64
    assert abs(shipped().search(history, "it stays flat", 1, lengths=64).start[0] - 1032) < 64


def with_event(event):
    """Noise, with `event` added from row 2,000. Its last value stays."""
    return np.random.default_rng(0).normal(size=8000) + np.pad(event, (2000, 6000 - len(event)), "edge")


def test_a_rise_outranks_the_flank_of_a_taller_spike():
    history = with_event(np.linspace(0, 8, 60))
    history[5000:5128] += 20 * np.bartlett(128)
    (found,) = shipped().search(history, "it rises", 1).itertuples()
    assert found.start < 2030 < found.stop


@pytest.mark.parametrize(
    ("text", "event"),
    [
        ("it oscillates", 6 * np.sin(np.linspace(0, 16 * np.pi, 500))),
        ("it is noisy", np.pad(5 * np.random.default_rng(1).normal(size=498), 1)),
    ],
    ids=["cycles", "noise"],
)
def test_a_lasting_event_is_found_whole(text, event):
    (found,) = shipped().search(with_event(event), text, 1).itertuples()
    assert abs(found.start - 2000) < 130 and abs(found.stop - 2500) < 130


def test_a_step_is_found_in_a_tight_window():
    (found,) = shipped().search(with_event(np.linspace(0, -12, 10)), "a sudden drop", 1).itertuples()
    assert found.start < 2005 < found.stop <= found.start + 64


def test_the_wiggles_of_a_random_walk_do_not_crowd_out_its_large_movements():
    walks = np.random.default_rng(0).normal(size=(3, 5000)).cumsum(axis=1)
    found = shipped().search(walks, "a steady climb", 10)
    assert (found.stop - found.start).min() > 16


def test_unrelated_texts_hold_no_held_out_word():
    words = set(" ".join(unrelated_texts(shipped().llm_, ["a rise"] * 200, 0)).split())
    assert len(words) > 1000 and not words & {
        text.split()[-1] for texts in HELD_OUT.values() for text in texts
    }


def test_an_estimators_words_are_true_and_nearest_to_the_very_tokens_it_makes():
    llm, series = shipped().llm_, load_dataset("GunPoint", "train")[0][:10]
    model = TESTEmbedder(llm, encoder={"filters": 256}, random_state=0, verbose=False).fit(series)
    table, results = torch.nn.functional.normalize(llm.word_embeddings), []
    for x, tokens in zip(series, model.embed(series), strict=True):
        found = model.nearest_words(x, 1, whole_words=False)
        nearest = (torch.from_numpy(tokens) @ table.T).argmax(dim=1)
        assert [words[0] for words in found["words"]] == [llm.tokenizer.decode([entry]) for entry in nearest]
        results += [truth.word_truth(row.words[0], x, row.start, row.stop) for row in found.itertuples()]
    assert np.mean(results) > 0.9
    paper = TESTEmbedder(llm, preset="paper", pretraining={"steps": 2}, random_state=0, verbose=False).fit(
        series
    )
    assert not any(words[0] in truth.MEANINGS for words in paper.nearest_words(series[0])["words"])
