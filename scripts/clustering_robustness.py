"""The error of the improved RDiff K-Med on ns-3, with its default parameters throughout.

Its constants were chosen on seeds from 10000 on, and the tests use seeds below 10. The seeds here
served for nothing else.
"""

import numpy as np

import wsncosim

SEEDS = range(1001, 1021)
SHARES = (0.0, 0.05, 0.1, 0.2, 0.3)
THREE = [[1, 1, 1], [1, 4, 3], [10, 10, 10]]
EIGHT = [[1, 0, 3], [1, 4, 3], [1, 0, 6], [-1, 3, 3], [4, 4, 4], [6, 3, 7], [4.5, 7, 6], [10] * 3]
#: The data, and the shares of outliers to try.
CASES: dict[str, tuple[dict[str, object], tuple[float, ...]]] = {
    "3 classes, Gaussian outliers": ({}, SHARES),
    "3 classes, chi-square outliers": ({"outlier_kind": "chi-square"}, SHARES),
    "8 classes, Gaussian outliers": ({"name": "eight"}, SHARES),
    "3 classes, outliers at (-6, 9, -4)": ({"outlier_centre": [-6, 9, -4]}, (0.1, 0.3)),
    "8 classes, outliers at (-6, 9, -4)": (
        {"name": "eight", "outlier_centre": [-6, 9, -4]},
        (0.1, 0.3),
    ),
    "3 classes, one at (10, 10, 10)": ({"centres": THREE}, (0.0,)),
    "8 classes, one at (10, 10, 10)": ({"name": "eight", "centres": EIGHT}, (0.0,)),
}


def main() -> None:
    for case, (data, shares) in CASES.items():
        print(case)
        for share in shares:
            overrides = {"algorithm.variant": "improved", "traces.level": "summary"}
            overrides |= {"data": data | {"outliers": share}}
            runs = (wsncosim.run("rdiff-kmed", seed=seed, overrides=overrides) for seed in SEEDS)
            errors = np.array([run.metrics["error_rate"] for run in runs])
            print(f"  {share:4.0%} outliers: mean {errors.mean():.1%}, worst {errors.max():.1%}")


if __name__ == "__main__":
    main()
