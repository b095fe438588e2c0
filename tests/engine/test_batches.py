from dataclasses import replace

import pandas as pd
import pytest

import simstudy
from simstudy.engine import dispatch
from simstudy.engine.batch import Done, Parcel, Part, WorkerError
from simstudy.engine.block import repeat
from simstudy.engine.job import jobs_of
from simstudy.engine.overseer import Overseer
from simstudy.engine.track import Track
from simstudy.study.config import read_study
from tests.support import config, python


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


def test_a_worker_that_joins_late_is_held_to_the_trial_unit():
    (job,) = jobs_of(read_study(config(estimators=[python(lambda x: x / 2)])))
    track = Track(job, None, 1.0, False, target=100)
    overseer = Overseer([track], track)
    (spot,) = repeat(job, [track.first_unit])
    overseer.check(Done([Part(0, [], [spot])], 1.0, 1.0, spot))
    other = replace(spot, sums={"mine": [1.0] * 3})
    with pytest.raises(WorkerError, match="other values for 'mine'") as raised:
        overseer.check(Done([Part(0, [], [spot])], 1.0, 1.0, other))
    assert not raised.value.tainted  # nothing of that worker's has been taken, so stored work stays
