"""Mathematics that knows nothing of estimators: formulas, integrals, and where a function breaks."""
