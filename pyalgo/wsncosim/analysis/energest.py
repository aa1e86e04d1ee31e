"""Reads the logs of Contiki's simple-energest and powertrace, and sets them beside a run."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Any

import pandas as pd

from wsncosim import timing
from wsncosim.analysis.account import in_phase
from wsncosim.analysis.wording import counted
from wsncosim.data.ids import NodeId, listing, matching, node_id
from wsncosim.errors import InputError, suggest
from wsncosim.traces.run import Run

#: The tick rates that are recognised without being stated.
TICK_RATES = (32_768, 1_000_000, 65_536, 62_500, 31_250, 16_384, 15_625, 1024, 1000, 128)

_COLUMNS = {
    "Total time": "total_s",
    "CPU": "cpu_s",
    "LPM": "lpm_s",
    "Deep LPM": "deep_lpm_s",
    "Radio Tx": "tx_s",
    "Radio Rx": "rx_s",
}
_LINE = re.compile(
    r"--- Period summary #(?P<period>\d{1,10}) \((?P<seconds>\d{1,10}) seconds\)"
    r"|Total time *: *(?P<total>\d{1,20})"
    r"|(?P<name>CPU|(?:Deep )?LPM|Radio (?:Tx|Rx|total)) *: *(?P<ticks>\d{1,20})/ *(?P<of>\d{1,20})"
    r" \(\d+ permil\)"
)
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_TAG = re.compile(r"\[INFO: *Energest *\]")
#: The clock, the address, the number, six running sums, and the six of this period.
_POWERTRACE = re.compile(
    r"(?<!\S)\d+ P (?P<low>\d{1,3})\.(?P<high>\d{1,3}) (?P<period>\d{1,10})(?: \d+){6}"
    r"(?P<ticks>(?: \d{1,10}){6})(?= \(|\s*$)"
)
_NODE = re.compile(
    r"(?i:.*\bID: ?)([\w.-]+)"  # Cooja's window: 01:00.236 ID:2
    r"|[\d:.]+[\s,]+(?:node-)?(\d+)[,:]?$"  # its scripts: 60236000 2, or 60236000 node-2
    r"|\d{3,}:(\d+):?$|\d+:(\d+):$"  # 60236000:2:
    r"|[\d.]+;([^;]+);$"  # IoT-LAB: 1600000.2;m3-2;
    r"|[\d.]+,\d+,(\d+),r,"  # FlockLab: 1600000.2,7,2,r,
)
#: What each driver counts as sending beyond a frame's airtime, in seconds, and whether the ACKs.
DRIVERS = {"cc2420": (-160e-6, False), "cc2538": (192e-6, False), "cooja": (0.0, True)}


@dataclass(frozen=True)
class EnergestLog:
    """What motes reported."""

    #: A row for each node and period, with ``total_s``, ``cpu_s``, ``lpm_s``, ``deep_lpm_s``,
    #: ``tx_s`` and ``rx_s``. Energest's "Rx" is all time with the receiver on.
    periods: pd.DataFrame
    notes: list[str]
    #: The ticks a second of its last node.
    tick_rate: float = 32_768


@dataclass
class _Period:
    line: int
    number: int
    #: Powertrace prints none.
    whole_s: int | None
    ticks: dict[str, int] = field(default_factory=dict)
    #: The period's length, as each of its lines repeats it.
    lengths: set[int] = field(default_factory=set)
    garbled: bool = False

    @property
    def sound(self) -> bool:
        ticks = self.ticks
        if self.garbled or _COLUMNS.keys() - ticks.keys() or len(self.lengths) != 1:
            return False
        radio = ticks["Radio Tx"] + ticks["Radio Rx"]
        return ticks["Total time"] > 0 and ticks.get("Radio total", radio) == radio


def read_energest(
    logs: str | Path | Sequence[str | Path | tuple[NodeId, str | Path]],
    *,
    ticks_per_second: float | None = None,
) -> EnergestLog:
    """Read one log or several, each a file or a pair of a node id and a file.

    Without an id in the pair or before its lines, a log belongs to the node that its file is named
    after.

    ``ticks_per_second`` is needed where the log does not tell. Here is a line of powertrace:

    >>> with open("3.log", "w") as log:
    ...     print("1966080 P 3.0 0 80 1966000 390 3900 0 0 80 1966000 390 3900 0 0", file=log)
    >>> read_energest("3.log").periods[["node", "total_s", "rx_s"]]
       node  total_s      rx_s
    0     3     60.0  0.119019
    """
    if ticks_per_second is not None and not 0 < ticks_per_second < float("inf"):
        raise InputError("ticks_per_second must be a positive number.")
    paths = [logs] if isinstance(logs, str | Path) else logs
    files = [log if isinstance(log, tuple) else (None, log) for log in paths]
    rate: float = TICK_RATES[0]
    rows, notes, seen = [], [], dict[NodeId, Path]()
    for given, name in files:
        path = Path(name)
        by_node = _periods(path)
        if given is not None and len(by_node) > 1:
            raise InputError(f"{path}: it has several nodes, so it cannot be that of node {given}.")
        for written, periods in by_node.items():
            node = node_id(given if given is not None else written or path.stem)
            if node in seen:
                raise InputError(f"{path}: node {node} is in {seen[node]} already.")
            seen[node] = path
            sound = [period for period in periods if period.sound]
            rate = ticks_per_second or _tick_rate(path, sound)
            rows += [[node, p.number, *(p.ticks[key] / rate for key in _COLUMNS)] for p in sound]
        notes += _remarks(path, by_node)
    periods_table = pd.DataFrame(rows, columns=["node", "period", *_COLUMNS.values()])
    return EnergestLog(periods_table, notes, rate)


def _lines(path: Path) -> Iterator[tuple[int, str, re.Match[str]]]:
    """Yield the number, the prefix and the content of each of Energest's lines."""
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            for number, line in enumerate(file, 1):
                if "permil" in line or "Total time" in line or "Period summary" in line:
                    plain = _COLOUR.sub("", line)
                    if content := _LINE.search(plain):
                        yield number, _TAG.split(plain[: content.start()])[0].strip(), content
                elif " P " in line and (
                    content := _POWERTRACE.search(plain := _COLOUR.sub("", line))
                ):
                    yield number, plain[: content.start()].strip(), content
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from None


def _periods(path: Path) -> dict[str, list[_Period]]:
    """Return the periods by the id that stands before their lines, or "" if none does."""
    by_node: dict[str, list[_Period]] = {}
    for line, prefix, content in _lines(path):
        named = _NODE.match(prefix[-200:])
        node = next(filter(None, named.groups())) if named else ""
        if content.re is _POWERTRACE:
            node = node or str(int(content["low"]) + 256 * int(content["high"]))
            cpu, lpm, tx, rx, *_ = map(int, content["ticks"].split())
            ticks = dict(zip(_COLUMNS, (cpu + lpm, cpu, lpm, 0, tx, rx), strict=True))
            period = _Period(line, int(content["period"]), None, ticks, {cpu + lpm})
            by_node.setdefault(node, []).append(period)
        elif content["period"]:
            period = _Period(line, int(content["period"]), int(content["seconds"]))
            earlier = by_node.setdefault(node, [])
            if prefix and not node and earlier and earlier[-1].number == period.number:
                raise InputError(
                    f"{path}, line {line}: this looks like a second node, but no id is found in "
                    f"{prefix[:40]!r}. Write it as ID:2, or give each node a file."
                )
            earlier.append(period)
        elif node in by_node:
            period, name = by_node[node][-1], content["name"] or "Total time"
            # A repeat belongs to a period whose heading was lost. A whole one stays as it is.
            if "Radio total" not in period.ticks:
                period.garbled |= name in period.ticks
                period.ticks[name] = int(content["ticks"] or content["total"])
                period.lengths.add(int(content["of"] or content["total"]))
    if not any(period.sound for periods in by_node.values() for period in periods):
        raise InputError(
            f"{path}: it has no complete summary of simple-energest in UTF-8 text. One begins with "
            "'--- Period summary #0 (60 seconds)'. Nor has it a line of powertrace."
        )
    return by_node


def _tick_rate(path: Path, periods: Sequence[_Period]) -> float:
    """Return the known rate that gives each period its printed seconds, which are rounded down."""
    lengths = {(p.ticks["Total time"], p.whole_s) for p in periods if p.whole_s is not None}
    rates = [rate for rate in TICK_RATES if all(ticks // rate == s for ticks, s in lengths)]
    if not rates or any(seconds == 0 for _, seconds in lengths):
        raise InputError(
            f"{path}, line {periods[0].line}: the tick rate cannot be told from the periods' "
            "seconds. Give it as --ticks-per-second; it is the platform's ENERGEST_SECOND."
        )
    # Periods are set in whole seconds.
    return min(rates, key=lambda rate: sum(abs(t / rate - round(t / rate)) for t, _ in lengths))


def _remarks(path: Path, by_node: Mapping[str, Sequence[_Period]]) -> list[str]:
    broken = [period.line for periods in by_node.values() for period in periods if not period.sound]
    steps = Counter[str]()
    for periods in by_node.values():
        for before, after in pairwise(periods):
            steps["restart"] += after.number <= before.number
            steps["missing"] += max(after.number - before.number - 1, 0)
    remarks = {
        f"skipped {counted(len(broken), 'period')}, cut short or garbled, at line "
        f"{listing(sorted(broken), 5)}": len(broken),
        f"the numbering skips {counted(steps['missing'], 'period')}": steps["missing"],
        f"the numbering starts anew {counted(steps['restart'], 'time')}, as after a reboot; all "
        "periods are counted": steps["restart"],
    }
    return [f"{path}: {remark}." for remark, count in remarks.items() if count]


def compare_energest(run: Run, log: EnergestLog, driver: str | None = None) -> pd.DataFrame:
    """Return, by node, the shares of its time with the transmitter and the receiver on.

    They are the motes' and the run's after its set-up; shares, because the two seldom last equally
    long. The run's are split as the ``driver`` splits them: by default Cooja's if the log has its
    ticks, the CC2420's for that radio, and else the CC2538's. A node that only one side has is NaN
    on the other.

    >>> with open("3.log", "w") as log:
    ...     print("1966080 P 3.0 0 80 1966000 390 3900 0 0 80 1966000 390 3900 0 0", file=log)
    >>> run = wsncosim.load("traces/v1/collect")
    >>> list(compare_energest(run, read_energest("3.log")))
    ['mote_s', 'run_s', 'mote_tx', 'run_tx', 'tx_ratio', 'mote_rx', 'run_rx', 'rx_ratio']
    """
    chip = "cc2420" if run.profile.name.startswith(("cc2420", "ns3")) else "cc2538"
    driver = (driver or ("cooja" if log.tick_rate == 1_000_000 else chip)).lower()
    if driver not in DRIVERS:
        raise InputError(f"There is no driver '{driver}'. {suggest(driver, DRIVERS)}")
    per_frame_s, with_acks = DRIVERS[driver]
    after, traffic = (in_phase(run, table) for table in (run.radio, run.traffic))
    sending = after["state"] == "tx"
    parts: dict[str, Any] = {
        "total_s": True,
        "on_s": ~after["state"].isin(["sleep", "wake"]),
        "tx_s": sending,
        "ack_s": sending & (after["activity"] == "ack"),
    }
    simulated = pd.DataFrame({name: after["duration_s"] * rows for name, rows in parts.items()})
    simulated = simulated.groupby(after["node"].map(node_id), sort=False).sum()
    frames = traffic["frames_sent"].groupby(traffic["node"].map(node_id)).sum()
    frames = frames.reindex(simulated.index, fill_value=0)
    if not with_acks and run.mac != "tsch":  # whose ACKs are frames that software sends
        simulated["tx_s"] -= simulated["ack_s"]
        frames = frames - simulated["ack_s"] * timing.SECOND / timing.ACK
    simulated["tx_s"] += per_frame_s * frames
    simulated["rx_s"] = simulated["on_s"] - simulated["tx_s"]
    logged = log.periods.groupby("node", sort=False).sum()
    sides = {"mote": logged.rename(index=matching(logged.index, simulated.index)), "run": simulated}
    motes, own = (list(side.index) for side in sides.values())
    if set(motes).isdisjoint(own):
        raise InputError(
            f"The log has the nodes {listing(motes)}, but {run.path} has {listing(own)}. Say whose "
            "a log is, as in 3=FILE."
        )
    table = pd.DataFrame(index=pd.Index(list(dict.fromkeys([*own, *motes])), name="node"))
    for name, side in sides.items():
        table[f"{name}_s"] = side["total_s"]
    for state in ("tx", "rx"):
        for name, side in sides.items():
            table[f"{name}_{state}"] = side[f"{state}_s"] / side["total_s"]
        measured = table[f"mote_{state}"]
        table[f"{state}_ratio"] = table[f"run_{state}"] / measured.where(measured > 0)
    return table
