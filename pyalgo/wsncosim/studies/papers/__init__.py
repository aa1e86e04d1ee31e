"""One module for each paper: ``l1_dkmse.py`` is ``wsncosim reproduce l1-dkmse``.

A module whose name starts with ``_`` is shared code. Any other has a docstring, whose first line is
the paper's title, and a function ``reproduce`` that takes a ``studies.context.Context``::

    '''Raw collection under loss.'''

    def busiest(run: Run) -> dict[str, Any]:  # numbers, arrays or small tables
        return {"peak": run.nodes.packets.max()}

    def reproduce(ctx: Context) -> None:
        ctx.section("Delivery")
        rows = ctx.runs(
            "collect",
            {"radio.backend": ["ideal", "ns3"], "radio.loss": [0.0, 0.3]},
            seeds=ctx.seeds(quick=3, full=30),
            overrides={"algorithm.epochs": 10},
            extract=busiest,
        )  # a row for each run: the varied keys, seed, the metrics, and peak
        with ctx.figure("delivery", "Share of readings that arrive, with 95% intervals.") as [ax]:
            plot_means(rows, "radio.loss", "delivery", by="radio.backend", ax=ax)
        mean = rows.groupby(["radio.backend", "radio.loss"]).delivery.mean()
        ctx.claim(
            "Without loss, every reading arrives",
            paper=1.0,
            ideal=mean["ideal", 0.0],
            ns3=mean["ns3", 0.0],
            holds=lambda share: share > 0.999,
            roughly=lambda share: share > 0.98,
            show="{:.1%}",
        )

``ctx.table`` and ``ctx.note`` add to the page, and ``ctx.full`` is the mode.
``Context`` has the details. ``plot_means`` is in ``studies.figures``; ``means`` and
``differences``, with 95% intervals, in ``studies.statistics``.

The command prints the claims, and writes them as ``claims.md`` and ``claims.json`` beside
``figures/``, ``tables/`` and ``report.html``. To try one experiment alone::

    with Context.open(Path("trial"), "A title") as ctx:
        one_experiment(ctx)
"""

import pkgutil

from wsncosim.errors import InputError, suggest


def paper_modules() -> dict[str, str]:
    """Return the module of each paper."""
    names = (module.name for module in pkgutil.iter_modules(__path__))
    return {name.replace("_", "-"): f"{__name__}.{name}" for name in names if name[0] != "_"}


def find_paper(name: str) -> str:
    """Return the module of one paper."""
    modules = paper_modules()
    if name.lower() not in modules:
        raise InputError(f"'{name}' is not one of the papers. {suggest(name, modules)}")
    return modules[name.lower()]
