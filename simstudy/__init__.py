"""Monte Carlo studies of shrinkage and empirical Bayes estimators, checked against exact theory.

Names are imported when they are first used, so that `import simstudy` costs nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from simstudy.api.analysis import AnalysisResult as AnalysisResult
    from simstudy.api.analysis import analyze as analyze
    from simstudy.api.result import Result as Result
    from simstudy.api.study import compare as compare
    from simstudy.api.study import load as load
    from simstudy.api.study import replay as replay
    from simstudy.api.study import run as run
    from simstudy.api.verification import verify as verify
    from simstudy.api.worst import WorstCase as WorstCase
    from simstudy.api.worst import worst_case as worst_case
    from simstudy.checks.audit import check_estimator as check_estimator
    from simstudy.checks.lemma import check_stein_identity as check_stein_identity
    from simstudy.checks.lemma import monte_carlo_sure as monte_carlo_sure
    from simstudy.errors import InputError as InputError
    from simstudy.estimators import estimator as estimator
    from simstudy.estimators.base import Estimator as Estimator
    from simstudy.estimators.base import Fit as Fit
    from simstudy.estimators.bayes import fit_prior as fit_prior
    from simstudy.estimators.spherical import Spherical as Spherical
    from simstudy.estimators.tuning import tune as tune
    from simstudy.theory import exact_risk as exact_risk

__version__ = "0.1.0"
_HOMES = {
    "api.study": "run load compare replay",
    "api.result": "Result",
    "api.verification": "verify",
    "api.worst": "worst_case WorstCase",
    "api.analysis": "analyze AnalysisResult",
    "checks.audit": "check_estimator",
    "checks.lemma": "check_stein_identity monte_carlo_sure",
    "theory": "exact_risk",
    "estimators": "estimator",
    "estimators.base": "Estimator Fit",
    "estimators.bayes": "fit_prior",
    "estimators.spherical": "Spherical",
    "estimators.tuning": "tune",
    "errors": "InputError",
}
_MODULES = {name: module for module, names in _HOMES.items() for name in names.split()}
__all__ = sorted(_MODULES)  # noqa: PLE0605


def __getattr__(name: str) -> Any:
    """The names above, and the class of every estimator and prior, such as JamesStein or SpikeSlab."""
    if name in _MODULES:
        return getattr(import_module(f"simstudy.{_MODULES[name]}"), name)
    if name[:1].isupper():
        for kind in (
            *import_module("simstudy.estimators").ESTIMATORS.values(),
            *import_module("simstudy.bayes.priors").PRIORS.values(),
        ):
            if kind.__name__ == name:
                return kind
    raise AttributeError(f"module 'simstudy' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
