import numpy as np
import pandas as pd
import pytest

from tests.data.helpers import assert_holds, notes, read, saved, table
from tsbias.errors import InputError


def spelled(frame, form):
    return frame.assign(when=frame["when"].dt.strftime(form))


@pytest.mark.parametrize(
    ("freq", "form"),
    [
        *(("h", form) for form in (
            "%Y-%m-%dT%H:%M:%S.%f", "%Y/%m/%d %H:%M", "%d/%m/%Y %H:%M", "%m/%d/%Y %I:%M:%S %p",
            "%d.%m.%y, %H:%M", "%d-%b-%Y %H:%M", "%a, %d %B %Y %H:%M:%S", "%Y%m%d%H",
            "%Y%m%d %H:%M", "%Y%m%dT%H%M%S", "%Y-%m-%d %H", "%a %b %d %H:%M:%S %Y",
        )),
        *(("D", form) for form in (
            "%Y%m%d", "%B %d, %Y", "%d-%b-%y", "%m/%d/%y", "%d.%m.%y", "%Y年%m月%d日", "%d%b%Y",
        )),
        *(("MS", form) for form in (
            "%Y-%m", "%m/%Y", "%b %Y", "%b-%y", "%Y%m", "%YM%m", "%d/%m/%Y",
        )),
        ("W-MON", "%G-W%V"),
    ],
)  # fmt: skip
def test_spellings_of_dates(tmp_path, freq, form):
    frame = table(freq=freq)
    assert_holds(read(saved(tmp_path, spelled(frame, form))), frame)


def test_quarters_years_and_periods(tmp_path):
    frame = table(freq="QS", start="1990")
    periods = frame.assign(when=frame["when"].dt.to_period("Q"))
    for source in (periods, saved(tmp_path, periods)):
        assert_holds(read(source), frame)
    parts = {"year": frame["when"].dt.year, "quarter": frame["when"].dt.quarter}
    assert_holds(read(frame.drop(columns="when").assign(**parts)), frame)
    frame = table(freq="YS", start="1700")
    assert_holds(read(frame.assign(Year=frame["when"].dt.year).drop(columns="when")), frame)


def test_short_years_run_on_through_1969():
    frame = table(400, "MS", "1949")
    assert_holds(read(spelled(frame, "%b-%y")), frame)


@pytest.mark.parametrize("unit", ["s", "ms", "us", "ns"])
def test_epoch_numbers(tmp_path, unit):
    frame = table()
    epoch = frame.assign(when=frame["when"].dt.as_unit(unit).astype("int64"))
    assert_holds(read(saved(tmp_path, epoch)), frame)


def test_spreadsheet_day_numbers():
    frame = table()
    days = (frame["when"] - pd.Timestamp("1899-12-30")) / pd.Timedelta(days=1)
    assert_holds(read(frame.drop(columns="when").assign(Date=days.round(6))), frame)


def test_large_or_rising_readings_are_no_time():
    noise = np.random.default_rng(0).normal(size=200)
    frame = pd.DataFrame(
        {
            "level": 1e9 + noise, "count": np.round(1.7e9 + 3 * noise), "time": 5 + noise,
            "response_time": 40_000 + noise, "meter": 1e9 + np.cumsum(np.round(50 + 9 * noise)),
            "ramp": 1e9 + 0.5 * np.arange(200),
        }
    )  # fmt: skip
    series = read(frame)
    assert (series.times, series.columns) == (None, tuple(frame))


def test_date_and_time_in_separate_columns(tmp_path):
    frame = table(start="2024-01-20")
    when, values = frame["when"].dt, frame[["load", "temp"]]
    forms = [
        {"Date": when.strftime("%d/%m/%Y"), "Time": when.strftime("%H:%M")},
        {"Date": when.strftime("%d/%m/%Y"), "Time": when.strftime("%H.%M.%S")},
        {"d": when.date, "t": when.time},
        {"date": when.strftime("%Y%m%d"), "hr": when.hour},
        {"Year": when.year, "Month": when.month, "Day": when.day, "Hour": when.hour},
    ]
    for form in forms:
        assert_holds(read(values.assign(**form)), frame)
        assert_holds(read(saved(tmp_path, values.assign(**form))), frame)
        assert_holds(read(values.assign(**form), time_column=",".join(form)), frame)


@pytest.mark.parametrize(
    ("freq", "parts"),
    [
        ("MS", {"Year": "%Y", "Month": "%B"}),
        ("W-MON", {"year": "%G", "week": "%V"}),
        ("h", {"YEAR": "%Y", "DOY": "%j", "HR": "%H"}),
    ],
)
def test_a_year_and_its_parts(freq, parts):
    frame = table(400, freq, "2019-12-25")
    columns = {name: frame["when"].dt.strftime(form) for name, form in parts.items()}
    assert_holds(read(frame.drop(columns="when").assign(**columns)), frame)


def test_a_span_counts_from_its_start():
    frame = table()
    assert_holds(read(spelled(frame, "%d.%m.%Y %H:00 - %d.%m.%Y %H:59")), frame)


def test_dates_that_a_spreadsheet_half_swapped_are_refused():
    frame = table(90, "D")
    text = [day.strftime("%d/%m/%Y" if day.day > 12 else "%m/%d/%Y") for day in frame["when"]]
    with pytest.raises(InputError, match="day and month swapped, such as '01/10/2024' on row 1"):
        read(frame.assign(when=text))


def test_the_hour_24_is_the_next_midnight():
    frame = pd.DataFrame({"t": ["2024-01-01 23:00", "2024-01-01 24:00", "2024-01-02 01:00"]})
    assert read(frame.assign(x=[1.5, 2.5, 0.5])).observed.all()


def test_of_two_date_columns_the_one_that_moves_is_the_time():
    frame = table()
    assert_holds(read(frame.assign(exported="2024-05-01")[["exported", *frame]]), frame)


def test_ambiguous_dates_need_the_flag():
    frame = table(10, "D", "2024-03-01")
    text = spelled(frame, "%d/%m/%Y")
    with pytest.raises(InputError, match=r"2024-03-01 or 2024-01-03; give --date-order dmy or mdy"):
        read(text)
    assert_holds(read(text, date_order="dmy"), frame)
    assert str(read(text, date_order="mdy").step) == "1 month"


def test_the_order_that_spaces_stamps_evenly_is_taken_and_reported():
    frame = table(start="2024-03-01")
    series = read(spelled(frame, "%m/%d/%Y %H:%M"))
    assert_holds(series, frame)
    assert "order mdy" in notes(series)


def test_dates_in_an_unknown_spelling_do_not_pass_for_no_dates():
    frame = spelled(table(freq="D"), "le %j de %Y").rename(columns={"when": "Date"})
    with pytest.raises(InputError, match=r"no readable time in 'Date'.*--time-column none"):
        read(frame)


def test_a_wrong_date_order_is_refused():
    with pytest.raises(InputError, match=r"no readable time.*'13/01/2024'.*--date-order"):
        read(spelled(table(freq="D"), "%d/%m/%Y"), date_order="mdy")


@pytest.mark.parametrize(
    ("freq", "label"),
    [
        ("100ms", "0.1 seconds"), ("15min", "15 minutes"), ("30min", "30 minutes"),
        ("36h", "36 hours"), ("D", "1 day"), ("2D", "2 days"), ("B", "1 business day"),
        ("W-FRI", "1 week"), ("28D", "4 weeks"), ("30D", "30 days"), ("MS", "1 month"),
        ("ME", "1 month"), ("BME", "1 month (Mon, Tue, Wed, Thu, Fri)"), ("QE", "1 quarter"),
        ("BMS", "1 month (Mon, Tue, Wed, Thu, Fri)"), ("YE", "1 year"),
        (pd.DateOffset(months=1), "1 month"),
        (pd.offsets.CustomBusinessDay(weekmask="Sun Mon Tue"), "1 day (Mon, Tue, Sun)"),
    ],
)  # fmt: skip
def test_the_step_is_found_and_carried_into_the_future(tmp_path, freq, label):
    frame = table(80, freq)
    series = read(saved(tmp_path, frame[:60]))
    assert_holds(series, frame[:60])
    assert str(series.step) == label
    assert list(series.future(20)) == list(frame["when"][60:])
    assert series.future(1).name == "when"


def test_a_holiday_among_business_days_is_filled():
    series = read(table(freq="B").drop(index=[12, 40]))
    assert str(series.step) == "1 business day"
    assert np.flatnonzero(~series.observed[:, 0]).tolist() == [12, 40]


@pytest.mark.parametrize("zone", ["Europe/Paris", "America/Chicago", "Australia/Adelaide"])
@pytest.mark.parametrize("freq", ["h", "D"])
def test_offsets_and_clock_changes(tmp_path, zone, freq):
    frame = table(times=pd.date_range("2023-02-01", "2024-05-01", freq=freq, tz=zone))
    past = frame[frame["when"] < "2024-02-01"]
    for source in (past, saved(tmp_path, past)):
        series = read(source)
        assert_holds(series, past)
        future = series.future(len(frame) - len(past)).tz_localize(None)
        assert list(future) == list(frame["when"][len(past) :].dt.tz_localize(None))


@pytest.mark.parametrize("zone", ["Europe/Paris", "Europe/Lisbon", "America/Denver"])
@pytest.mark.parametrize("direction", [1, -1])
def test_local_stamps_through_clock_changes(zone, direction):
    times = pd.date_range("2023-02-01", "2024-05-01", freq="30min", tz=zone).tz_localize(None)
    frame = table(times=times)
    past = frame[frame["when"] < "2024-02-01"]
    series = read(past[::direction])
    assert_holds(series, past)
    assert "clocks change" in notes(series)
    assert list(series.future(len(frame) - len(past))) == list(times[len(past) :])
    assert not read(past, time_zone="UTC").observed.all()


def test_a_step_of_hours_on_the_local_clock():
    frame = table(times=pd.date_range("2023-03-01", "2023-11-20", freq="6h").tz_localize("CET"))
    series = read(frame[:500])
    assert_holds(series, frame[:500])
    assert list(series.future(len(frame) - 500)) == list(frame["when"][500:])


def test_a_named_zone():
    frame = table(tz="UTC")
    assert read(frame, time_zone="Asia/Tokyo").times[0].isoformat() == "2024-01-10T09:00:00+09:00"
    with pytest.raises(InputError, match="--time-zone must be a name"):
        read(frame, time_zone="Mars")


def test_jitter_is_moved_to_the_step():
    frame = table(500, "5min")
    jitter = pd.to_timedelta(np.random.default_rng(1).integers(-9, 10, 500), unit="s")
    series = read(frame.assign(when=frame["when"] + jitter))
    assert_holds(series, frame)
    assert "Moved" in notes(series)


def test_stamps_with_no_step_are_refused():
    seconds = np.cumsum(np.random.default_rng(0).exponential(60, 300)).round()
    frame = table(times=pd.Timestamp("2024-01-01") + pd.to_timedelta(seconds, unit="s"))
    with pytest.raises(InputError, match=r"no regular step.*--time-column none"):
        read(frame)
    assert len(read(frame, time_column="none")) == 300


def test_a_time_column_of_plain_numbers():
    frame = table().drop(columns="when").assign(t=np.arange(60) / 4).drop(index=30)
    series = read(frame[::-1])
    assert series.columns == ("load", "temp")
    assert np.flatnonzero(~series.observed[:, 0]).tolist() == [30]
    assert (series.future(2).name, list(series.future(2))) == ("t", [15, 15.25])


@pytest.mark.parametrize("slip", ["2204-01-10 00:00:30", "0224-01-10 00:00:30"])
def test_a_slip_in_a_date_is_refused_by_line(tmp_path, slip):
    text = table(freq="s").to_csv(index=False).replace("2024-01-10 00:00:30", slip)
    with pytest.raises(InputError, match=f"{slip[1:]} on line 32 lies far from the rest"):
        read(saved(tmp_path, text))


def test_calendar_marks():
    def marks(freq):
        return read(table(freq=freq, start="2024-03-01 06:30:15")).marks()[0] + 0.5

    daily = [4 / 6, 0, 60 / 365]
    np.testing.assert_allclose(marks("s"), [15 / 59, 30 / 59, 6 / 23, *daily], atol=1e-7)
    np.testing.assert_allclose(marks("15min"), [30 / 59, 6 / 23, *daily], atol=1e-7)
    np.testing.assert_allclose(marks("h"), [6 / 23, *daily], atol=1e-7)
    np.testing.assert_allclose(marks("D"), daily, atol=1e-7)
    np.testing.assert_allclose(marks("7D"), [0, 8 / 52], atol=1e-7)
    np.testing.assert_allclose(marks("MS"), [2 / 11], atol=1e-7)


def test_marks_go_on_past_the_end_or_are_off():
    np.testing.assert_array_equal(read(table(50)).marks(10), read(table(60)).marks())
    assert read(table(), calendar=False).marks(5).shape == (65, 0)
    with pytest.raises(InputError, match="--calendar needs time stamps"):
        read(np.ones(20), calendar=True)


@pytest.mark.parametrize("form", ["%m.%Y", "%Y.%m"])
@pytest.mark.parametrize("name", ["when", "Datum", "date"])
@pytest.mark.parametrize("order", [1, -1])
def test_months_that_pass_for_numbers(tmp_path, form, name, order):
    frame = table(60, "MS")
    text = spelled(frame, form).rename(columns={"when": name})[::order].to_csv(index=False, sep=";")
    assert_holds(read(saved(tmp_path, text)), frame)


def test_a_level_near_2000_is_no_month():
    cents = np.random.default_rng(0).integers(1, 4, 60)
    assert read(pd.DataFrame({"price": 2000 + cents / 100})).times is None


@pytest.mark.parametrize("names", [("Jahr", "Monat"), ("Année", "Mois"), ("año", "mes")])
def test_a_year_and_month_in_other_languages_are_no_long_table(names):
    frame = table(60, "MS")
    parts = dict(zip(names, (frame["when"].dt.year, frame["when"].dt.month), strict=True))
    assert_holds(read(frame.drop(columns="when").assign(**parts)), frame)


def test_short_years_of_a_shop_that_closes_on_sundays():
    days = pd.date_range("2021-01-01", periods=400)
    frame = table(times=days[days.day_of_week < 6])
    assert_holds(read(spelled(frame, "%d.%m.%y")), frame)
    with pytest.raises(InputError, match="--date-order"):
        read(spelled(frame, "%d.%m.%y").sort_values("when"))


@pytest.mark.parametrize("freq", ["SMS", "SME"])
@pytest.mark.parametrize("rows", [20, 100])
def test_half_months_are_not_moved_to_a_made_up_step(freq, rows):
    with pytest.raises(InputError, match=r"fixed days of each month.*--time-column none"):
        read(table(rows, freq))


@pytest.mark.parametrize(("freq", "form"), [("h", "%H"), ("30min", "%H%M"), ("90s", "%H%M%S")])
def test_a_time_of_day_in_digits_is_no_series_key(tmp_path, freq, form):
    frame = table(2000, freq)
    parts = spelled(frame, "%Y-%m-%d").assign(Time=frame["when"].dt.strftime(form))
    assert_holds(read(saved(tmp_path, parts)), frame)
