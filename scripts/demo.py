"""One row of docs/findings.md, on generated data: a paper's saving, and what is left of it."""

from pathlib import Path

import wsncosim
from findings import TASKS, digits, measure, ratios
from wsncosim.report import write_report

OUT = Path("runs/demo")
LEVELS = ["Ideal", "Schedule", "ContikiMAC", "TSCH", "TelosB"]


def main():
    task = TASKS["synthetic"]
    paper = task.rows[0]
    print("30 nodes learn a classifier: by L1-DKMSE, or by sending their examples to the sink.")
    found = measure(task._replace(rows=[paper]), OUT / "sweep", LEVELS, seeds=2)
    print("\nL1-DKMSE's cost as a multiple of collection's, over two seeds:\n")
    print(f"  {'Its paper':<12}{paper.claimed:>8}  in values sent")
    for (_, level), ratio in ratios(found, "own")["mean"].items():
        print(
            f"  {level:<12}{digits(ratio):>8}  in joules{', with computing' * (level == 'TelosB')}"
        )
    run = wsncosim.run("l1-dkmse", OUT / "tsch", overrides={"radio.mac": "tsch"}, force=True)
    print(f"\nOpen {write_report(run)} to replay a run on TSCH.")


if __name__ == "__main__":
    main()
