"""Sparse kernel machines (Ji, Hou, Hou, Gao and Wang, 2016), and what they are compared with."""

ALGORITHMS = {
    "l1-dkmse": "l1_dkmse",
    "l1-dkmse-pp": "l1_dkmse_pp",
    "l1-ckmse": "l1_ckmse",
    "l1-local": "l1_local",
    "csvm": "csvm",
    "dkls": "dkls",
    "dpsvm": "dpsvm",
    "ndsvm": "ndsvm",
    "newton": "newton",
    "collect-classify": "collect_classify",
    "l1-dkmse-testbed": "testbed",
}
