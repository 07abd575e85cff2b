"""Runs rounds, one at a time, until the time is up or one fails."""

import argparse
import itertools
import resource
import shlex
import shutil
import signal
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from .plan import NAMES, make_plan
from .process import Failure
from .round import Round, Tools


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/chaos.sh", description=__doc__)
    parser.add_argument("--seed", type=int, default=1, help="fixes every choice; 1 by default")
    parser.add_argument("--seconds", type=float, default=60,
                        help="no round starts after this; 60 by default")
    parser.add_argument("--build", type=Path, required=True, help="the build folder")
    parser.add_argument("--java", default="java", help="the JVM's launcher")
    parser.add_argument("--round", type=int,
                        help="repeat this round alone, since its timing differs each time")
    parser.add_argument("--without", default="", metavar="NAME,...",
                        help="leave these out: " + ", ".join(NAMES))
    parser.add_argument("--keep-going", action="store_true", help="do not stop at a failure")
    arguments = parser.parse_args()
    arguments.without = set(filter(None, arguments.without.split(",")))
    if unknown := arguments.without - set(NAMES):
        parser.error(f"--without does not know {', '.join(sorted(unknown))}; --help lists all")
    for name in ["libprof.so", "prof", "tests/workloads/chaos_host"]:
        if not (arguments.build / name).exists():
            parser.error(f"{arguments.build / name} is missing; build libprof, prof and workloads")
    if "java" not in arguments.without and shutil.which(arguments.java) is None:
        parser.error(f"{arguments.java} is not found; give --java, or --without java")
    return arguments


def repeat_command(arguments: argparse.Namespace, number: int) -> str:
    words = ["scripts/chaos.sh", "--seed", str(arguments.seed), "--round", str(number),
             "--build", str(arguments.build)]
    if arguments.without:
        words += ["--without", ",".join(sorted(arguments.without))]
    if arguments.java != "java":
        words += ["--java", arguments.java]
    return shlex.join(words)


def main() -> int:
    arguments = parse_arguments()
    # Some hosts end by abort().
    resource.setrlimit(resource.RLIMIT_CORE, (0, resource.getrlimit(resource.RLIMIT_CORE)[1]))
    # So that the hosts are ended too.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    tools = Tools(arguments.build.resolve(), arguments.java)
    deadline = time.monotonic() + arguments.seconds
    tally: Counter[str] = Counter()
    failures = 0
    for number in itertools.count(1) if arguments.round is None else itertools.repeat(
            arguments.round):
        plan = make_plan(arguments.seed, number, arguments.without)
        folder = Path(tempfile.mkdtemp(prefix=f"chaos-{arguments.seed}-{number}-"))
        tally["JVM rounds" if plan.is_java else "native rounds"] += 1
        try:
            Round(plan, tools, folder, tally).run()
            shutil.rmtree(folder, ignore_errors=True)
        except Failure as failure:
            failures += 1
            print(f"FAIL seed {arguments.seed}, round {number} ({plan.program}): {failure}\n"
                  f"Its commands, output and files are in {folder}\n"
                  f"To repeat it: {repeat_command(arguments, number)}\n", flush=True)
        if time.monotonic() >= deadline or (failures and not arguments.keep_going):
            break
    counts = ", ".join(f"{name} {count}" for name, count in sorted(tally.items()))
    print(f"{'FAIL' if failures else 'ok'} seed {arguments.seed}: {failures} failed; {counts}")
    return 1 if failures else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
