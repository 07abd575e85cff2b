"""How long JFR takes to become collapsed stacks, and how time and memory grow with the input."""

import math
import shutil
from functools import partial
from pathlib import Path

from bench.commands import BenchError, run
from bench.contenders import fetch_peer_converter
from bench.lab import Lab, Program
from bench.profilers import Profiler
from bench.row import Metric, Row, Target, Trial
from bench.samples import count_collapsed, count_jfr, require_count

_INPUT_BYTES = 200_000_000
_TIME = "start to exit"
_CPU = "CPU time"
_MEMORY = "peak RSS"


class _Inputs:
    """Copies of a real recording's files: a tenth, all, and all joined into one file."""

    def __init__(self, lab: Lab, program: Program) -> None:
        self.folder = lab.scratch / f"convert-{program.name}"
        self.recording = self.folder / "recording"
        self.all = self.folder / "all"
        self.tenth = self.all / "0"
        self.joined = self.folder / "joined.jfr"

    def make(self) -> None:
        files = sorted(self.recording.glob("*.jfr"))
        size = sum(file.stat().st_size for file in files)
        if not 0 < size <= _INPUT_BYTES / 8:
            raise BenchError(f"the recording has {size} bytes, which makes no tenth of the input")
        with self.joined.open("wb") as joined:
            for copy in range(10 * math.ceil(_INPUT_BYTES / 10 / size)):
                folder = self.all / str(copy % 10)
                folder.mkdir(parents=True, exist_ok=True)
                for file in files:
                    shutil.copyfile(file, folder / f"{copy}-{file.name}")
                    joined.write(file.read_bytes())

    def samples_in(self, path: Path, jdk: Path) -> int:
        files = list(self.recording.glob("*.jfr"))
        copies = len(list(path.rglob("*.jfr"))) // len(files)
        return copies * sum(count_jfr(file, jdk) for file in files)


def _prepare(
    program: Program, arguments: tuple[float, ...], rate: str, lab: Lab, profiler: Profiler | None
) -> Trial:
    inputs = _Inputs(lab, program)
    output = lab.scratch / "converted.collapsed"
    folder = inputs.all if profiler else inputs.tenth
    command: list[str | Path] = [lab.prof, "convert", folder, "-f", output]
    if profiler and profiler.name == "libprof":
        options = f"event=cpu-clock,interval={rate},loop=5s,file={inputs.recording}/%n.jfr"
        lab.run(program, *arguments, profiler=profiler, options=options)
        inputs.make()
    elif profiler:
        # Of several inputs it would keep only the last.
        command = [lab.jdk / "bin/java", "-jar", fetch_peer_converter(), inputs.joined, output]
    due: list[int] = []

    def convert() -> dict[str, float]:
        output.unlink(missing_ok=True)
        last_line = run(lab.programs / "stopwatch", *command).splitlines()[-1]
        report = {k: float(v) for k, v in (pair.split("=") for pair in last_line.split()[1:])}
        if not due:
            due.append(inputs.samples_in(folder, lab.jdk))
        counted = count_collapsed(output, lambda frames: frames != ["[dropped]"])
        require_count("samples", counted, max(due[0], 1), due[0])
        return {
            _TIME: report["elapsed_ms"] / 1000,
            _CPU: report["child_cpu_ms"] / 1000,
            _MEMORY: report["peak_rss_kib"] / 1024,
        }

    return convert


def _row(name: str, what: str, program: Program, arguments: tuple[float, ...], rate: str) -> Row:
    fast = Target("at least 3x as fast as the peer", lambda f: 3 * f.libprof <= f.peer)
    linear = Target("at most 12x the time of a tenth", lambda f: f.libprof <= 12 * f.baseline)
    flat = Target("at most 1.25x the memory of a tenth", lambda f: f.libprof <= 1.25 * f.baseline)
    return Row(
        name=name,
        summary=f"200 MB of JFR to collapsed stacks, against jfr-converter 4.5; {what}",
        baseline="libprof, a tenth of the files",
        metrics=(
            Metric(_TIME, "s", (fast, linear)),
            Metric(_CPU, "s"),
            Metric(_MEMORY, "MiB", (flat,)),
        ),
        prepare=partial(_prepare, program, arguments, rate),
        rounds=3,
    )


ROWS = (
    _row("convert-varied", "most stacks differ", Program("Compile", is_java=True), (5,), "2ms"),
    _row("convert-steady", "few stacks", Program("Pause", is_java=True), (60, 8), "100us"),
)
