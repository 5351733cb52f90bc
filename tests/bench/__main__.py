"""Runs the benchmarks, in network and mount namespaces of their own."""

import argparse
import json
import os
import resource
import signal
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from harness import RUNTIMES, namespaces

from . import commands, density, endurance, listing, pauses, placement, previews, starts, transfers
from .bare.machine import mark_descendants
from .rig import Rig
from .rows import HEADING, Row

BENCHMARKS: dict[str, Callable[[Rig], Iterator[Row]]] = {
    "hit": starts.pool_hit,
    "miss": starts.pool_miss,
    "burst": starts.burst,
    "command": commands.round_trip,
    "execute": starts.execution,
    "pause": pauses.pause_and_resume,
    "preview": previews.previews,
    "transfer": transfers.transfers,
    "memory": density.idle_memory,
    "list": listing.listing,
    "place": placement.placement,
    "streams": commands.idle_streams,
    "idle": density.idle_cluster,
    "endure": endurance.endurance,
}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("ops/bench", description="Measures Paddock beside baselines.")
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of: {' '.join(BENCHMARKS)}")
    parser.add_argument("--runtime", default=",".join(RUNTIMES), help="comma-separated runtimes")
    parser.add_argument("--scale", type=float, default=1, help="multiplies counts and durations")
    parser.add_argument("--json", action="store_true", help="print one object for each row")
    arguments = parser.parse_args()
    arguments.runtime = arguments.runtime.split(",")
    unknown = {*arguments.names} - {*BENCHMARKS} | {*arguments.runtime} - {*RUNTIMES}
    if unknown:
        parser.error(f"unknown: {', '.join(sorted(unknown))}")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    os.umask(0o022)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    mark_descendants()

    # Not in /tmp, which may be in memory, where fsync would cost nothing.
    folder = Path(tempfile.mkdtemp(prefix="paddock-bench-", dir="/var/tmp"))
    folder.chmod(0o755)
    namespaces.isolate_run(folder)
    rig = Rig(folder, arguments.runtime, arguments.scale)
    try:
        if not arguments.json:
            print(HEADING)
        for name in arguments.names or BENCHMARKS:
            for row in BENCHMARKS[name](rig):
                print(
                    json.dumps(row.as_json()) if arguments.json else row.as_markdown(), flush=True
                )
    finally:
        for image in folder.glob("image-*"):
            namespaces.run("umount", "--lazy", image)
        namespaces.run("rm", "-rf", "--one-file-system", folder)


main()
