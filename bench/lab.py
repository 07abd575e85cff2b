"""Runs the benchmark's programs, with or without a profiler."""

from dataclasses import dataclass
from pathlib import Path

from bench.commands import BenchError, run

_RUN_TIMEOUT_SECONDS = 120


@dataclass(frozen=True)
class Profiler:
    name: str
    library: Path
    options_variable: str
    # What this profiler needs to give whole stacks, and to fail loudly if it cannot start.
    native_options: tuple[str, ...] = ()
    java_options: tuple[str, ...] = ()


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

    def fresh_file(self, suffix: str) -> Path:
        """A place for a profile, where an earlier run's cannot be mistaken for it."""
        path = self.scratch / f"profile{suffix}"
        path.unlink(missing_ok=True)
        return path

    def run(
        self, program: Program, *arguments: float, profiler: Profiler | None, options: str
    ) -> dict[str, float]:
        """Returns the NAME=VALUE pairs that the program and programs/stopwatch.c reported."""
        launch = self._java if program.is_java else self._native
        output = run(
            self.programs / "stopwatch",
            *launch(program.name, profiler, f"start,quiet,{options}"),
            *map(str, arguments),
            folder=self.scratch,
            timeout=_RUN_TIMEOUT_SECONDS,
        )
        reports = [line.split()[1:] for line in output.splitlines() if line.startswith("ok ")]
        if len(reports) != 2:
            raise BenchError(f"{program.name} ended without a report: {output!r}")
        pairs = (pair.split("=") for report in reports for pair in report)
        return {name: float(value) for name, value in pairs}

    def _native(self, name: str, profiler: Profiler | None, options: str) -> list[str]:
        command = [str(self.programs / name)]
        if profiler:
            options = ",".join((options, *profiler.native_options))
            command[:0] = [
                f"LD_PRELOAD={profiler.library}",
                f"{profiler.options_variable}={options}",
            ]
        return command

    def _java(self, name: str, profiler: Profiler | None, options: str) -> list[str]:
        class_path = f"{self.programs / 'programs.jar'}:{self.programs.parent / 'prof.jar'}"
        command = [str(self.jdk / "bin/java"), "-cp", class_path, name]
        if profiler:
            options = ",".join((options, *profiler.java_options))
            command.insert(1, f"-agentpath:{profiler.library}={options}")
        return command
