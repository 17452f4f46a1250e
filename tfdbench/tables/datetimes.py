"""Dates and times in the forms that people write."""

import re
import warnings

import pandas as pd

TIME_NAMES = {"time", "timestamp", "datetime", "date", "date_time", "ts", "t", "step", "timestep", "time_step"}
TIME_NAMES |= {"hour", "hours", "minute", "minutes", "second", "seconds", "day", "week", "month", "year", "epoch"}
DATE_FORMATS = {"dmy": "%d %m %Y", "mdy": "%m %d %Y", "ymd": "%Y %m %d"}
_ISO = r"\d{4}-\d\d(-\d\d([T ].*)?)?"
_NUMERIC_DATE = r"\d{1,4}[-/. ] ?\d{1,2}[-/. ] ?\d{1,4}\.?"
_TIME_OF_DAY_PATTERN = (
    r"(?i)^(?P<date>.*?)(?:(?:^|,?\s+|T)(?P<hours>\d+)"
    r"(?:[:.h](?P<minutes>\d\d)(?:[:.](?P<seconds>\d\d(?:[.,]\d+)?))?|(?=\s*[ap]\.?m))"
    r"\s*(?:(?P<half>[ap])\.?m\.?)?\s*(?:Z|UTC|GMT)?(?:(?P<sign>[+-])(?P<zone_hours>\d\d):?(?P<zone_minutes>\d\d)?)?)?$"
)
_INTERVAL = "^(\\d.{3,}?\\d(?:Z| ?[AP]M)?)(?: (?:-|\N{EN DASH}|to) \\d.*|/\\d{4}-\\d\\d-.*)$"
MONTH_NAMES = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
PLACEHOLDER_DATE = pd.Timestamp(0)  # the day of a time that has none


def is_time_name(name: str) -> bool:
    """Return whether `name`, apart from a unit in brackets, is a usual name for the time."""
    return re.split(r" ?[(\[]", name.lower())[0] in TIME_NAMES


def looks_like_times(text: pd.Series) -> bool:
    sample = _normalise_periods(text[text != ""].iloc[:50])
    sample = sample[~sample.str.fullmatch(r"[-+]?\d*[.,]?\d*([eE][-+]?\d+)?") & sample.str.contains(r"\d\D+\d")]
    return any(times.count() > min(50, (text != "").sum()) / 2 for times in parse_datetimes(sample).values())


def parse_datetimes(text: pd.Series, order: str | None = None) -> dict[str, pd.Series]:
    """Return the times, in UTC if they name a zone, under each order of day, month and year. NaT where one fails."""
    text = _normalise_periods(text)
    if text.str.fullmatch(_ISO).all():
        times = pd.to_datetime(text, format="ISO8601", utc=True, errors="coerce")
        if times.notna().all():
            return {"ymd": times.dt.tz_localize(None)}
    is_bare = text.str.fullmatch(_NUMERIC_DATE)  # or 10.03.04 would be a time of day
    parts = text.astype(object).str.extract(_TIME_OF_DAY_PATTERN).mask(is_bare, axis=0)
    dates = parts["date"].mask(is_bare, text).where(text != "", "?")
    codes, distinct = pd.factorize(dates.fillna("?"))
    time_of_day = _parse_time_of_day(parts)
    return {
        candidate: _parse_dates(pd.Series(distinct, dtype=object), candidate).take(codes).set_axis(text.index)
        + time_of_day
        for candidate in ([order] if order else DATE_FORMATS)
    }


def _normalise_periods(text: pd.Series) -> pd.Series:
    """Replace intervals, weeks, quarters and months by the dates at which they start."""
    sample = text[text != ""][:50]
    if len(sample) and sample.str.fullmatch(_INTERVAL).mean() > 0.5:
        text = text.str.replace(_INTERVAL, r"\1", regex=True)
    for pattern, convert in _PERIOD_CONVERTERS.items():
        if len(sample) and sample.str.fullmatch(pattern, case=False).mean() > 0.5:
            parts = text.str.lower().str.extract(f"^{pattern}$")
            return convert(parts).dt.strftime("%Y-%m-%d").fillna("?").astype(text.dtype)
    return text


def _convert_weeks(parts: pd.DataFrame) -> pd.Series:
    return pd.to_datetime(
        parts["year"] + " " + parts["week"] + " " + parts["day"].fillna("1"), format="%G %V %u", errors="coerce"
    )


def _convert_months(parts: pd.DataFrame) -> pd.Series:
    if "quarter" in parts:
        months = 3 * parts["quarter"].astype(float) - 2
    else:
        months = parts["month"].str[:3].map(dict(zip(MONTH_NAMES.split("|"), range(1, 13), strict=True))).astype(float)
    # Without a year, the rows are in order, and a new year begins where the month goes back.
    years = parts["year"].astype(float) if "year" in parts else 2001 + (months.diff() < 0).cumsum()
    years = years.mask(years < 100, 1969 + (years - 69) % 100)
    return pd.to_datetime(pd.DataFrame({"year": years, "month": months, "day": 1}), errors="coerce")


_MONTH = rf"(?P<month>(?:{MONTH_NAMES})[a-z]*)\.?"
_PERIOD_CONVERTERS = {
    r"(?P<year>\d{4})[- ]?w(?P<week>\d\d?)(?:-(?P<day>[1-7]))?": _convert_weeks,
    r"(?P<year>\d{4})[- ]?q(?P<quarter>[1-4])": _convert_months,
    r"q(?P<quarter>[1-4])[- /]?(?P<year>\d{4})": _convert_months,
    rf"{_MONTH}[- ,/]*(?P<year>\d{{4}})": _convert_months,
    rf"(?P<year>\d{{4}})[- /]*{_MONTH}": _convert_months,
    rf"{_MONTH}-(?P<year>\d\d)": _convert_months,
    _MONTH: _convert_months,
}


def _parse_time_of_day(parts: pd.DataFrame) -> pd.Series:
    keys = ("hours", "minutes", "seconds", "zone_hours", "zone_minutes")
    hours, minutes, seconds, zone_hours, zone_minutes = (
        parts[key].fillna("0").astype(str).str.replace(",", ".").astype(float) for key in keys
    )
    hours = hours.where(parts["half"].isna(), hours % 12 + 12 * parts["half"].isin(["p", "P"]))
    zone = (60 * zone_hours + zone_minutes) * (1 - 2 * parts["sign"].isin(["-"]))
    total = ((60 * hours + minutes - zone) * 60 + seconds).where((minutes < 60) & (seconds < 61) & (hours < 1e6))
    return pd.to_timedelta(total, unit="s").astype("timedelta64[us]")


def _parse_dates(text: pd.Series, order: str) -> pd.Series:
    is_numeric = text.str.fullmatch(_NUMERIC_DATE).astype(bool)
    spaced, date_format = text[is_numeric].str.replace(r"\D+", " ", regex=True).str.strip(), DATE_FORMATS[order]
    is_year_first = spaced.str.match(r"\d{4}").astype(bool)
    has_short_year = spaced.str.fullmatch(r"\d\d? \d\d? \d\d?").astype(bool)
    # pandas reads a date with a month's name by itself, but would swap day and month to make a numeric one fit.
    with_month_name = text[~is_numeric & text.str.contains(r"\d{4}|\d\D+\d").astype(bool)]
    formats = [(spaced[is_year_first], DATE_FORMATS["ymd"]), (spaced[has_short_year], date_format.replace("Y", "y"))]
    formats += [
        (spaced[~is_year_first & ~has_short_year], date_format),
        (with_month_name[with_month_name.str.len() < 40], "mixed"),
    ]
    dates = pd.Series(PLACEHOLDER_DATE, text.index, dtype="datetime64[us]").where(text == "")
    with warnings.catch_warnings(action="ignore"):
        for subset, subset_format in formats:
            if len(subset):
                dates[subset.index] = pd.to_datetime(
                    subset, format=subset_format, errors="coerce", utc=True
                ).dt.tz_localize(None)
    return dates
