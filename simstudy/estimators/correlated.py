"""Rules for a known covariance. Each takes constant * pull / T off x, with the pull linear in x and T quadratic."""

from typing import Any

import numpy as np

from simstudy.arrays import Array
from simstudy.errors import InputError
from simstudy.estimators.base import Estimator, Fit
from simstudy.estimators.centres import Centre
from simstudy.estimators.setting import Setting
from simstudy.items import NonNegative


class KnownCovariance(Estimator):
    unequal_variances = True
    binds_sigma = True
    knows_covariance = True
    constant: NonNegative | None = None
    _variances: Any = None
    _precision: Any = None  # the inverse of the covariance; as a vector, if that is diagonal
    _weights: Any = None  # of the loss

    def usual_constant(self, setting: Setting) -> float:
        raise NotImplementedError

    def pull(self, x: Array, whitened: Array) -> tuple[Array, float]:
        """Give the pull, from x and from the precision times x; and the trace of the covariance times its slope."""
        raise NotImplementedError

    @property
    def weights(self) -> Array:
        """Those of the loss for which it was bound."""
        return np.asarray(self._weights)

    def bind(self, setting: Setting) -> Estimator:
        if setting.variance_df or (not setting.has_covariance and setting.example is not None):
            raise InputError("it needs a known covariance, which an estimated sigma or a model's own x does not have")
        if setting.n < 3:
            raise InputError(f"it needs n >= 3, but n is {setting.n}")
        variances = np.zeros(setting.n) + setting.sds**2
        bound = self.with_private(
            _variances=variances,
            _precision=np.linalg.inv(setting.covariance) if setting.correlation else 1 / variances,
            _weights=np.ones(setting.n) if setting.weights is None else setting.weights,
        )
        return (
            bound if self.constant is not None else bound.model_copy(update={"constant": self.usual_constant(setting)})
        )

    def fit(self, x: Array, sigma: Array) -> Fit:
        if not self.constant:
            return Fit(x, np.full(len(x), x.shape[1]))
        whitened = x @ self._precision if self._precision.ndim == 2 else x * self._precision
        pull, trace = self.pull(x, whitened)
        length = np.einsum("ij,ij->i", whitened, pull)
        shrinkage = self.constant / length
        lost = shrinkage * (trace - 2 * np.einsum("ij,ij->i", pull, pull) / length)
        x -= shrinkage[:, None] * pull
        return Fit(x, x.shape[1] - lost / self._variances.mean())

    def pole_in(self, n: int) -> tuple[Centre, float] | None:
        return (0.0, 1.0) if self.constant else None

    def cost(self, n: int) -> float:
        return 10.0 * n + 0.1 * self._precision.size  # type: ignore[no-any-return]


class Berger(KnownCovariance):
    """Berger's (1976) rule, which dominates the MLE for any known covariance, under squared or weighted loss.

    With the covariance C and the loss's weights Q, it is x - constant y / T, where y = Q^-1 C^-1 x and T = x'C^-1 y.
    The constant is n - 2 by default.
    """

    key = "berger"
    words = "Berger"

    def bind(self, setting: Setting) -> Estimator:
        if setting.weights is not None and not setting.weights.all():
            raise InputError("it needs a loss whose weights are all above 0")
        return super().bind(setting)

    def usual_constant(self, setting: Setting) -> float:
        return setting.n - 2.0

    def pull(self, x: Array, whitened: Array) -> tuple[Array, float]:
        return whitened / self._weights, float(np.sum(1 / self._weights))


class Bock(KnownCovariance):
    """(1 - constant / x'C^-1 x) x, for a known covariance C.

    Under squared error it is minimax for a constant up to 2 (tr C / its greatest eigenvalue - 2) (Bock, 1975). The
    default is half of that, or 0 if that is negative. Under a weighted loss the weights scale C in that bound.
    """

    key = "bock"
    words = "Bock"

    def usual_constant(self, setting: Setting) -> float:
        roots = np.sqrt(np.ones(setting.n) if setting.weights is None else setting.weights)
        if setting.correlation:
            eigenvalues = np.linalg.eigvalsh(setting.covariance * np.outer(roots, roots))
        else:
            eigenvalues = (roots * setting.sds) ** 2
        return max(float(eigenvalues.sum() / eigenvalues.max()) - 2, 0.0)

    def pull(self, x: Array, whitened: Array) -> tuple[Array, float]:
        return x, float(self._variances.sum())
