"""Whether `budget=1%` holds in storms that would cost many times that."""

import re
import shutil
from collections.abc import Mapping
from functools import partial

from bench.commands import BenchError, run
from bench.lab import Lab, Program
from bench.profilers import NATIVE_ENGINES, Profiler
from bench.row import Metric, Row, Trial, under
from bench.samples import count_collapsed

_SECONDS = 12
_SETTLING_SECONDS = 5
_PROGRAM = Program("../tests/workloads/storms")
# For each storm: its threads, the event that it strains, the truth of that, and what it is.
_STORMS = {
    "alloc": (2, "nativemem", "bytes", "2 threads that only allocate and fill 16 KiB"),
    "lock": (16, "nativelock", "waited_ns", "16 threads that fight over a mutex"),
    "wake": (10_000, "wall", "lived_ns", "10,000 threads that work and sleep by turns"),
}


def _added(own: Mapping[str, float], baseline: Mapping[str, float]) -> float:
    return (own["round_ns"] / baseline["round_ns"] - 1) * 100


_COST = Metric("cost, as reported", "%", (under(1, "%"),))
_ADDED = Metric("CPU time added to the work", "%", derive=_added)
_ERROR = Metric("error of the total", "%", (under(5, "%"),))


def _trial(kind: str, lab: Lab, profiler: Profiler | None) -> dict[str, float]:
    threads, event, truth, _ = _STORMS[kind]
    folder = lab.scratch / "storm"
    shutil.rmtree(folder, ignore_errors=True)
    options = f"{NATIVE_ENGINES},budget=1%,loop=1s,file={folder}/%t.jfr"
    work = (kind, threads, _SECONDS, _SETTLING_SECONDS, 0)
    report = lab.run(_PROGRAM, *work, profiler=profiler, options=options)
    if not profiler:
        return {**report, _COST.name: 0, _ERROR.name: 0}
    text, stacks = lab.scratch / "storm.txt", lab.scratch / "storm.collapsed"
    run(lab.prof, "convert", *sorted(folder.iterdir())[_SETTLING_SECONDS:_SECONDS], "-f", text)
    cost = re.search(r"^Cost: ([\d.]+)%", text.read_text(), re.MULTILINE)
    if not cost:
        raise BenchError("the profile does not state its cost")
    run(lab.prof, "convert", folder, "-e", event, "--total", "-f", stacks)
    total = count_collapsed(stacks, lambda stack: "Storm" in stack)
    return {**report, _COST.name: float(cost[1]), _ERROR.name: abs(total / report[truth] - 1) * 100}


def _prepare(kind: str, lab: Lab, profiler: Profiler | None) -> Trial:
    return partial(_trial, kind, lab, profiler)


ROWS = tuple(
    Row(
        name=f"budget-{kind}",
        summary=f"four engines and budget=1% on {summary}",
        baseline="no profiler",
        metrics=(_COST, _ADDED, _ERROR),
        prepare=partial(_prepare, kind),
        rounds=3,
        has_peer=False,
        variants=("budget=0",),
    )
    for kind, (_, _, _, summary) in _STORMS.items()
)
