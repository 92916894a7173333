"""The question-and-answer baselines, and the text model under them."""

import copy
import pickle

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import cross_val_score
from tiny_models import tiny_folder, tiny_llm, tiny_model, tiny_tokenizer
from torch.testing import assert_close

from tsllm_nb import read_cases
from tsllm_nb.llm.questions import (
    QuestionClassifier,
    QuestionForecaster,
    QuestionRegressor,
    Wording,
    read_numbers,
    write_numbers,
    write_question,
)
from tsllm_nb.llm.text import TextModel

X = np.random.default_rng(0).normal(size=(4, 2, 5))
causal_families = pytest.mark.parametrize("family", ["gpt2", "llama", "glm"])


def text_model(model=None, dtype="float32"):
    model = tiny_model(head=True, positions=512) if model is None else model
    return TextModel(model, tokenizer=tiny_tokenizer(), dtype=dtype, device="cpu")


def answering(*answers):
    """A model that writes these answers in turn, a character at a time, until it is told to stop."""
    llm, queue = text_model(), iter(answers)

    def complete(text, tokens, until):
        answer = next(queue)[:tokens]
        return next((answer[:end] for end in range(len(answer)) if until(answer[:end])), answer)

    llm.complete = complete
    return llm


@causal_families
def test_likelihoods_equal_the_sum_over_each_answers_tokens(family):
    model = tiny_model(family, head=True)
    llm, answers = text_model(model), [f" {7**power}." for power in range(10)]
    question, expected = llm.encode("the next value"), []
    for answer in answers:
        ids = torch.cat([question, llm.encode(answer)])
        chances = model(ids[None]).logits[0].log_softmax(dim=-1)
        expected.append(sum(chances[i - 1, ids[i]] for i in range(len(question), len(ids))))
    assert_close(llm.log_likelihoods("the next value", answers), torch.stack(expected))
    low = text_model(model, "bfloat16").log_likelihoods("the next value", answers)
    assert_close(low, torch.stack(expected), atol=0.2, rtol=0)


@causal_families
def test_it_writes_what_the_untouched_original_writes(family):
    model = tiny_model(family, head=True)
    weights, modules = copy.deepcopy(model.state_dict()), str(model)
    text_model(model, "bfloat16")
    llm = pickle.loads(pickle.dumps(text_model(model)))
    ids = llm.encode("the next value")
    expected = model.generate(ids[None], max_new_tokens=6)[0, len(ids) :]
    assert llm.complete("the next value", 6) == llm.tokenizer.decode(expected, skip_special_tokens=True)
    assert_close(model.state_dict(), weights, atol=0, rtol=0)
    assert str(model) == modules


def test_a_model_that_cannot_write_is_refused(tmp_path):
    for source in (tiny_folder(tmp_path, "bert"), tiny_model(), tiny_llm()):
        with pytest.raises(ValueError, match="cannot continue a text"):
            TextModel(source)
    with pytest.raises(ValueError, match="no tokenizer"):
        TextModel(tiny_model(head=True))


def test_the_templates_put_channels_in_sequence():
    case = torch.tensor([[1.0, torch.nan, 3.0, 5.0], [100.0, 200.0, 300.0, 400.0]])
    assert write_question("Classify", case, Wording(domain="pulse"), " as either a or b") == (
        "[Q] Classify the given pulse sequence as either a or b: "
        "channel 1: 1.00, nan, 3.00, 5.00; channel 2: 100, 200, 300, 400. [A]"
    )
    assert write_question("Classify", case[:1], Wording(form="summary", sampling_rate=50)) == (
        "[Q] Classify the sequence with average of 3.00, variance of 2.67, and sampling rate of 50. [A]"
    )
    assert write_question("", case[:1], Wording(form="bare", points=2, digits=1)) == "1, 4,"


@pytest.mark.parametrize("size", [0, 1e-6, 1e-3, 1, 1e5])
def test_written_numbers_read_back_at_any_size(size):
    values = size * torch.tensor(X.ravel())
    found = torch.tensor(read_numbers(write_numbers(values, digits=3)), dtype=torch.float64)
    assert_close(found, values, atol=0.005 * float(values.abs().max()), rtol=0)


@pytest.mark.parametrize(
    ("answer", "numbers"),
    [
        (" -.5, +2e-3; 4", [-0.5, 0.002, 4]),
        (" 3. 4", [3]),
        (" 1 of 2", [1]),
        (" 1,000", []),
        (" nan", []),
        ("", []),
    ],
)
def test_only_the_opening_numbers_are_an_answer(answer, numbers):
    assert read_numbers(answer) == numbers


def test_the_classifier_is_an_estimator_that_scores_each_case_alone(tmp_path):
    y = np.array(["Up", "down", "Up", "down"])
    model = QuestionClassifier(llm=text_model(), verbose=False)
    with pytest.raises(NotFittedError):
        model.predict(X)
    assert clone(model).llm is model.llm
    chances = model.fit(X, y).predict_proba(X)
    question = write_question("Classify", torch.tensor(X[2]), Wording(), " as either Up or down")
    assert chances[2] == pytest.approx(model.llm.log_likelihoods(question, [" Up.", " down."]).softmax(0))
    assert np.array_equal(model.predict_proba([X[0, :, :2], X[2]])[1], chances[2])
    assert np.array_equal(model.predict(X), model.classes_[chances.argmax(axis=1)])
    by_name = QuestionClassifier(llm=tiny_folder(tmp_path, positions=512), verbose=False)
    assert len(cross_val_score(by_name, X, y, cv=2, error_score="raise")) == 2


@pytest.mark.parametrize("length", [100, 200_000])
def test_a_long_series_is_refused_unless_the_user_shortens_it(length):
    long, model = np.ones((2, length)), QuestionClassifier(llm=text_model(), verbose=False)
    with pytest.raises(ValueError, match=r"at most 512.*points="):
        model.fit(long, [0, 1]).predict(long)
    assert len(model.set_params(points=10).fit(long, [0, 1]).predict(long)) == 2


def test_unparsed_regression_answers_are_counted_and_kept():
    answers = [" 12.75, 3", " I do not know, 5", " -4.", ""]
    model = QuestionRegressor(llm=answering(*answers * 2), verbose=False).fit(X, [1.0, 2.0, 3.0, 6.0])
    assert model.ask(X)["parsed"].tolist() == [True, False, True, False]
    with pytest.warns(UserWarning, match="2 of 4 answers"):
        assert model.predict(X).tolist() == [12.75, 3, -4, 3]


def test_a_forecast_comes_back_as_a_frame_with_every_step_filled():
    times = pd.date_range("2024-01-01 20:00", periods=4, freq="h")
    frame = pd.DataFrame({"a": [1.0, 2, 3, 4], "b": 1.0, "c": [5, 6, 7, np.nan]}, times)
    llm = answering(" 5, 6, 77, 8", " 2, and so on", " no")
    model = QuestionForecaster(llm=llm, context=3, horizon=3, verbose=False).fit(frame)
    with pytest.warns(UserWarning, match="2 of 3 answers"):
        forecast = model.predict()
    assert forecast.to_dict("list") == {"a": [5, 6, 77], "b": [2, 2, 2], "c": [7, 7, 7]}
    assert forecast.index.equals(pd.date_range("2024-01-02", periods=3, freq="h"))


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (QuestionClassifier(form="words"), "form="),
        (QuestionClassifier(form="bare"), "asks no question"),
        (QuestionRegressor(points=0), "points=0"),
        (QuestionForecaster(context=6), "needs at least 6 rows"),
        (QuestionForecaster(context=4, horizon=0), "horizon=0"),
        (QuestionForecaster(context=4, points=2), "time step"),
    ],
)
def test_bad_settings_are_refused_before_a_model_is_loaded(model, message):
    with pytest.raises(ValueError, match=message):
        model.set_params(llm=None).fit(X, [0, 1, 0, 1])
    assert not hasattr(model, "llm_")


def test_channels_are_matched_by_name():
    table = pd.DataFrame({"id": np.arange(20) // 5, "time": np.arange(20) % 5, "label": np.arange(20) // 10})
    table[["a", "b"]] = X.swapaxes(1, 2).reshape(20, 2)
    cases, labels = read_cases(table, id="id", time="time", label="label")
    swapped, _ = read_cases(table[["id", "time", "label", "b", "a"]], id="id", time="time", label="label")
    classifier = QuestionClassifier(llm=text_model()).fit(cases, labels)
    np.testing.assert_array_equal(classifier.predict_proba(swapped), classifier.predict_proba(cases))
    regressor = QuestionRegressor(llm=answering(" 1.", " 1.")).fit(cases, labels)
    assert regressor.ask(swapped[:1])["question"][0] == regressor.ask(cases[:1])["question"][0]
