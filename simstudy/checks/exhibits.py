"""What verdicts about every mean leave for a reader to check: proofs, and the means at which claims fail."""

import pandas as pd

from simstudy.storage.manifest import OfCounterexample, OfProof
from simstudy.study.claims import Claim
from simstudy.theory.model import Levels
from simstudy.worst.inquiry import Inquiry
from simstudy.worst.rays import RayPoint

MOST_RAYS = 6


class Exhibits:
    def __init__(self) -> None:
        self.proofs: list[OfProof] = []
        self.counterexamples: list[OfCounterexample] = []
        self._means: list[pd.DataFrame] = []
        self._rays: list[pd.DataFrame] = []

    def add_proof(self, claim: Claim, steps: list[str]) -> None:
        proof = OfProof(estimator=claim.estimator, over=str(claim.over), scenario=claim.scope, steps=steps)
        if proof not in self.proofs:
            self.proofs.append(proof)

    def add_counterexample(self, claim: Claim, inquiry: Inquiry, mean: Levels) -> str:
        """Keep a mean at which the claim fails, and say where that is."""
        number = len(self.counterexamples) + 1
        self.counterexamples.append(
            OfCounterexample(estimator=claim.estimator, over=claim.over, scenario=claim.scope, bound=claim.bound)
        )
        self._means.append(pd.DataFrame({"counterexample": number, "count": mean.counts, "value": mean.values}))
        if number <= MOST_RAYS:
            ray = pd.DataFrame(inquiry.ray(mean), columns=RayPoint._fields, dtype=float)
            ray.insert(0, "counterexample", number)
            self._rays.append(ray)
        return f"at a mean of norm {mean.norm:.4g} (counterexample {number})"

    @property
    def means(self) -> pd.DataFrame | None:
        """Each counterexample, as runs of equal values."""
        return pd.concat(self._means, ignore_index=True) if self._means else None

    @property
    def rays(self) -> pd.DataFrame | None:
        return pd.concat(self._rays, ignore_index=True) if self._rays else None
