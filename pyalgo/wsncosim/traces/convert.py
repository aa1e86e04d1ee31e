"""From a back end's rows to stored tables. ``docs/traces.md`` defines every column."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from wsncosim.arrays import Array, Ints
from wsncosim.backends import rows
from wsncosim.columns import NodeColumn, numbers, seconds, words
from wsncosim.data.ids import NodeId
from wsncosim.labels import Activity, Fate, Kind, Purpose, Service, State, unpack_label
from wsncosim.layouts import SUMMED_SHIFT
from wsncosim.runtime.work import COUNTS

HOPS = ("unicast", "broadcast", "to sink", "from sink")


def _table(**columns: pa.Array) -> pa.Table:
    return pa.Table.from_arrays(list(columns.values()), names=list(columns))


class Converter:
    """Has a method for each kind of rows, named as its table."""

    def __init__(self, ids: Sequence[NodeId], phases: Sequence[str]) -> None:
        self.ids = NodeColumn(ids)
        self.phases = phases
        self._sink = len(ids)

    def frames(self, chunk: Array) -> pa.Table:
        counts = ("fragment", "attempt", "bytes", "payload_bytes", "power_dbm")
        return _table(
            time_s=seconds(chunk["time"]),
            **self._ends(chunk),
            kind=words(chunk["kind"], Kind.words()),
            phase=words(chunk["phase"], self.phases),
            purpose=words(chunk["purpose"], Purpose.words()),
            message=numbers(chunk["message"], chunk["message"] != rows.NO_MESSAGE),
            **_counts(chunk, counts),
            on_air=numbers(chunk["channel"] > 0),
            channel=numbers(chunk["channel"].astype(np.int64), chunk["channel"] > 0),
            fate=words(chunk["fate"], Fate.words()),
            **_counts(chunk, ("addressees", "reached")),
        )

    def messages(self, chunk: Array) -> pa.Table:
        return _table(
            message=numbers(chunk["message"]),
            time_s=seconds(chunk["time"]),
            **self._ends(chunk),
            service=words(chunk["service"], Service.words()),
            phase=words(chunk["phase"], self.phases),
            **_counts(chunk, ("bytes", "scalars", "packets", "addressees", "reached")),
            latency_s=seconds(chunk["latency"], chunk["latency"] >= 0),
        )

    def journeys(self, chunk: Array) -> pa.Table:
        arrived = chunk["latency"] >= 0
        return _table(
            origin=self.ids(chunk["origin"]),
            destination=self.ids(chunk["destination"]),
            time_s=seconds(chunk["time"]),
            service=words(chunk["service"], Service.words()),
            phase=words(chunk["phase"], self.phases),
            arrived=numbers(arrived),
            latency_s=seconds(chunk["latency"], arrived),
            **_counts(chunk, ("hops",)),
            lost_at=self.ids(np.where(arrived, -1, chunk["lost_at"])),
            fate=words(
                np.where(arrived, Fate.DELIVERED, chunk["fate"]), [*Fate.words(), "no route"]
            ),
        )

    def intervals(self, chunk: Array) -> pa.Table:
        table = self.radio(chunk).add_column(0, "time_s", seconds(chunk["time"]))
        table = table.append_column("summed", numbers(chunk["label"] >= 1 << SUMMED_SHIFT))
        # This is by far the largest table, and it is quicker to write if it can have no gaps.
        return pa.Table.from_arrays(
            table.columns, schema=pa.schema([field.with_nullable(False) for field in table.schema])
        )

    def wake_ups(self, chunk: Array) -> pa.Table:
        return _table(
            time_s=seconds(chunk["time"]),
            node=self.ids(chunk["node"]),
            period_s=seconds(chunk["period"]),
            count=numbers(chunk["count"]),
        )

    def positions(self, chunk: Array) -> pa.Table:
        axes = zip(("x_m", "y_m", "z_m"), chunk["place"].T, strict=True)
        places = {name: numbers(values) for name, values in axes}
        return _table(time_s=seconds(chunk["time"]), node=self.ids(chunk["node"]), **places)

    def work(self, keys: Ints, counts: Array) -> pa.Table:
        columns = {name: numbers(values) for name, values in zip(COUNTS, counts.T, strict=True)}
        return _table(node=self.ids(keys[:, 0]), phase=words(keys[:, 1], self.phases), **columns)

    def receptions(self, chunk: Array) -> pa.Table:
        return _table(
            time_s=seconds(chunk["time"]),
            sender=self.ids(chunk["sender"]),
            receiver=self.ids(chunk["receiver"]),
            message=numbers(chunk["message"], chunk["message"] != rows.NO_MESSAGE),
            addressed=numbers(chunk["addressed"] > 0),
            fate=words(chunk["fate"], Fate.words()),
            rssi_dbm=numbers(chunk["rssi_dbm"], np.isfinite(chunk["rssi_dbm"])),
        )

    def radio(self, times: Array) -> pa.Table:
        labels = times["label"].astype(np.int32) & (1 << SUMMED_SHIFT) - 1
        phase, purpose, activity, state, power_dbm = unpack_label(labels)
        return _table(
            node=self.ids(times["node"]),
            phase=words(phase, self.phases),
            purpose=words(purpose, Purpose.words()),
            activity=words(activity, Activity.words()),
            state=words(state, State.words()),
            power_dbm=numbers(power_dbm),
            duration_s=seconds(times["duration"]),
        )

    def traffic(self, traffic: Array) -> pa.Table:
        counts = dict(zip(rows.COUNTERS, map(numbers, traffic["counts"].T), strict=True))
        return _table(
            node=self.ids(traffic["node"]), phase=words(traffic["phase"], self.phases), **counts
        )

    def links(self, links: Array) -> pa.Table:
        delivered = links["fates"][:, Fate.DELIVERED]
        rssi_dbm = links["rssi_sum"] / np.maximum(delivered, 1)
        return _table(
            sender=self.ids(links["sender"]),
            receiver=self.ids(links["receiver"]),
            frames=numbers(links["fates"].sum(axis=1)),
            **{fate.name.lower(): numbers(links["fates"][:, fate]) for fate in Fate},
            rssi_dbm=numbers(rssi_dbm, (delivered > 0) & np.isfinite(rssi_dbm)),
        )

    def neighbors(self, graph: Sequence[Sequence[int]]) -> pa.Table:
        nodes = np.repeat(np.arange(len(graph)), [len(others) for others in graph])
        others = np.array([other for others in graph for other in others], dtype=np.int64)
        return _table(node=self.ids(nodes), neighbor=self.ids(others))

    def tree(self, history: Sequence[tuple[int, Sequence[int]]]) -> pa.Table:
        """Return every node's parent in the first tree, and each later change."""
        parents = np.array([tree for _, tree in history], np.int64).reshape(-1, self._sink)
        changed = np.ones_like(parents, dtype=bool)
        changed[1:] = parents[1:] != parents[:-1]
        versions, nodes = np.nonzero(changed)
        return _table(
            time_s=seconds(np.array([time for time, _ in history], np.int64)[versions]),
            node=self.ids(nodes),
            parent=self.ids(parents[changed]),
        )

    def outages(self, changes: Sequence[tuple[int, int, bool]]) -> pa.Table:
        times, nodes, dead = np.array(sorted(set(changes)), np.int64).T
        return _table(time_s=seconds(times), node=self.ids(nodes), dead=numbers(dead > 0))

    def calls(self, calls: Ints, missing: Ints) -> pa.Table:
        """``calls`` has start, end, service, phase, offered, delivered and the number missing."""
        start, end, service, phase, offered, delivered, absent = calls.reshape(-1, 7).T
        offsets = numbers(np.concatenate([[0], np.cumsum(absent)]).astype(np.int32))
        return _table(
            time_s=seconds(start),
            duration_s=seconds(end - start),
            service=words(service, Service.words()),
            phase=words(phase, self.phases),
            offered=numbers(offered),
            delivered=numbers(delivered),
            missing=pa.ListArray.from_arrays(offsets, self.ids(missing)),
        )

    def _ends(self, chunk: Array) -> dict[str, pa.Array]:
        sender, addressee = chunk["sender"], chunk["addressee"]
        hop = (addressee == rows.BROADCAST) + 2 * (addressee == self._sink)
        return {
            "sender": self.ids(sender),
            "addressee": self.ids(addressee),
            "hop": words(np.where(sender == self._sink, 3, hop), HOPS),
        }


def _counts(chunk: Array, names: Sequence[str]) -> dict[str, pa.Array]:
    """Widen counts, so that arithmetic on a loaded table cannot wrap around."""
    return {name: numbers(chunk[name].astype(np.int64)) for name in names}
