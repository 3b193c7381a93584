"""Calendar parts follow the local clock."""

import numpy as np
import pandas as pd
import pytest

import ftrl

AT = pd.date_range("2023-03-01", periods=24 * 30, freq="h", tz="America/Denver")  # clocks change
OPEN = (AT.hour >= 8) & (AT.hour < 17)


def trained(at, **options):
    return ftrl.train(pd.DataFrame({"at": at, "y": OPEN}), label="y", alpha=1.0, **options)


def predictions(model, at):
    found = model.predict(pd.DataFrame({"at": at})).tolist()
    assert [model.predict_one({"at": moment}) for moment in at] == found
    return found


def test_a_model_keeps_its_zone_and_converts_zoned_times_to_it(tmp_path):
    trained(AT).save(tmp_path / "m.ftrl")
    model, naive = ftrl.load(tmp_path / "m.ftrl"), AT.tz_localize(None)
    expected = predictions(trained(naive), naive)
    assert ((np.array(expected) > 0.5) == OPEN).all()
    in_utc = AT.tz_convert("UTC")
    as_text = in_utc.strftime("%Y-%m-%dT%H:%M:%SZ"), AT.tz_convert("Asia/Kolkata").astype(str)
    for at in AT, naive, in_utc, *as_text, in_utc.as_unit("ms").asi8:
        assert predictions(model, at) == expected


def test_times_with_only_offsets_are_read_as_written():
    assert trained(AT.astype(str)).weights() == trained(AT.tz_localize(None)).weights()


@pytest.mark.parametrize("unit", ["s", "ms", "us", "ns"])
def test_counts_since_1970_are_times(unit):
    naive = AT.tz_localize(None)
    assert trained(naive.as_unit(unit).asi8, date="at").weights() == trained(naive).weights()


def test_eight_digits_are_a_date_and_a_small_number_is_none():
    days = AT.tz_localize(None).normalize()
    assert (
        trained(days.strftime("%Y%m%d").astype(int), date="at").weights() == trained(days).weights()
    )
    with pytest.raises(ftrl.FtrlError, match="'2023' is not a date"):
        trained(AT.year, date="at")


@pytest.mark.parametrize("written", ["%Y-%m-%dT%H:%M:%SZ", "%s", "%s000000"])
def test_times_that_are_written_in_utc_give_the_model_that_zone(written):
    in_utc = AT.tz_convert("UTC")
    cells = [at.strftime(written.replace("%s", str(int(at.timestamp())))) for at in in_utc]
    model = trained(cells, date="at")
    assert predictions(model, AT) == predictions(trained(in_utc), in_utc)


@pytest.mark.parametrize(
    "written",
    [
        "%a, %d %b %Y %H:%M:%S",
        "%A %d %B %Y %H:%M",
        "%d/%b/%Y:%H:%M:%S -0700",
        "%Y-%m-%d %H:%M:%S CEST",
        "%Y-%m-%d %H:%M:%S,123",
        "%d.%m.%y %H:%M",
        "%Y%m%dT%H%M%S",
        "%Y%m%dT%H%M-0700",
        "%B %d, %Y at %I:%M %p",
    ],
)
def test_the_times_of_logs_and_mail_need_no_option(written):
    assert trained(AT.strftime(written)).weights() == trained(AT.tz_localize(None)).weights()


@pytest.mark.parametrize("written", ["%Y%m%d%H%M", "%Y%m%d%H%M%S"])
def test_a_date_and_time_in_digits_is_no_count_since_1970(written):
    model = trained(AT.strftime(written).astype(int), date="at")
    assert model.weights() == trained(AT.tz_localize(None)).weights()


@pytest.mark.parametrize(
    "written, message",
    [("%Y%m%d%H", "seconds since 1970, or a date and an hour"), ("%b %d %H:10:00", "not a date")],
)
def test_a_time_that_would_be_misread_is_refused(written, message):
    with pytest.raises(ftrl.FtrlError, match=message):
        trained(AT.strftime(written), date="at")
