"""Runs each page's examples in order in an empty folder, and follows its links.

A block whose first line is a comment with a file's name is saved as that file. Otherwise Python is
executed, commands are run, and TOML must load as a scenario, a profile or a platform. A block
without a language holds commands. To save time, sweeps get one seed, and a run writes its report
only where the page tells the reader to open it.
"""

import importlib
import inspect
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path
from urllib.parse import unquote, urlsplit

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from markdown_it import MarkdownIt

import wsncosim
from support import ROOT
from terminal import wsncosim_command
from wsncosim.motes import load_platform

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))

#: The only examples that are not run.
NOT_RUN = {
    "installs": r"^(make|pip|git|\.|source) ",
    "downloads": r"^wsncosim data fetch",
    "needs a cluster": r"^dask |--scheduler|dask_jobqueue",
    "is a benchmark or a reproduction": r"^(\S*python scripts/|wsncosim reproduce)",
}
NEEDS_REAL_DATA = r"intel|data:|data\.name=(?!synthetic)"


def samples(path):
    rng = np.random.default_rng(0)
    kind = rng.integers(2, size=300)
    table = pd.DataFrame(rng.normal(6 * kind[:, None], 1, (300, 2)), columns=["flow", "heat"])
    table["state" if path == "pumps.csv" else "label"] = np.array(["fine", "worn"])[kind]
    table.to_csv(path, index=False)


def stored_run(path):
    wsncosim.run("collect", path, overrides={"algorithm.epochs": 2})


#: What pages take their reader to have already.
SUPPLIED = {"stream.csv": samples, "pumps.csv": samples, "runs/collect": stored_run}


def tokens(page):
    return MarkdownIt("commonmark").enable("table").parse(page.read_text(encoding="utf-8"))


def examples(page):
    """Yield the language and the text of each block, or of each command in it."""
    for block in tokens(page):
        if block.type == "fence" and block.info in ("", "sh", "bash"):
            lines = block.content.replace("\\\n", " ").splitlines()
            yield from (("sh", line) for line in lines if shlex.split(line, comments=True))
        elif block.type == "fence":
            yield block.info, block.content


def perform(language, text, names):
    if named := re.match(r"# ([\w-]+\.\w+)\n", text):
        Path(named[1]).write_text(text, encoding="utf-8")
    if language == "toml":
        path = Path(named[1] if named else "example.toml")
        path.write_text(text, encoding="utf-8")
        readers = {"voltage_v": wsncosim.load_profile, "clock_mhz": load_platform}
        next((read for key, read in readers.items() if key in text), wsncosim.load_scenario)(path)
    elif language == "python" and "from ns import" in text:
        # ns-3's own bindings change an interpreter for good.
        subprocess.run([sys.executable, "-c", text], check=True, timeout=300)
    elif language == "python" and not named:
        exec(compile(text, "the example", "exec"), names)
    elif language == "sh":
        program, *arguments = shlex.split(text, comments=True)
        assert program == "wsncosim", f"no rule says what to do with: {text}"
        outcome = wsncosim_command(*arguments)
        assert outcome.status == 0, f"{text}\n{outcome.err}"
    else:
        assert named or language in ("text", "cpp", "json", "bibtex"), f"unknown: {language}"


@pytest.fixture
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("agg")
    yield tmp_path
    plt.close("all")
    for name, module in list(sys.modules.items()):
        if str(vars(module).get("__file__")).startswith(str(tmp_path)):
            del sys.modules[name]


@every_page
@pytest.mark.usefixtures("empty_folder")
def test_examples_run(page, request):
    names, last = {"__name__": "__main__"}, []
    opens_report = re.search(r"[Oo]pen \S*report.html", page.read_text(encoding="utf-8"))
    for language, text in examples(page):
        if any(re.search(rule, text) for rule in NOT_RUN.values()):
            continue
        for path, make in SUPPLIED.items():
            if path in text and f"--out {path}" not in text and not os.path.exists(path):
                make(path)
        text = re.sub(r"(--seeds |seeds=)\d+", r"\g<1>1", text)
        if re.match("wsncosim (run|sweep) ", text) and not opens_report:
            text = re.sub(r"( #.*)?$", " --no-report", text, count=1)
        if re.search(NEEDS_REAL_DATA, text):
            last.append((language, text))
        else:
            perform(language, text, names)
    for language, text in last:
        request.getfixturevalue("real_data")
        perform(language, text, names)


def anchors(page):
    """Return the headings' anchors, as GitHub makes them."""
    parsed = tokens(page)
    titles = [parsed[n + 1].content for n, t in enumerate(parsed) if t.type == "heading_open"]
    slugs = [re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles]
    return {f"{s}-{n}" if (n := slugs[:at].count(s)) else s for at, s in enumerate(slugs)}


@every_page
def test_links_resolve(page):
    broken = []
    for token in (child for block in tokens(page) for child in block.children or ()):
        address = token.attrs.get("href") or token.attrs.get("src")
        if address and not (parts := urlsplit(address)).scheme:
            target = page.parent / unquote(parts.path) if parts.path else page
            if not target.exists() or (parts.fragment and parts.fragment not in anchors(target)):
                broken.append(address)
    assert not broken


@pytest.mark.parametrize("name", ["", ".analysis", ".plots", ".report"])
def test_all_that_users_call_has_an_example(name):
    module = importlib.import_module(f"wsncosim{name}")
    public = {key: getattr(module, key) for key in module.__all__}
    called = [own for own in public.values() if inspect.isfunction(own)]
    if not name:
        called += [
            own for own in public.values() if inspect.isclass(own) and "Error" not in str(own)
        ]
        called += [
            own for key, own in vars(wsncosim.Node).items() if key[0] != "_" and callable(own)
        ]
    assert called
    assert not [own.__qualname__ for own in called if ">>>" not in (own.__doc__ or "")]
