"""The table of docs/macs.md. It needs WSNCOSIM_DATA, and takes up to two minutes a MAC.

python scripts/local_services.py [MAC]
"""

import sys

import wsncosim

INTEL = {"positions": "data:intel-lab/mote_locs.txt", "root": 16}
LOSSES = (0, 0.1, 0.3)
#: These fill one frame, and a hundred.
SHORT, LONG = 95, 10_900


async def agent(node, service, size, calls):
    value = bytes(size)
    for call in range(calls):
        await node.sleep_until(3000 * call)
        if service == "aggregate":
            await node.aggregate(value, merge=max)
        elif service == "scatter":
            await node.scatter(dict.fromkeys(range(1, 55), value))
        elif service == "turns":
            await node.turns(lambda _: value)
        else:
            await getattr(node, service)(value)


def run(service, size, **radio):
    algorithm = {"service": service, "size": size, "calls": 5 if size == SHORT else 1}
    return wsncosim.run({"network": INTEL, "radio": radio, "algorithm": algorithm}, agent=agent)


def main():
    print("| Service | Frames a value |", " | ".join(f"{loss:.0%} loss" for loss in LOSSES), "|")
    print("|---" * (2 + len(LOSSES)) + "|")
    short = ("exchange", "turns", "aggregate", "collect", "feedback", "scatter")
    cases = [(service, SHORT) for service in short]
    for service, size in cases + [(name, LONG) for name in ("exchange", "aggregate", "feedback")]:
        least = run(service, size, backend="ideal").messages.packets.sum()
        cells = []
        for loss in LOSSES:
            local = run(service, size, mac=sys.argv[1] if sys.argv[1:] else "csma", loss=loss)
            frames = len(
                local.frames.query("phase == 'main' and kind not in ('ack', 'strobe') and on_air")
            )
            seconds = local.calls.duration_s.mean()
            cells.append(f"{local.metrics['delivery']:.1%}, {frames / least:.1f}x, {seconds:.3g} s")
        print(f"| `{service}` | {-(-size // 110)} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
