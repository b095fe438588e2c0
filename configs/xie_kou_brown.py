"""Two of the designs of Xie, Kou and Brown (2012). Each draws a variance anew with each mean."""


def example_1(rng, n, rows):
    variance = rng.uniform(0.1, 1, (rows, n))
    return {"mu": rng.normal(size=(rows, n)), "sigma": variance**0.5}


def example_4(rng, n, rows):
    variance = 1 / rng.chisquare(10, (rows, n))
    return {"mu": variance, "sigma": variance**0.5}


def mean_squared_error(estimate, mu):
    return ((estimate - mu) ** 2).mean(axis=1)
