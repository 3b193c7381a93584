"""Resuming on rows in other units or spellings is remarked on."""

import pytest
from adaptive_tables import shop

import ftrl


@pytest.mark.parametrize("learner", ["adaptive", "ridge"])
def test_a_broken_day_is_named_and_a_sound_one_is_not(learner):
    model = ftrl.train(*shop(1000), learner=learner)
    day, y = shop(200, seed=1)
    assert not ftrl.train(day, y, resume=model).summary.notes
    broken = day.assign(pressure=100 * day.pressure, site="shop " + day.site)
    (note,) = (n for n in ftrl.train(broken, y, resume=model).summary.notes if "these rows" in n)
    assert "values of site are new" in note
    assert "numbers of pressure" in note or learner == "ridge"
    assert "noise" not in note
    assert "price" not in note
