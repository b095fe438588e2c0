"""How much a rule that is tuned by SURE flatters itself."""

import numpy as np

from simstudy import kernels
from simstudy.arrays import Array
from simstudy.measures.base import OfTuning, Scored

MINIMISED_SURE = "minimised_sure"
BEST_FIXED_RISK = "best_fixed_risk"


class Optimism(OfTuning):
    """For tuned rules: the risk less the mean minimised SURE, beside that mean and the best fixed parameter's risk."""

    key = "optimism"
    values_column = MINIMISED_SURE
    best_column = BEST_FIXED_RISK

    def values(self, scored: Scored) -> Array | None:
        """Give the SURE that the tuning saw: with the sigma that it was told, as if its choice had been fixed."""
        divergence = scored.fit.fixed_divergence
        if divergence is None:  # a subclass's own fit may give none
            return None
        told = np.mean(scored.draws.sigma**2, axis=1)
        sure = scored.residual / told
        kernels.sums.unbiased_risk(sure, divergence.copy(), 1.0, scored.draws.n)
        return np.asarray(sure * told)
