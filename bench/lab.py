"""Runs the benchmark's programs, with or without a profiler."""

from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from bench.commands import Background, BenchError, run
from bench.profilers import Profiler

_RUN_TIMEOUT_SECONDS = 120


@dataclass(frozen=True)
class Program:
    """A program of bench/programs: a Java class or a native executable."""

    name: str
    is_java: bool = False


@dataclass(frozen=True)
class Lab:
    programs: Path
    jdk: Path
    scratch: Path
    # Ends what a row has left running.
    cleanups: ExitStack

    @property
    def prof(self) -> Path:
        return self.programs.parent / "prof"

    def fresh_file(self, suffix: str) -> Path:
        """A place for a profile, where an earlier run's cannot be mistaken for it."""
        path = self.scratch / f"profile{suffix}"
        path.unlink(missing_ok=True)
        return path

    def run(
        self, program: Program, *arguments: float | str, profiler: Profiler | None, options: str
    ) -> dict[str, float]:
        """Returns the NAME=VALUE pairs that the program and programs/stopwatch.c reported."""
        if program.is_java:
            command = self.java(program.name, profiler.java_flags(options) if profiler else [])
        else:
            variables = profiler.variables(options) if profiler else []
            command = [*variables, str(self.programs / program.name)]
        output = run(
            self.programs / "stopwatch",
            *command,
            *map(str, arguments),
            folder=self.scratch,
            timeout=_RUN_TIMEOUT_SECONDS,
        )
        reports = [line.split()[1:] for line in output.splitlines() if line.startswith("ok ")]
        if len(reports) != 2:
            raise BenchError(f"{program.name} ended without a report: {output!r}")
        pairs = (pair.split("=") for report in reports for pair in report)
        return {name: float(value) for name, value in pairs}

    def java(self, main_class: str, flags: list[str], class_path: str = "") -> list[str]:
        own = f"{self.programs / 'programs.jar'}:{self.programs.parent / 'prof.jar'}"
        return [str(self.jdk / "bin/java"), *flags, "-cp", class_path or own, main_class]

    def start(self, *command: str | Path) -> Background:
        return self.cleanups.enter_context(Background(command, self.scratch))
