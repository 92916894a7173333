"""The form for your own data, with its buttons pressed from here. test_browser.py presses the real ones."""

import html
import os
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tsllm_nb import load, open_form

QUICK = {"llm": None, "encoder": {"filters": 32}, "pretraining": {"steps": 3}, "verbose": False}
DAYS = pd.date_range("2024-01-01", periods=200, name="day")


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    random = np.random.default_rng(0)
    weekly = 50 + 10 * np.sin(2 * np.pi * np.arange(len(DAYS)) / 7)
    pd.DataFrame({"sales": weekly + random.normal(size=len(DAYS))}, DAYS).to_csv("sales.csv")
    case, time = np.divmod(np.arange(30 * 32), 32)
    speed = 0.3 + 0.9 * (case % 2)
    x = np.sin(speed * time + case) + 0.1 * random.normal(size=len(time))
    waves = pd.DataFrame({"id": case, "time": time, "x": x})
    waves.assign(label=np.where(case % 2, "fast", "slow")).to_csv("waves.csv", index=False)
    waves.assign(label=speed + case / 1000).to_csv("speeds.csv", index=False)


def text(widget):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", widget.value)).split())


def press(form, *names):
    for name in names:
        form.buttons[name].click()
    return text(form.message)


def on_show(form):
    return {control.description: control for control in form.choices.children}


def saved():
    return sorted(path.name for path in Path().iterdir() if path.is_dir())


def test_reading_says_which_column_got_which_role():
    form = open_form("waves.csv")
    assert "id time label values left out columns id time label x none" in text(form.summary)
    assert "30 cases" in text(form.summary)
    assert "columns none day sales none" in text(open_form("sales.csv", "forecast").summary)


def test_only_the_controls_of_the_task_show_and_count():
    form = open_form("waves.csv", label="label", window=16)
    assert "horizon" not in on_show(form) and "60 cases" in text(form.summary)
    form.task.value = "forecast"
    assert "horizon" in on_show(form)
    assert not {"label", "window", "class_weight"} & (on_show(form) | form.choices.arguments()).keys()


def test_the_saved_forecaster_continues_from_the_end_of_the_file():
    form = open_form("sales.csv", "forecast", horizon=7, prompt={"steps": 3}, **QUICK)
    press(form, "Fit and check", "Save")
    future = load("sales_model_1").predict()
    assert list(future.index) == list(pd.date_range(DAYS[-1], periods=8)[1:])
    assert f"{future.index[0]:%Y-%m-%d}" in text(form.results) and "seasonal naive" in text(form.results)


def test_known_columns_are_forecast_from_the_plan_at_the_end_of_the_file():
    promotion = (np.random.default_rng(0).random(len(DAYS)) < 0.2).astype(int)
    sold = pd.Series(50.0 * (1 + promotion), DAYS) + np.sin(np.arange(len(DAYS)))
    pd.DataFrame({"sold": sold[:-14], "promotion": pd.Series(promotion, DAYS)}).to_csv("plan.csv")
    form = open_form("plan.csv", "forecast", verbose=False)
    form.method.value, on_show(form)["known"].value = "Poles", ["'promotion'"]
    assert "horizon=14" in press(form, "Fit and check") and form.model is None
    on_show(form)["horizon"].value = "14"
    press(form, "Fit and check", "Save")
    forecast = load("plan_model_1").predict(future=form.data[-14:])["sold"]
    assert promotion[-14:].any() and f"{DAYS[-14]:%Y-%m-%d}" in text(form.results)
    np.testing.assert_allclose(forecast, sold[-14:], rtol=0.05)
    form.source.file.value = "sales.csv"
    assert "known" not in form.choices.arguments()


def test_a_long_table_is_forecast_for_each_id():
    sales = pd.read_csv("sales.csv")
    pd.concat([sales.assign(shop=shop) for shop in ("north", "south")]).to_csv("shops.csv", index=False)
    form = open_form("shops.csv", "forecast", id="shop", horizon=7, verbose=False)
    form.method.value = "Poles"
    assert press(form, "Fit and check").startswith("Fitted")
    assert form.model.predict().shape == (7, 2)


def test_advice_to_use_the_other_reader_names_its_task():
    assert 'the task "forecast"' in text(open_form("sales.csv").message)


@pytest.mark.parametrize(("task", "file"), [("classify", "waves"), ("regress", "speeds")])
def test_the_check_holds_cases_back_and_the_saved_model_has_seen_them_all(task, file):
    form = open_form(f"{file}.csv", task, random_state=0, **QUICK)
    press(form, "Fit and check", "Save")
    assert "summary statistics" in text(form.results)
    X, y = form.data
    on_everything = type(form.model)(**form.model.get_params(deep=False)).fit(X, y)
    answer = "predict_proba" if task == "classify" else "predict"
    np.testing.assert_allclose(*(getattr(m, answer)(X) for m in (load(f"{file}_model_1"), on_everything)))


def test_a_check_on_shuffled_labels_scores_near_chance():
    random = np.random.default_rng(1)
    noise = pd.DataFrame(random.normal(size=(150, 24))).add_prefix("t")
    noise.assign(label=random.choice(["a", "b"], 150)).to_csv("noise.csv", index=False)
    form = open_form("noise.csv", **QUICK)
    press(form, "Fit and check")
    assert float(re.search(r"your model ([\d.]+)", text(form.results))[1]) < 0.7


def test_read_and_save_keep_the_model_and_its_scores_and_a_double_click_does_nothing_twice():
    form = open_form("waves.csv", **QUICK)
    assert press(form, "Save") == "Fit a model first."
    press(form, "Fit and check")
    model, scores = form.model, form.results.value
    assert "waves_model_1" in press(form, "Fit and check", "Read", "Save", "Save")
    assert saved() == ["waves_model_1"]
    assert form.model is model and form.results.value == scores


def test_a_changed_choice_or_file_is_fitted_anew_and_saved_beside_the_old_model():
    form = open_form("waves.csv", **QUICK)
    press(form, "Fit and check", "Save")
    on_show(form)["class_weight"].value = "balanced"
    press(form, "Fit and check", "Save")
    assert saved() == ["waves_model_1", "waves_model_2"] and form.model.class_weight == "balanced"
    Path("waves.csv").write_text(Path("waves.csv").read_text().replace("fast", "quick"))
    os.utime("waves.csv", (0, 0))
    press(form, "Fit and check")
    assert list(form.model.classes_) == ["quick", "slow"]


def test_a_stopped_fit_claims_nothing_and_keeps_the_last_model(monkeypatch):
    form = open_form("waves.csv", **QUICK)
    press(form, "Fit and check")
    model, scores = form.model, form.results.value

    def stop(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr(type(model), "fit", stop)
    on_show(form)["class_weight"].value = "balanced"
    assert press(form, "Fit and check").startswith("Stopped")
    assert form.model is model and form.results.value == scores


def rows(header, line, count=12):
    return "\n".join([header, *(line(n) for n in range(count))]).encode("cp1252")


UNCLEAR = {
    "dayfirst": ("forecast", rows("day,x", lambda n: f"{n + 1:02}/01/2024,{n % 5}.5")),
    "time": ("forecast", rows("year,month,x", lambda n: f"{2000 + n // 12},{n % 12 + 1},{n % 5}.5", 36)),
    "repeats": ("forecast", rows("day,x", lambda n: f"2024-01-{n // 2 + 1:02},{n}.5")),
    "encoding": ("forecast", rows("day,Größe", lambda n: f"2024-01-{n + 1:02},{n}.5")),
    "drop": ("forecast", rows("day,x,note", lambda n: f"2024-01-{n + 1:02},{n}.5,{'abc'[n % 3]}")),
}


@pytest.mark.parametrize("argument", UNCLEAR)
def test_an_error_shows_once_and_its_advice_can_be_followed(argument, capsys):
    task, content = UNCLEAR[argument]
    Path("unclear.csv").write_bytes(content)
    form = open_form("unclear.csv", task)
    message = press(form, "Read", "Read")
    assert form.data is None and message.count("unclear.csv") <= 1 and capsys.readouterr() == ("", "")
    assert argument in re.findall(r"(\w+)=", message)
    assert set(re.findall(r"(\w+)=", message)) <= set(on_show(form))
    control = on_show(form)[argument]
    last = control.options[-1]
    control.value = last if isinstance(last, str) else last[1:] if argument == "drop" else last[1]
    assert press(form, "Read").startswith("Read unclear.csv")


def test_another_file_starts_with_fresh_choices_and_a_missing_one_shows_no_old_data():
    form = open_form("waves.csv", label="label")
    form.source.file.value = "nowhere.csv"
    assert "nowhere.csv" in text(form.message) and form.data is None and not form.summary.value
    assert "label" not in form.choices.arguments()


def test_names_and_labels_stay_text():
    hostile = r"<img src=x>$\frac{$"
    table = pd.read_csv("waves.csv").replace("fast", hostile).rename(columns={"x": hostile})
    table.to_csv("<b>.csv", index=False)
    form = open_form("<b>.csv", **QUICK)
    assert press(form, "Fit and check").startswith("Fitted on all of <b>.csv")
    shown = form.message.value + form.summary.value + form.results.value
    assert "<img src=x" not in shown and "<b>" not in shown and hostile in text(form.summary)


@pytest.mark.parametrize(("arguments", "cause"), [({"task": "cluster"}, "task="), ({"lable": "y"}, "lable=")])
def test_a_wrong_argument_is_refused(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        open_form(**arguments)
