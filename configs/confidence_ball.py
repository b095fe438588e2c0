"""A confidence set for all the means together."""

from scipy.special import chdtri


def inside(estimate, mu, sigma, level):
    """Say whether mu is within the ball about the estimate whose radius gives x itself this level."""
    squared_radius = sigma**2 * chdtri(mu.shape[1], 1 - level)
    return ((estimate - mu) ** 2).sum(axis=1) <= squared_radius
