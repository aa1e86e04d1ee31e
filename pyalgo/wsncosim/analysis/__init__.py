"""What a stored run's numbers mean. Everything here is a function of tables, and needs no ns-3."""

from wsncosim.analysis.account import (
    CAUSES,
    FRAME_PARTS,
    breakdown,
    gap,
    gap_by_phase,
    joules_by_cause,
)
from wsncosim.analysis.break_even import (
    pca_break_even,
    pca_costs,
    pca_formula,
    processor_break_even,
)
from wsncosim.analysis.comparison import compare, differences
from wsncosim.analysis.currents import CurrentFit, fit_currents
from wsncosim.analysis.energest import EnergestLog, compare_energest, read_energest
from wsncosim.analysis.explanation import why
from wsncosim.analysis.export import export_csv, write_csv
from wsncosim.analysis.lifetime import lifetimes, lifetimes_by_sleep_mode
from wsncosim.analysis.losses import frame_fates, link_fates
from wsncosim.analysis.models import (
    PacketModel,
    cross_validate,
    fit_packet_model,
    predictions,
    score_models,
)
from wsncosim.analysis.repricing import Repriced, reprice

__all__ = [
    "CAUSES",
    "FRAME_PARTS",
    "CurrentFit",
    "EnergestLog",
    "PacketModel",
    "Repriced",
    "breakdown",
    "compare",
    "compare_energest",
    "cross_validate",
    "differences",
    "export_csv",
    "fit_currents",
    "fit_packet_model",
    "frame_fates",
    "gap",
    "gap_by_phase",
    "joules_by_cause",
    "lifetimes",
    "lifetimes_by_sleep_mode",
    "link_fates",
    "pca_break_even",
    "pca_costs",
    "pca_formula",
    "predictions",
    "processor_break_even",
    "read_energest",
    "reprice",
    "score_models",
    "why",
    "write_csv",
]
