"""What profiling javac costs: all CPU time for each sample, and the size of the files."""

from collections.abc import Mapping
from functools import partial

from bench.commands import run
from bench.lab import Lab, Program
from bench.profilers import FLIGHT_RECORDER, JAVA_ENGINES, Profiler
from bench.row import NO_WORSE_THAN_PEER, SCALES, Metric, Row, Target, Trial, scaled_name
from bench.samples import count_jfr, require_count

_COMPILATIONS = 10
# So many samples that their cost stands out from the compilers' changing appetite.
_INTERVAL_US = 200
# Of javac's own stacks, roughly.
_DEPTH = 100
_RECORDED_SECONDS = 10


def _per_sample(own: Mapping[str, float], baseline: Mapping[str, float]) -> float:
    return (own[_CPU.name] - baseline[_CPU.name]) * 1e6 / max(own["samples"], 1)


_CPU = Metric("CPU time of the process", "s")
_PER_SAMPLE = Metric("added for each sample", "us", (NO_WORSE_THAN_PEER,), _per_sample)
_JFR = Metric("JFR", "MB", (NO_WORSE_THAN_PEER,))
_PPROF = Metric(
    "pprof, beside the peers' JFR",
    "MB",
    (Target("at most 1/5 of the peer's", lambda f: f.libprof <= f.peer / 5),),
)


def _cost(scale: int, lab: Lab, profiler: Profiler | None) -> dict[str, float]:
    file = lab.fresh_file(".jfr")
    options = f"event=cpu-clock,interval={_INTERVAL_US}us,jstackdepth=2048,file={file}"
    program = Program("FixedCompile", is_java=True)
    work = (scale, _DEPTH * (scale - 1), _COMPILATIONS)
    report = lab.run(program, *work, profiler=profiler, options=options)
    samples = count_jfr(file, lab.jdk) if profiler else 0
    if profiler:
        # A profiler's own threads, and the JVM's start, are not all sampled.
        require_count("samples", samples, report["child_cpu_ms"] * 1000 / _INTERVAL_US / 2)
    return {_CPU.name: report["child_cpu_ms"] / 1000, "samples": samples}


def _size(lab: Lab, profiler: Profiler | None) -> dict[str, float]:
    if not profiler:
        return {_JFR.name: 0, _PPROF.name: 0}
    file = lab.fresh_file(".jfr")
    program = Program("TimedCompile", is_java=True)
    lab.run(program, _RECORDED_SECONDS, profiler=profiler, options=f"{JAVA_ENGINES},file={file}")
    require_count("samples", count_jfr(file, lab.jdk), _RECORDED_SECONDS * 20)
    pprof = [file]
    if profiler.name == "libprof":
        run(lab.prof, "convert", file, "-f", lab.scratch / "sized.pb.gz")
        pprof = list(lab.scratch.glob("sized.*.pb.gz"))
    return {
        _JFR.name: file.stat().st_size / 1e6,
        _PPROF.name: sum(path.stat().st_size for path in pprof) / 1e6,
    }


def _prepare_cost(scale: int, lab: Lab, profiler: Profiler | None) -> Trial:
    return partial(_cost, scale, lab, profiler)


ROWS = (
    *(
        Row(
            name=scaled_name("javac-cpu", scale),
            summary=f"{_COMPILATIONS} compilations; threads: {scale}, depth: {_DEPTH * scale}",
            baseline="no profiler",
            metrics=(_CPU, _PER_SAMPLE),
            prepare=partial(_prepare_cost, scale),
            rounds=5,
        )
        for scale in SCALES
    ),
    Row(
        name="javac-bytes",
        summary=f"{_RECORDED_SECONDS} s of javac with four engines",
        baseline="no profiler",
        metrics=(_JFR, _PPROF),
        prepare=lambda lab, profiler: partial(_size, lab, profiler),
        rounds=3,
        others=(FLIGHT_RECORDER,),
    ),
)
