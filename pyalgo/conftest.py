"""The examples in the docstrings run in an empty folder that has the stored ``traces``."""

from pathlib import Path

import pytest

import wsncosim


@pytest.fixture(autouse=True)
def _examples_setting(doctest_namespace, tmp_path, monkeypatch):
    network = {"layout": "line", "nodes": 3, "spacing_m": 8}
    line = {"network": network, "radio": {"backend": "ideal"}}
    doctest_namespace.update(wsncosim=wsncosim, line=line)
    (tmp_path / "traces").symlink_to(Path(__file__).parents[1] / "traces")
    monkeypatch.chdir(tmp_path)
