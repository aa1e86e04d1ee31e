import numpy as np
import pytest

import wsncosim
from wsncosim.studies.papers.sn_train import direct


@pytest.mark.parametrize("scenario", ["sn-train", "sn-train-sine"])
def test_the_studies_shortcut_gives_the_agents_errors(train, scenario):
    changes = {"algorithm.precision": "float64", "radio.backend": "ideal"}
    progress = train(scenario, changes, seed=7, sweeps=2).table("progress")
    errors = wsncosim.run(scenario, seed=7, overrides=changes, agent=direct((0, 1, 2))).metrics
    for rule in ("single", "nearest", "connectivity"):
        np.testing.assert_allclose(errors[rule], progress[f"mse_{rule}"], rtol=1e-9)
    central = train(scenario, changes, seed=7, name="sn-central")
    assert errors["centralised"] == pytest.approx(central.metrics["mse"], rel=1e-6)


def test_improved_needs_at_most_half_the_joules_of_as_many_sweeps_on_ns3(train):
    paper, improved = (
        train(
            "sn-train", {"radio.backend": "ns3"}, 1, variant=variant, sweeps=3, repair=True
        ).metrics
        for variant in ("paper", "improved")
    )
    assert improved["awake_energy_j"] <= paper["awake_energy_j"] / 2
