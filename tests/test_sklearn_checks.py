"""scikit-learn's own checks of an estimator."""

import pytest
from contract import make
from sklearn.base import is_classifier
from sklearn.utils import estimator_checks

ANY_LENGTH = "A table's columns are fixed. Here they are time steps, and a new series may have any number."
BATCHED = (
    "Series are batched by length and run in float32, so they agree to the contract's 1e-5, not to 1e-7."
)
EXPECTED_FAILURES = {
    "check_n_features_in": ANY_LENGTH,
    "check_n_features_in_after_fitting": ANY_LENGTH,
    "check_classifiers_train": ANY_LENGTH,
    "check_transformer_general": ANY_LENGTH,
    "check_methods_subset_invariance": BATCHED,
    "check_methods_sample_order_invariance": BATCHED,
}
MODELS = [
    make("TESTClassifier"),
    make("TESTRegressor"),
    make("TESTEmbedder"),
    make("DYANClassifier", training__steps=30, training__learning_rate=0.03),
]


@estimator_checks.parametrize_with_checks(MODELS, expected_failed_checks=lambda model: EXPECTED_FAILURES)
def test_scikit_learn_accepts(estimator, check):
    check(estimator)


@pytest.mark.parametrize("model", [MODELS[0], *MODELS[2:]], ids=lambda model: type(model).__name__)
def test_the_long_checks_fail_on_nothing_but_the_length(model, monkeypatch):
    """The tag makes a classifier's check skip its demand on the length. A transformer's makes it last."""
    tags = model.__sklearn_tags__()
    tags.no_validation = True
    monkeypatch.setattr(type(model), "__sklearn_tags__", lambda self: tags)
    if is_classifier(model):
        estimator_checks.check_classifiers_train(type(model).__name__, model)
    else:
        with pytest.raises(AssertionError, match="number of features in transform is different"):
            estimator_checks.check_transformer_general(type(model).__name__, model)
