"""Averaging over the prior: draws of it given the data, and each row's posterior averaged over those draws."""
