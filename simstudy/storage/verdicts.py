"""The verdicts, as a result's tables spell them."""

from collections.abc import Iterable

PASS = "pass"
FAIL = "fail"
INCONCLUSIVE = "inconclusive"
VERDICTS = (PASS, FAIL, INCONCLUSIVE)
EXIT_STATUS = {PASS: 0, FAIL: 1, INCONCLUSIVE: 3}


def worst_of(verdicts: Iterable[str]) -> str:
    """Give the worst of some verdicts, which is a pass if there are none."""
    found = set(verdicts)
    if FAIL in found:
        return FAIL
    return INCONCLUSIVE if INCONCLUSIVE in found else PASS
