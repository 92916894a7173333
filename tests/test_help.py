"""`help()` on every public name explains its arguments and real defaults, with an example."""

import inspect
import re

import pytest

import tsllm_nb
from tsllm_nb.core.estimator import Estimator


@pytest.mark.parametrize("name", tsllm_nb.__all__)
def test_help_explains_every_argument_and_has_an_example(name):
    thing = getattr(tsllm_nb, name)
    text = inspect.getdoc(thing)
    assert ">>> " in text
    for parameter in inspect.signature(thing).parameters:
        assert re.search(rf"\b{parameter}(\b|__)", text), parameter
    if isinstance(thing, type) and issubclass(thing, Estimator):
        assert not re.search(r"^\S+ : default .*\n\s*$", text, re.MULTILINE), "a setting has no meaning"


def test_help_states_the_defaults_that_a_fit_uses():
    text, settings = tsllm_nb.DYANClassifier.__doc__, tsllm_nb.DYANClassifier().resolved_settings()
    assert f"autoencoder__width : default {settings.autoencoder.width}\n" in text
    assert "training__optimiser : default 'soap'; paper: 'adamw'" in text
