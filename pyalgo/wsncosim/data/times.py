"""Dates and times of day as seconds. Nothing depends on the machine's time zone."""

from datetime import UTC, datetime
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wsncosim.arrays import Floats
from wsncosim.data.cells import (
    CellError,
    Cells,
    distinct,
    matches,
    refuse,
    to_numbers,
    to_numpy,
)

DateOrder = Literal["dmy", "mdy"]

_DAY_S = 86400.0
_STAMP = (
    r"(?is)^(?P<date>.*?)[ T,]*"
    r"(?:(?P<hour>\d{1,2}):(?P<minute>\d\d)(?::(?P<second>\d\d?(?:[.,]\d+)?))?"
    r" ?(?P<half>[AP]M)? ?(?P<zone>Z|UTC|GMT|[+-]\d\d:?(?:\d\d)?)?)?$"
)
_PLAIN = ("%Y %m %d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d%b%Y")
_ORDERED = {"dmy": ("%d %m %Y", "%d %m %y"), "mdy": ("%m %d %Y", "%m %d %y")}
_DATE = r"^(\d{4}-\d\d-\d\d)[T_ -]+"
#: The steps from the basic form of ISO 8601, such as 20240131T1200, to the extended one.
_COMPACT = (
    (r"^(\d{4})(\d\d)(\d\d)(\.0$)?", r"\1-\2-\3 "),
    (_DATE + r"(\d\d)(\d\d)(\d\d)", r"\1 \2:\3:\4"),
    (_DATE + r"(\d\d)(\d\d)", r"\1 \2:\3"),
    (_DATE + r"(\d\d)(Z?)$", r"\1 \2:00\3"),
    (_DATE, r"\1 "),
)
_PUNCTUATION = str.maketrans("-/.,", "    ")


def to_seconds(cells: Cells, date_order: DateOrder | None) -> Floats:
    """Return seconds since 1970, or since midnight for times without a date."""
    try:
        return np.asarray(to_numpy(cells.cast(pa.timestamp("us")).cast(pa.int64())) / 1e6)
    except pa.ArrowInvalid:
        pass  # not plain ISO 8601 throughout
    for pattern, spelt_out in _COMPACT:
        cells = pc.replace_substring_regex(cells, pattern, spelt_out)
    parts = pc.extract_regex(cells, _STAMP)
    hour, minute, second = (
        np.nan_to_num(to_numbers(pc.replace_substring(parts.field(name), ",", "."), None))
        for name in ("hour", "minute", "second")
    )
    halved = matches(parts.field("half"), ".")
    dated = matches(parts.field("date"), ".")
    refuse(dated != dated[0], "is not written like the first time in its column")
    too_late = (dated & (hour > 24)) | (halved & (hour > 12)) | (minute > 59) | (second >= 61)
    refuse(too_late, "is not a time of day")
    hour = np.where(halved, hour % 12 + 12 * matches(parts.field("half"), "[Pp]"), hour)
    clock = 3600 * hour + 60 * minute + second - _zone_offsets(parts.field("zone"))
    if dated[0]:
        return _midnights(parts.field("date"), date_order) + clock
    refuse(np.diff(clock, prepend=clock[0]) < -_DAY_S / 2, "seems to pass midnight. Add the dates")
    return clock


def _zone_offsets(zones: Cells) -> Floats:
    given = matches(zones, ".")
    refuse(given != given[0], "mixes times with and without a time zone")
    codes, spellings = distinct(zones)
    offsets = []
    for zone in spellings.to_pylist():
        digits = "".join(filter(str.isdigit, zone)).ljust(4, "0")
        sign = -1.0 if zone.startswith("-") else 1.0
        offsets.append(sign * (3600 * int(digits[:2]) + 60 * int(digits[2:])))
    return np.array(offsets)[codes]


def _midnights(dates: Cells, date_order: DateOrder | None) -> Floats:
    codes, spellings = distinct(dates)
    texts = spellings.to_pylist()
    # 01/02/03 could also start with the year, so short years need a stated order.
    formats = [_ORDERED[date_order]] if date_order else [pair[:1] for pair in _ORDERED.values()]
    readings = [
        np.array([_midnight(text, _PLAIN + own) for text in texts])[codes] for own in formats
    ]
    valid = [reading for reading in readings if not np.isnan(reading).any()]
    fix = "Write dates as 2024-01-31, or set date_order to 'dmy' or 'mdy'"
    if not valid:
        row = max(int(np.isnan(reading).argmax()) for reading in readings)
        raise CellError(row, f"is not a date in the order of the others. {fix}")
    refuse(valid[0] != valid[-1], f"may have the day or the month first. {fix}")
    return valid[0]


def _midnight(text: str, formats: tuple[str, ...]) -> float:
    words = " ".join(text.translate(_PUNCTUATION).split())
    for pattern in formats:
        try:
            return datetime.strptime(words, pattern).replace(tzinfo=UTC).timestamp()
        except ValueError:
            continue
    return np.nan
