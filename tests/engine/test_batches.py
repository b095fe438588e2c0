import pandas as pd
import pytest

import simstudy
from simstudy.engine import dispatch
from simstudy.engine.batch import Parcel


@pytest.mark.parametrize("repetitions", [100, 3000])
def test_results_do_not_depend_on_how_units_are_batched(monkeypatch, repetitions):
    study = {
        "n": [3, 12, 40],
        "repetitions": repetitions,
        "means": [{"constant": {"norm": [0, 1, 2, 30]}}],
        "estimators": ["james_stein_plus", "soft_threshold", lambda x: x / 2],  # a plug-in starts on small units
    }

    def summary(units):
        monkeypatch.setattr(dispatch, "MOST_UNITS", units)
        return simstudy.run(study, jobs=1).summary

    pd.testing.assert_frame_equal(summary(1), summary(256), check_exact=True)


def test_a_worker_with_other_code_is_refused():
    with pytest.raises(simstudy.InputError, match="another version"):
        Parcel(b"", code="another")()
