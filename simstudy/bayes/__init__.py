"""Priors, their posteriors, and priors fitted to data."""
