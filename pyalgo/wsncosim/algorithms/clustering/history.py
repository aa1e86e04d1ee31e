"""What the agents put on record, as arrays."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from wsncosim.algorithms.clustering.classifier import Classifier
from wsncosim.algorithms.interface import Study
from wsncosim.arrays import Floats, Ints


@dataclass(frozen=True)
class History:
    """Nodes are numbered in the network's order."""

    #: The time steps, or the iterations, that any node recorded.
    steps: Ints
    #: By step and node; NaN where the node was dead or stopped.
    centres: Floats
    #: The network's joules at each step, without set-up.
    energy_j: Floats
    time_s: Floats
    #: Each node's labels, for as much of its stream as it came to.
    labels: list[Ints]
    #: The final classifier of each node that finished.
    models: dict[int, Classifier]

    @classmethod
    def of(cls, study: Study) -> Self | None:
        """Return the history of a run, or None if no node got as far as its first record."""
        records = study.traces.table("records")
        if records.empty:
            return None
        nodes, shape = len(study.network), (study.truth.classes, study.truth.features)
        number = study.network.text_index
        owners = np.array(
            [number[str(id_)] for id_ in records.get("owner", records["node"]).tolist()]
        )
        stepwise = records["step"].notna().to_numpy()
        steps, rows = np.unique(records["step"].to_numpy()[stepwise], return_inverse=True)
        place = rows, owners[stepwise]

        centres = np.full((len(steps), nodes, *shape), np.nan)
        recorded = records["centres"].to_numpy()[stepwise].tolist()
        centres[place] = np.concatenate(recorded).reshape(-1, *shape)
        finished = np.flatnonzero(study.traces.table("nodes")["status"] == "finished")
        for node in np.intersect1d(finished, place[1]):
            last = rows[place[1] == node].max()
            centres[last:, node] = centres[last, node]
        setup_j = study.traces.table("nodes")["setup_energy_j"].to_numpy()
        spent = np.zeros((len(steps), nodes))
        spent[place] = records["node_energy_j"].to_numpy()[stepwise] - setup_j[place[1]]
        if "owner" in records:
            spent[-1] = study.traces.table("nodes")["task_energy_j"]

        labels: list[list[int]] = [[] for _ in range(nodes)]
        for owner, given in zip(place[1], records["labels"].to_numpy()[stepwise], strict=True):
            labels[owner].extend(given)
        models = {}
        for row in np.flatnonzero(~stepwise):
            owner, scatters = int(owners[row]), np.reshape(records["scatters"][row], (*shape, -1))
            models[owner] = Classifier(centres[-1, owner], scatters, records["bias"][row])
        return cls(
            steps.astype(np.int64),
            centres,
            np.maximum.accumulate(spent).sum(axis=1),
            records["time_s"][stepwise].groupby(rows).max().to_numpy(),
            [np.array(own, dtype=np.int64) for own in labels],
            dict(sorted(models.items())),
        )
