"""What a leak profile adds to each malloc and free."""

import re
from functools import partial

from bench.commands import run
from bench.lab import Lab, Profiler, Program
from bench.row import NO_WORSE_THAN_PEER, Metric, Row, Trial, adds_at_most
from bench.samples import require_count

_INTERVAL_BYTES = 512 * 1024
_PROGRAM = Program("malloc_pair")
_PAIR = Metric("malloc and free", "ns", (NO_WORSE_THAN_PEER, adds_at_most(10, "ns")))


def _trial(threads: int, lab: Lab, profiler: Profiler | None) -> dict[str, float]:
    file = lab.fresh_file(".jfr")
    options = f"nativemem={_INTERVAL_BYTES},live,file={file}"
    report = lab.run(_PROGRAM, threads, profiler=profiler, options=options)
    if profiler:
        summary = run(lab.jdk / "bin/jfr", "summary", file)
        counts = dict(re.findall(r"profiler\.(Malloc|Free)\s+(\d+)", summary))
        due = report["bytes"] / _INTERVAL_BYTES
        slack = 5 * due**0.5
        require_count("sampled blocks", int(counts.get("Malloc", 0)), due - slack, due + slack)
        require_count("frees", int(counts.get("Free", 0)), due - slack)
    return {_PAIR.name: report["pair_ns"]}


def _prepare(threads: int, lab: Lab, profiler: Profiler | None) -> Trial:
    return partial(_trial, threads, lab, profiler)


ROWS = tuple(
    Row(
        name=f"malloc-{threads}",
        summary=f"malloc and free under a leak profile, on {words}",
        baseline="no profiler",
        metrics=(_PAIR,),
        prepare=partial(_prepare, threads),
        rounds=5,
    )
    for threads, words in ((1, "one thread"), (2, "two threads"))
)
