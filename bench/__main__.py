"""Measures what libprof costs, beside other profilers and a baseline."""

import argparse
import os
import platform
import re
import shutil
import sys
import tempfile
from contextlib import ExitStack
from fnmatch import fnmatchcase
from pathlib import Path

from bench.commands import BenchError, run
from bench.contenders import ROOT, build_libprof, fetch_peer
from bench.lab import Lab
from bench.profilers import Profiler
from bench.results import describe, further_contenders, measure
from bench.row import Row
from bench.rows import ROWS


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="bench/run",
        description=__doc__,
        epilog="rows:\n" + "\n".join(f"  {row.name:<22}{row.summary}" for row in ROWS),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("rows", nargs="*", metavar="ROW", help="a name, or a pattern like 'pause-*' (default: all)")
    add("--rounds", type=int, metavar="N", help="runs of each contender (default: the row's own)")
    add("--jdk", type=Path, metavar="FOLDER", help="the JDK to run (default: that of javac)")
    add("--build", type=Path, metavar="FOLDER", help="where to build (default: build-bench)")
    arguments = parser.parse_args()
    if arguments.rounds is not None and arguments.rounds < 1:
        parser.error("--rounds must be at least 1")
    for pattern in arguments.rows:
        if not _select([pattern]):
            parser.error(f"no row matches {pattern!r}; there are {', '.join(r.name for r in ROWS)}")
    return arguments


def _select(patterns: list[str]) -> list[Row]:
    return [row for row in ROWS if any(fnmatchcase(row.name, p) for p in patterns or ["*"])]


def _find_jdk(chosen: Path | None) -> Path:
    javac = shutil.which("javac", path=chosen / "bin" if chosen else None)
    if not javac:
        raise BenchError(f"no javac in {chosen or 'PATH'}; name a JDK with --jdk")
    return Path(javac).resolve().parent.parent


def _describe_machine(jdk: Path) -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    java = run(jdk / "bin/java", "-Xinternalversion").partition(" for ")[0]
    return (
        f"{os.cpu_count()} x {model[1] if model else platform.machine()}, "
        f"Linux {platform.release()}, load average {os.getloadavg()[0]:.2f}\n{java}"
    )


def _run_row(row: Row, lab: Lab, libprof: Profiler, peer: Profiler, rounds: int) -> bool:
    """Returns whether the row has figures, which may still miss their targets."""
    print(f"\n{row.name}: {row.summary} (rounds: {rounds})", flush=True)
    try:
        with lab.cleanups:
            results = measure(row, lab, libprof, peer, rounds)
    except BenchError as error:
        print(f"  INVALID: {error}")
        return False
    names = [row.baseline, *(p.name for p in (libprof, peer, *further_contenders(row, libprof)))]
    for metric in row.metrics:
        print(*describe(metric, results[metric.name], names), sep="\n")
    return True


def _main() -> bool:
    arguments = _parse_arguments()
    jdk = _find_jdk(arguments.jdk)
    build = (arguments.build or ROOT / "build-bench").resolve()
    print(f"Fetching the peer if need be, and building in {build}", file=sys.stderr)
    peer = fetch_peer()
    libprof = build_libprof(build)
    print(_describe_machine(jdk))
    with tempfile.TemporaryDirectory(prefix="libprof-bench-") as scratch:
        lab = Lab(build / "bench", jdk, Path(scratch), ExitStack())
        valid = [
            _run_row(row, lab, libprof, peer, arguments.rounds or row.rounds)
            for row in _select(arguments.rows)
        ]
    return all(valid)


if __name__ == "__main__":
    try:
        sys.exit(0 if _main() else 1)
    except BenchError as failure:
        sys.exit(f"bench/run: {failure}")
    except KeyboardInterrupt:
        sys.exit(130)
