"""What agents record each round: their models, and which keys they offered their neighbours."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from wsncosim.algorithms.calls import Call
from wsncosim.algorithms.interface import Study
from wsncosim.algorithms.sparse_kernel.examples import Expansion
from wsncosim.algorithms.sparse_kernel.wire import Format
from wsncosim.runtime.node import Node
from wsncosim.services.loads import Size

if TYPE_CHECKING:
    import pandas as pd

_COLUMNS = ["time_s", "node", "phase", "node_energy_j", "round", "ids", "weights", "keys", "norm"]


def log(node: Node, round_: int, model: Expansion | None = None) -> None:
    """Record the end of a round, with the node's model if it is new."""
    ids, weights = model or (None, None)
    node.record(round=round_, ids=ids, weights=weights)


def offer(node: Node, round_: int, model: Expansion) -> None:
    """Record which model a node is about to share."""
    node.record(round=round_, keys=model.ids, norm=float(np.linalg.norm(model.weights)))


def read(study: Study) -> "pd.DataFrame":
    """Return the records, with ``node`` as an index into the network's ids."""
    records = study.traces.table("records").reindex(columns=_COLUMNS)
    index = study.network.text_index
    return records.assign(node=[index[str(id_)] for id_ in records["node"]])


def offers(study: Study, phase: str) -> Iterator[dict[int, tuple[set[int], float]]]:
    """Yield for each round the keys of the nodes' models, and the norms of their weights."""
    records = read(study)
    for _, own in records[(records["phase"] == phase) & records["norm"].notna()].groupby("round"):
        rows = zip(own["node"], own["keys"], own["norm"], strict=True)
        yield {node: (set(keys), norm) for node, keys, norm in rows}


def exchanges(study: Study, phase: str, shared: list[set[int]] | None) -> Iterator[Call]:
    """Yield the calls that share those models on a lossless network.

    ``shared`` gathers the keys that each node has sent; with None, all are sent each time.
    """
    form: Format = study.truth.form
    for models in offers(study, phase):
        sizes: list[Size | None] = [None] * len(study.network)
        for node, (keys, norm) in models.items():
            fresh = keys - shared[node] if shared else keys
            sizes[node] = form.model_size(len(keys), len(fresh), form.weight_type(norm).itemsize)
            if shared:
                shared[node] |= keys
        yield "exchange", tuple(sizes)
