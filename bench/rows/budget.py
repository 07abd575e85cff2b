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

_SECONDS = 14
_SETTLING_SECONDS = 6
_PROGRAM = Program("../tests/workloads/storms")
_BUDGETS = {"with a budget": "1%", "without": "0"}
# For each storm: its threads, the event that it strains, the truth of that, and what it is.
_STORMS = {
    "alloc": (2, "nativemem", "bytes", "2 threads that only allocate and fill 16 KiB"),
    "lock": (16, "nativelock", "waited_ns", "16 threads that fight over a mutex"),
    "wake": (10_000, "wall", "lived_ns", "10,000 threads that work and sleep by turns"),
}


def _added(budget: str, own: Mapping[str, float], baseline: Mapping[str, float]) -> float:
    return (own[f"round {budget}"] / baseline[f"round {budget}"] - 1) * 100


_METRICS = (
    Metric("reported cost, with a budget", "%", (under(1, "%"),)),
    Metric("reported cost, without", "%"),
    *(Metric(f"CPU added, {name}", "%", derive=partial(_added, name)) for name in _BUDGETS),
    *(Metric(f"error of the total, {name}", "%") for name in _BUDGETS),
)


def _storm(kind: str, name: str, lab: Lab, profiler: Profiler | None) -> dict[str, float]:
    threads, event, truth, _ = _STORMS[kind]
    folder = lab.scratch / "storm"
    shutil.rmtree(folder, ignore_errors=True)
    options = f"{NATIVE_ENGINES},budget={_BUDGETS[name]},loop=1s,file={folder}/%t.jfr"
    work = (kind, threads, _SECONDS, _SETTLING_SECONDS, 0)
    report = lab.run(_PROGRAM, *work, profiler=profiler, options=options)
    cost = error = 0.0
    if profiler:
        settled = sorted(folder.iterdir())[_SETTLING_SECONDS:_SECONDS]
        run(lab.prof, "convert", *settled, "-f", lab.scratch / "storm.txt")
        found = re.search(r"^Cost: ([\d.]+)%", (lab.scratch / "storm.txt").read_text(), re.M)
        if not found:
            raise BenchError("the profile does not state its cost")
        cost = float(found[1])
        stacks = lab.scratch / "storm.collapsed"
        run(lab.prof, "convert", folder, "-e", event, "--total", "-f", stacks)
        total = count_collapsed(stacks, lambda stack: "Storm" in stack)
        error = abs(total / report[truth] - 1) * 100
    return {
        f"reported cost, {name}": cost,
        f"round {name}": report["round_ns"],
        f"error of the total, {name}": error,
    }


def _trial(kind: str, lab: Lab, profiler: Profiler | None) -> dict[str, float]:
    return {
        key: value for name in _BUDGETS for key, value in _storm(kind, name, lab, profiler).items()
    }


def _prepare(kind: str, lab: Lab, profiler: Profiler | None) -> Trial:
    return partial(_trial, kind, lab, profiler)


ROWS = tuple(
    Row(
        name=f"budget-{kind}",
        summary=f"four engines on {summary}",
        baseline="no profiler",
        metrics=_METRICS,
        prepare=partial(_prepare, kind),
        rounds=3,
        has_peer=False,
    )
    for kind, (_, _, _, summary) in _STORMS.items()
)
