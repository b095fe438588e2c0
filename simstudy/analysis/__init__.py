"""Empirical Bayes on a user's own values: table, fits, estimates."""
