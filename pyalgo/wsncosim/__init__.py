"""In-network learning algorithms as Python agents on the IEEE 802.15.4 stack of ns-3."""

import importlib
from typing import TYPE_CHECKING, Any

__version__ = "0.2.0"

if TYPE_CHECKING:
    from wsncosim.algorithms.interface import Algorithm, Study
    from wsncosim.analysis.explanation import why
    from wsncosim.errors import AgentError, InputError, WsncosimError
    from wsncosim.profiles import Profile, load_profile
    from wsncosim.runner.api import run
    from wsncosim.runtime.node import Node
    from wsncosim.scenario import load_scenario
    from wsncosim.services.loads import Loads, Size
    from wsncosim.settings import Scenario
    from wsncosim.studies import sweep
    from wsncosim.studies.results import load_sweep
    from wsncosim.traces.run import Run, load

# Each name is imported when first used, so that ``wsncosim --help`` stays quick.
_HOMES = {
    "AgentError": "errors",
    "Algorithm": "algorithms.interface",
    "InputError": "errors",
    "Loads": "services.loads",
    "Node": "runtime.node",
    "Profile": "profiles",
    "Run": "traces.run",
    "Scenario": "settings",
    "Size": "services.loads",
    "Study": "algorithms.interface",
    "WsncosimError": "errors",
    "load": "traces.run",
    "load_profile": "profiles",
    "load_scenario": "scenario",
    "load_sweep": "studies.results",
    "run": "runner.api",
    "sweep": "studies",
    "why": "analysis.explanation",
}
__all__ = [
    "AgentError",
    "Algorithm",
    "InputError",
    "Loads",
    "Node",
    "Profile",
    "Run",
    "Scenario",
    "Size",
    "Study",
    "WsncosimError",
    "load",
    "load_profile",
    "load_scenario",
    "load_sweep",
    "run",
    "sweep",
    "why",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'wsncosim' has no attribute '{name}'")
    return getattr(importlib.import_module(f"wsncosim.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
