"""Verdicts: on a study, on two results, on Stein's identity, and on a user's estimator."""
