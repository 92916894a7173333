"""The ablations' variants, and the results that ship with the package."""

import numpy as np
import pandas as pd
import pytest

from benchmarks.ablations import READINGS, STUDIES, classifier
from tsllm_nb.comparison import stored_ablations, summarise


def test_every_variant_is_valid_and_differs_from_the_others_in_its_study():
    for readings, variants in STUDIES.values():
        ours = [READINGS[readings[0]] | variant for variant in variants.values() if isinstance(variant, dict)]
        models = [(classifier(variant), variant.get("weights")) for variant in ours]
        seen = {(repr(m.resolved_settings()), m.llm, m.random_state, weights) for m, weights in models}
        assert len(seen) == len(ours)


def test_the_stored_results_cover_every_variant_and_agree_with_their_answers():
    results = stored_ablations()
    wanted = [
        (name, reading, variant)
        for name, (readings, variants) in STUDIES.items()
        for reading in readings
        for variant in variants
    ]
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
    rows = rows.assign(seed=0, study="losses", reading="default")
    table = summarise(rows, "losses")
    assert table["accuracy"].tolist() == pytest.approx([4 / 6, 3 / 6])
    assert table.loc["two", "gap"] == pytest.approx(-1 / 6)
    with pytest.raises(ValueError, match="Choose from"):
        summarise(rows, "prompts")
