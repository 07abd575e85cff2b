"""Runs other programs, and turns their failures into one kind of error."""

import os
import shlex
import subprocess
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


class BenchError(Exception):
    """Something failed, so there is no figure to trust."""


def run(*command: str | Path, folder: Path | None = None, timeout: float | None = None) -> str:
    """Returns the command's standard output."""
    words = [str(word) for word in command]
    environment = {k: v for k, v in os.environ.items() if k not in _HIDDEN_VARIABLES}
    try:
        done = subprocess.run(
            words,
            cwd=folder,
            env=environment,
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
