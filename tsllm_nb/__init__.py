"""Time series through frozen language models (TEST) and pole dictionaries (Transformer + DYAN)."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .core import importing as _importing

__version__ = "0.1.0"

# Each name is imported on first use, so that `import tsllm_nb` is instant.
_HOMES = {
    "DYANClassifier": "dyan.classifier",
    "DYANForecaster": "dyan.forecaster",
    "ETSForecaster": "baselines",
    "LanguageModel": "llm.model",
    "NaiveForecaster": "baselines",
    "PoleForecaster": "dyan.pole_forecaster",
    "RidgeForecaster": "baselines",
    "SeasonalNaiveForecaster": "baselines",
    "SmoothingForecaster": "baselines",
    "TESTClassifier": "align.classifier",
    "TESTDescriber": "align.describer",
    "TESTEmbedder": "align.embedder",
    "TESTForecaster": "align.forecaster",
    "TESTRegressor": "align.regressor",
    "ThetaForecaster": "baselines",
    "captioned_series": "align.captions",
    "carleman": "dyan.systems",
    "compare": "comparison",
    "fista": "dyan.coding",
    "load": "loading",
    "load_dataset": "data.datasets",
    "lorenz": "dyan.systems",
    "open_form": "form",
    "read_cases": "data.case_files",
    "read_history": "data.history_files",
}

if TYPE_CHECKING:
    from .align.captions import captioned_series as captioned_series
    from .align.classifier import TESTClassifier as TESTClassifier
    from .align.describer import TESTDescriber as TESTDescriber
    from .align.embedder import TESTEmbedder as TESTEmbedder
    from .align.forecaster import TESTForecaster as TESTForecaster
    from .align.regressor import TESTRegressor as TESTRegressor
    from .baselines import ETSForecaster as ETSForecaster
    from .baselines import NaiveForecaster as NaiveForecaster
    from .baselines import RidgeForecaster as RidgeForecaster
    from .baselines import SeasonalNaiveForecaster as SeasonalNaiveForecaster
    from .baselines import SmoothingForecaster as SmoothingForecaster
    from .baselines import ThetaForecaster as ThetaForecaster
    from .comparison import compare as compare
    from .data.datasets import load_dataset as load_dataset
    from .data.case_files import read_cases as read_cases
    from .data.history_files import read_history as read_history
    from .dyan.classifier import DYANClassifier as DYANClassifier
    from .dyan.coding import fista as fista
    from .dyan.forecaster import DYANForecaster as DYANForecaster
    from .dyan.pole_forecaster import PoleForecaster as PoleForecaster
    from .dyan.systems import carleman as carleman
    from .dyan.systems import lorenz as lorenz
    from .form import open_form as open_form
    from .llm.model import LanguageModel as LanguageModel
    from .loading import load as load
else:
    __all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    with _importing():
        return getattr(import_module(f".{_HOMES[name]}", __name__), name)


def __dir__() -> list[str]:
    return sorted([*_HOMES, "__version__"])
