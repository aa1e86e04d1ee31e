"""What people call their columns. Earlier names win where a file has several."""

import re
from collections.abc import Mapping

_DEVICES = ("node", "mote", "sensor", "device", "station")
NODE = tuple(
    device + suffix for device in _DEVICES for suffix in ("id", "", "no", "nr", "number", "name")
)
ID = ("id", *NODE, "name")
TIME = ("time", "timestamp", "datetime", "t", "ts", "elapsed", "elapsedtime", "unixtime", "date")
COUNTER = ("epoch", "step", "round", "sample", "index", "idx", "row", "seq", "seqno", "sequence")


def _axis(letter: str) -> tuple[str, ...]:
    words = ("pos", "position", "coord", "coordinate", "loc", "location", "axis", "node", "mote")
    return letter, *(letter + word for word in words), *(word + letter for word in words)


X = (*_axis("x"), "easting", "east")
Y = (*_axis("y"), "northing", "north")
Z = (*_axis("z"), "height")
ALTITUDE = ("altitude", "alt", "elevation", "elev")
LATITUDE = ("latitude", "lat", "gpslat", "gpslatitude", "decimallatitude")
LONGITUDE = ("longitude", "lon", "long", "lng", "gpslon", "gpslongitude", "decimallongitude")
LABEL = ("label", "class", "target")
SENDER = ("sender", "src", "source", "from", "tx", "transmitter", "senderid", "srcid", "nodea")
RECEIVER = (
    "receiver",
    "dst",
    "dest",
    "destination",
    "to",
    "rx",
    "target",
    "receiverid",
    "dstid",
    "nodeb",
)
DELIVERY = (
    "pdr",
    "prr",
    "probability",
    "prob",
    "delivery",
    "deliveryratio",
    "p",
    "deliveryprobability",
    "packetdeliveryratio",
)
RSSI = ("rssi", "meanrssi", "avgrssi", "rss")

SECONDS = {
    **dict.fromkeys(("s", "sec", "secs", "seconds"), 1.0),
    **dict.fromkeys(("ms", "msec", "millis", "milliseconds"), 1e-3),
    **dict.fromkeys(("us", "μs", "usec", "microseconds"), 1e-6),
    **dict.fromkeys(("ns", "nanoseconds"), 1e-9),
    **dict.fromkeys(("min", "mins", "minutes"), 60.0),
    **dict.fromkeys(("h", "hr", "hours"), 3600.0),
    **dict.fromkeys(("d", "days"), 86400.0),
}
CLOCK_UNITS = tuple(unit for unit in SECONDS if len(unit) > 4)  # titles that are their own unit
METRES = {
    **dict.fromkeys(("m", "metre", "metres", "meter", "meters"), 1.0),
    **dict.fromkeys(("ft", "foot", "feet"), 0.3048),
    **dict.fromkeys(("in", "inch", "inches"), 0.0254),
    **{"mm": 1e-3, "cm": 1e-2, "dm": 0.1, "km": 1e3, "yd": 0.9144},
}
DEGREES = dict.fromkeys(("deg", "degrees", "°", "dd", "wgs84"), 1.0)

_KNOWN = {
    *(*ID, *TIME, *CLOCK_UNITS, *COUNTER, *X, *Y, *Z, *LATITUDE, *LONGITUDE),
    *(*LABEL, *SENDER, *RECEIVER, *DELIVERY, *RSSI),
}
_BOOKKEEPING = {"", "no", "nr", "unnamed0", *ID, *TIME, *COUNTER, *CLOCK_UNITS}
#: Names of clocks and counters that quantities have too: temperatures, nitric oxide, sunshine.
_EITHER = {"t", "ts", "no", "index", "step", "sample", *CLOCK_UNITS}
_BRACKETED = re.compile(r"(.*?)\s*[(\[]\s*([^()\[\]]*?)\s*[)\]]")
_SUFFIXED = re.compile(r"(.+?)(?:\s+in\s+|[\s_/.-]+)([^\s_/.-]+)")


def key(title: str) -> str:
    """Return a column's title without letter case, spaces and punctuation."""
    return "".join(filter(str.isalnum, title.casefold()))


def split_unit(title: str, units: Mapping[str, float]) -> tuple[str, str]:
    """Return a title's key and unit. A unit is anything in brackets, or a suffix in `units`."""
    title = title.casefold()
    if match := _BRACKETED.fullmatch(title):
        return key(match[1]), match[2]
    if (match := _SUFFIXED.fullmatch(title)) and match[2] in units:
        return key(match[1]), match[2]
    return key(title), ""


def is_known(title: str) -> bool:
    """Say whether some reader looks for a column with this title."""
    return split_unit(title, SECONDS | METRES)[0] in _KNOWN


def may_be_a_quantity(title: str) -> bool:
    """Say whether only its values can tell if a column holds times, counts or measurements."""
    stem, unit = split_unit(title, SECONDS)
    return stem in _EITHER and unit not in SECONDS


def is_bookkeeping(title: str) -> bool:
    """Say whether a column holds ids, counts or times rather than measurements."""
    return split_unit(title, SECONDS)[0] in _BOOKKEEPING


def _prefixed(units: dict[str, float]) -> dict[str, float]:
    prefixes = {"": 1.0, "m": 1e-3, "u": 1e-6, "\N{GREEK SMALL LETTER MU}": 1e-6, "n": 1e-9}
    return {p + unit: a * b for p, a in prefixes.items() for unit, b in units.items()}


JOULES = _prefixed({"j": 1.0, "joules": 1.0, "ws": 1.0, "wh": 3600.0}) | {"kj": 1e3}
COULOMBS = _prefixed({"c": 1.0, "as": 1.0, "ah": 3600.0})
AMPERES, WATTS = _prefixed({"a": 1.0}) | {"amps": 1.0}, _prefixed({"w": 1.0})
