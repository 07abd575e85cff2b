"""What wall-clock sampling costs a process whose threads all wait."""

import re
from functools import partial

from bench.commands import run
from bench.lab import Lab, Program
from bench.profilers import Profiler
from bench.row import SCALES, Metric, Row, Trial, adds_fraction_of_peer, scaled_name
from bench.samples import require_count

_THREADS = 2000
_SECONDS = 10
_INTERVAL_MS = 50
_SAMPLE_TOLERANCE = 0.05

_PROGRAM = Program("idle_threads")
_CPU = Metric("CPU while idle", "% of a core", (adds_fraction_of_peer(10),))


def _measure(threads: int, lab: Lab, profiler: Profiler | None) -> dict[str, float]:
    file = lab.fresh_file(".jfr")
    options = f"event=wall,interval={_INTERVAL_MS}ms,file={file}"
    report = lab.run(_PROGRAM, _SECONDS, threads, profiler=profiler, options=options)
    if profiler:
        events = ("--events", "profiler.WallClockSample", "--stack-depth", "0")
        text = run(lab.jdk / "bin/jfr", "print", *events, file)
        samples = sum(int(count) for count in re.findall(r"samples = (\d+)", text))
        due = report["thread_ms"] / _INTERVAL_MS
        slack = due * _SAMPLE_TOLERANCE
        # The peer is not held to the total, since falling short of it only makes it cheaper.
        least = due - slack if profiler.name == "libprof" else threads
        require_count("wall samples", samples, least, due + slack)
    return {_CPU.name: report["cpu_percent"]}


def _prepare(threads: int, lab: Lab, profiler: Profiler | None) -> Trial:
    return partial(_measure, threads, lab, profiler)


ROWS = tuple(
    Row(
        name=scaled_name("wall-idle", scale),
        summary=f"{_THREADS * scale} idle threads at wall={_INTERVAL_MS}ms",
        baseline="no profiler",
        metrics=(_CPU,),
        prepare=partial(_prepare, _THREADS * scale),
        rounds=3,
    )
    for scale in SCALES
)
