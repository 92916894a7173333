"""The ablations' runner, and the results that ship with the package."""

import numpy as np
import pandas as pd
import pytest
from quick_models import waves
from tiny_models import tiny_llm

from tsllm_nb import TESTClassifier as Classifier
from tsllm_nb.evaluation.ablations import READINGS, STUDIES, Ablations, Variant, stored_ablations, summarise


def test_every_variant_is_valid_and_differs_from_the_others_in_its_study():
    for study in STUDIES.values():
        seen = set()
        for variant in study.variants.values():
            settings = Classifier(pretraining=variant.pretraining, prompt=variant.prompt).resolved_settings()
            seen.add((repr(settings), variant.llm, variant.weights, variant.reseed, variant.rival))
        assert len(seen) == len(study.variants) and set(study.readings) <= set(READINGS)


def test_the_stored_results_cover_every_variant_and_agree_with_their_answers():
    results = stored_ablations()
    wanted = {
        (name, reading, variant)
        for name, study in STUDIES.items()
        for reading in study.readings
        for variant in study.variants
    }
    for _, rows in results.groupby(["dataset", "seed"]):
        assert sorted(zip(rows["study"], rows["reading"], rows["variant"], strict=True)) == sorted(wanted)
        assert rows["answers"].str.len().nunique() == 1
    right = results["answers"].str.count("R") / results["answers"].str.len()
    np.testing.assert_allclose(right, results["accuracy"], atol=1e-4)


def test_a_summary_pools_the_cases_of_its_data_sets():
    answers = {("a", "one"): "RRRw", ("a", "two"): "Rwww", ("b", "one"): "Rw", ("b", "two"): "RR"}
    answers["unfinished", "one"] = "www"
    rows = pd.DataFrame(
        [(*key, value) for key, value in answers.items()], columns=["dataset", "variant", "answers"]
    )
    rows = rows.assign(seed=0, study="losses", reading="default", cpu_seconds=1.0)
    table = summarise(rows, "losses")
    assert table["accuracy"].tolist() == pytest.approx([4 / 6, 3 / 6])
    assert table.loc["two", "gap"] == pytest.approx(-1 / 6)
    with pytest.raises(ValueError, match="Choose from"):
        summarise(rows, "prompts")


def test_variants_share_an_embedder_only_if_their_pretraining_is_the_same():
    llm, (X, y) = tiny_llm(), waves("Classifier", cases=20, channels=1)
    ablations, brief = Ablations(X[:12], y[:12], X[12:], y[12:], load=lambda name: llm), {"steps": 2}
    first = ablations.run(Variant(brief))
    ablations.run(Variant(brief, weights="absent", labelled=0.1))
    ablations.run(Variant(brief, prompt={"length": 1}), "last layer, untuned")
    assert len(ablations.embedders) == 1 and first.right.all()
    ablations.run(Variant(brief, reseed=1))
    ablations.run(Variant(brief | {"alignment": 0}))
    assert len(ablations.embedders) == 3
