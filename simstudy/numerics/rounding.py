"""Writing a number to so many decimals."""

import math


def written(value: float, decimals: int, thousands: str = "") -> str:
    """Give it in full, or with an exponent if it is rounded to millions or needs over eight decimals. NaN is empty."""
    if not math.isfinite(value):
        return "" if math.isnan(value) else str(value)
    if -6 < decimals < 9:
        return f"{round(value, decimals) + 0.0:{thousands}.{max(decimals, 0)}f}"
    digits = math.floor(math.log10(abs(value))) + decimals if value else 0
    return f"{value:.{min(max(digits, 0), 15)}e}"
