"""What it costs to change a label, through prof.h and through prof.jar."""

from functools import partial

from bench.commands import BenchError
from bench.lab import Lab, Program
from bench.profilers import Profiler
from bench.row import Metric, Row, Trial, adds_at_most

_CHANGE = Metric("a change of label", "ns", (adds_at_most(30, "ns"),))


def _trial(program: Program, lab: Lab, profiler: Profiler | None) -> dict[str, float]:
    options = f"event=cpu,file={lab.fresh_file('.jfr')}"
    report = lab.run(program, profiler=profiler, options=options)
    if bool(report["available"]) != bool(profiler):
        raise BenchError(f"{program.name} is wrong about whether a profiler is loaded")
    return {_CHANGE.name: report["ns"]}


def _prepare(program: Program, lab: Lab, profiler: Profiler | None) -> Trial:
    return partial(_trial, program, lab, profiler)


ROWS = tuple(
    Row(
        name=f"label-{name}",
        summary=f"changing a label through {api}",
        baseline="no profiler",
        metrics=(_CHANGE,),
        prepare=partial(_prepare, program),
        rounds=5,
        has_peer=False,
    )
    for name, api, program in (
        ("native", "prof.h", Program("label_pair")),
        ("java", "prof.jar", Program("LabelScopes", is_java=True)),
    )
)
