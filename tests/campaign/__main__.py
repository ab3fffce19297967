"""The command line. scripts/campaign starts the cluster, and passes the options that say where things are."""

import argparse
import asyncio
import pickle
import signal
import sys
from pathlib import Path

from . import checks, schedule, trial
from .evidence import Evidence
from .report import Report, timeline
from .rig.cluster import Cluster
from .rig.fleet import Tools

# However wrong things go, a trial ends within this many seconds of when it should have.
_OVERRUN = 600


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/campaign")
    for name in ("--binaries", "--faketime", "--folder"):
        parser.add_argument(name, type=Path, required=True)
    parser.add_argument("--seed", type=_positive, default=1)
    parser.add_argument("--seeds", type=_positive, default=10)
    parser.add_argument("--jobs", type=_positive, default=10_000)
    parser.add_argument("--faults", type=_positive, default=len(schedule.KINDS))
    parser.add_argument("--longest", type=_positive, default=35)
    parser.add_argument("--patience", type=_positive, default=300)
    parser.add_argument("--expect-breach")
    return parser.parse_args()


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"expected a whole number above 0, not {text!r}")
    return int(text)


async def _campaign(options: argparse.Namespace) -> Report:
    tools = Tools(options.binaries.resolve(), options.faketime, Cluster(options.folder / "cluster"))
    size, report = trial.Size(options.jobs, options.faults, options.longest, options.patience), Report()
    for seed in range(options.seed, options.seed + options.seeds):
        folder = options.folder / f"seed-{seed}"
        folder.mkdir()
        evidence = Evidence()
        try:
            async with asyncio.timeout(size.faults * size.longest + size.patience + _OVERRUN):
                await trial.run(tools, folder, seed, size, evidence)
        finally:
            (folder / "faults.txt").write_text("\n".join(timeline(evidence)) + "\n")
            # A check can be put to the same evidence again, with no new trial.
            (folder / "evidence.pickle").write_bytes(pickle.dumps(evidence))
        report.add(seed, evidence, checks.judge(evidence))
    return report


def main() -> int:
    options = _options()
    # Ends the run as Ctrl-C does, which kills the fleet on the way out.
    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
    try:
        report = asyncio.run(_campaign(options))
    except KeyboardInterrupt:
        return 130
    report.sum_up()
    if options.expect_breach:
        return 0 if any(options.expect_breach in breach for breach in report.breaches) else 1
    return 1 if report.breaches else 0


sys.exit(main())
