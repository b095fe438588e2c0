"""The estimators, and the table of their names."""

from typing import Any

from simstudy.estimators import (
    bayes,
    correlated,
    counts,
    matrix,
    normal_prior,
    plugin,
    regression,
    spherical,
    threshold,
    tweedie,
)
from simstudy.estimators.base import Estimator
from simstudy.items import look_up, table

ESTIMATORS: dict[str, type[Estimator]] = table(
    spherical.MLE,
    spherical.JamesStein,
    spherical.JamesSteinPlus,
    spherical.Linear,
    spherical.Strawderman,
    regression.SureLinear,
    correlated.Berger,
    correlated.Bock,
    threshold.SoftThreshold,
    threshold.HardThreshold,
    threshold.LimitedTranslation,
    threshold.SureSoft,
    threshold.SureHybrid,
    threshold.FdrThreshold,
    regression.Ridge,
    regression.Lasso,
    regression.SmoothingSpline,
    regression.Isotonic,
    matrix.SingularValueThreshold,
    matrix.ReducedRank,
    tweedie.Tweedie,
    tweedie.Oracle,
    normal_prior.NormalPrior,
    bayes.Averaged,
    bayes.Deconvolution,
    bayes.NPMLE,
    bayes.PointNormal,
    bayes.PointLaplace,
    bayes.ScaleMixture,
    counts.ClevensonZidek,
    counts.Robbins,
    spherical.Shrink,
    plugin.Python,
)


def estimator(name: str, /, **parameters: Any) -> Estimator:
    """Make the estimator that a config would call `name: {parameters}`.

    >>> estimator("james_stein")([3.0, 0.0, 4.0])
    array([2.88, 0.  , 3.84])
    """
    return look_up("estimator", name, ESTIMATORS)(**parameters)
