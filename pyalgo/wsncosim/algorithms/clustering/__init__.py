"""Clustering of streams by diffusion, and its batch benchmark."""

ALGORITHMS = {
    "rdiff-kmed": "rdiff",
    "ce-rdiff-kmed": "ce_rdiff",
    "dkm": "dkm",
    "refit": "refit",
    "collect-cluster": "collect_cluster",
}
