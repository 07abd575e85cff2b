"""Runs other programs, and turns their failures into one kind of error."""

import os
import shlex
import select
import subprocess
import time
from collections.abc import Sequence
from pathlib import Path

# These would put a profiler, or other JVM flags, into every contender.
_HIDDEN_VARIABLES = (
    "LD_PRELOAD",
    "PROF_OPTIONS",
    "ASPROF_COMMAND",
    "JAVA_TOOL_OPTIONS",
    "JDK_JAVA_OPTIONS",
    "_JAVA_OPTIONS",
)
_SHOWN_OUTPUT_CHARACTERS = 2000
_LINE_TIMEOUT_SECONDS = 120


class BenchError(Exception):
    """Something failed, so there is no figure to trust."""


def _environment() -> dict[str, str]:
    return {k: v for k, v in os.environ.items() if k not in _HIDDEN_VARIABLES}


class Background:
    """A program that runs until the end of a `with` block."""

    def __init__(self, command: Sequence[str | Path], folder: Path) -> None:
        self._name = shlex.join(map(str, command))
        try:
            self._process = subprocess.Popen(
                command,
                cwd=folder,
                env=_environment(),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                bufsize=0,
            )
        except OSError as error:
            raise BenchError(f"cannot run {command[0]}: {error}") from error
        self.pid = self._process.pid

    def __enter__(self) -> "Background":
        return self

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        self._process.wait()

    def read_line(self, containing: str = "") -> str:
        """Passes over the lines that lack this text."""
        output = self._process.stdout
        assert output is not None
        while select.select([output], [], [], _LINE_TIMEOUT_SECONDS)[0]:
            line = output.readline().decode(errors="replace")
            if not line:
                break
            if containing in line:
                return line.strip()
        raise BenchError(f"no answer from {self._name}")

    def ask(self) -> str:
        """Sends an empty line, and returns the answer."""
        assert self._process.stdin is not None
        self._process.stdin.write(b"\n")
        return self.read_line()

    def finish(self) -> None:
        """Asks it to end, and waits for that."""
        self._process.terminate()
        self._process.communicate(timeout=_LINE_TIMEOUT_SECONDS)

    def cpu_seconds(self) -> float:
        """Of all its threads, by the kernel's clock for the process."""
        return time.clock_gettime(~self.pid << 3 | 2)


def run(*command: str | Path, folder: Path | None = None, timeout: float | None = None) -> str:
    """Returns the command's standard output."""
    words = [str(word) for word in command]
    try:
        done = subprocess.run(
            words,
            cwd=folder,
            env=_environment(),
            timeout=timeout,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
            check=False,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise BenchError(f"cannot run {words[0]}: {error}") from error
    if done.returncode != 0:
        output = (done.stdout + done.stderr)[-_SHOWN_OUTPUT_CHARACTERS:].strip()
        raise BenchError(f"status {done.returncode} from {shlex.join(words)}\n{output}")
    return done.stdout
