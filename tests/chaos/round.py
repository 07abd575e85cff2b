"""Carries out one plan, and judges what comes of it."""

import difflib
import json
import os
import shutil
import signal
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from .plan import Action, Plan, Recording
from .process import Failure, Outcome, Process

# A command may come at the wrong moment: fail, find no process, not get in, or get no samples.
ORDINARY_STATUSES = {0, 1, 3, 4, 6}
NO_SAMPLES = 6
READABLE = (".jfr", ".collapsed", ".pb.gz")
# What `prof convert` may say of a folder whose files are all whole. A window with no samples of
# an event has an empty collapsed file.
HARMLESS_WARNINGS = ["is read along with the JFR files", ".collapsed: it is empty"]


@dataclass(frozen=True)
class Tools:
    build: Path
    java: str


class Round:
    def __init__(self, plan: Plan, tools: Tools, folder: Path, tally: Counter[str]) -> None:
        self._plan = plan
        self._tools = tools
        self._folder = folder
        self._profiles = folder / "profiles"
        self._tally = tally
        self._commands = 0

    def run(self) -> None:
        expected = None
        if self._plan.reference is not None:
            with Process(self._folder, "reference", self._host(self._plan.reference)) as reference:
                expected = reference.finish()
            if "ok checksum=" not in expected.out:
                raise Failure(f"the host fails even without the profiler:\n{expected.err}")
        with self._start_host() as host:
            was_killed = False
            for action in self._plan.actions:
                if host.ends_within(action.delay):
                    break
                was_killed = action.name == "kill"
                self._act(action, host)
            outcome = host.finish()
        check_host(outcome, expected, was_killed)
        self._check_files()

    def _host(self, arguments: list[str], jvm_flags: tuple[str, ...] = ()) -> list[str]:
        workloads = self._tools.build / "tests/workloads"
        if not self._plan.is_java:
            return [str(workloads / self._plan.program), *arguments]
        # The JVM's own warnings would go to stdout, as when it is attached to.
        return [self._tools.java, self._plan.jvm_flag, "-Xmx128m", "-XX:+DisplayVMOutputToStderr",
                *jvm_flags, "-cp", str(workloads / "classes"), self._plan.program, *arguments]

    def _start_host(self) -> Process:
        plan = self._plan
        library = self._tools.build / "libprof.so"
        options = plan.load
        if options.startswith("start"):
            rates = [f"{event}={rate}" for event, rate in plan.recording.rates.items()]
            options = ",".join([options, *rates, *plan.recording.extras,
                                f"loop={plan.recording.loop}",
                                f"file={self._profiles / plan.recording.file}"])
        if plan.load == "attach":
            return Process(self._folder, "host", self._host(plan.arguments))
        if plan.is_java and not plan.preloads_jvm:
            agent = f"-agentpath:{library}={options}"
            return Process(self._folder, "host", self._host(plan.arguments, (agent,)))
        return Process(self._folder, "host", self._host(plan.arguments),
                       {"LD_PRELOAD": str(library), "PROF_OPTIONS": options})

    def _prof(self, *words: str) -> Process:
        self._commands += 1
        return Process(self._folder, f"prof{self._commands}",
                       [str(self._tools.build / "prof"), *words])

    def _words_for(self, action: Action) -> list[str]:
        fetched = ["-f", f"fetched/{self._commands}.jfr"]
        if action.name == "start":
            return ["start", *flags_for(action.recording), "--loop", action.recording.loop,
                    "-f", str(self._profiles / action.recording.file)]
        if action.name in ("collect", "interrupt"):
            seconds = "0.2" if action.name == "collect" else "20"
            return ["collect", "-e", "cpu,alloc,lock,wall", "-d", seconds, *fetched]
        if action.name in ("dump", "stop"):
            return [action.name, *fetched]
        return ["status", "--json"] if action.name == "status" else [action.name]

    def _act(self, action: Action, host: Process) -> None:
        if action.name == "kill":
            host.kill()
        elif action.name == "delete":
            shutil.rmtree(self._profiles, ignore_errors=True)
        else:
            with self._prof(*self._words_for(action), str(host.pid)) as prof:
                is_interrupted = action.name == "interrupt" and not prof.ends_within(0.2)
                if is_interrupted:
                    os.kill(prof.pid, signal.SIGINT)
                outcome = prof.finish()
            if outcome.status != 0:
                if outcome.status not in ORDINARY_STATUSES and not (
                        is_interrupted and outcome.status == -signal.SIGINT):
                    raise Failure(f"status {outcome.status} from {prof.line}\n{outcome.err}")
                self._tally["declined"] += 1
                return
            if action.name == "status":
                check_json(outcome.out)
        self._tally[action.name] += 1

    def _check_files(self) -> None:
        files = [path for path in self._profiles.glob("*") if path.is_file()]
        for path in files:
            if path.suffix == ".html" and b"</html>" not in path.read_bytes()[-100:]:
                raise Failure(f"{path} is not whole")
        if any(path.name.endswith(READABLE) for path in files):
            self._convert(self._profiles)
        # One at a time, since they overlap.
        fetched = sorted(self._folder.glob("fetched/*"))
        for path in fetched:
            self._convert(path)
        self._tally["files"] += len(files) + len(fetched)

    def _convert(self, path: Path) -> None:
        with self._prof("convert", str(path), "-f", "converted.jfr") as prof:
            outcome = prof.finish()
        warnings = [line for line in outcome.err.splitlines() if "warning" in line
                    and not any(harmless in line for harmless in HARMLESS_WARNINGS)]
        if outcome.status not in (0, NO_SAMPLES) or warnings:
            raise Failure(f"status {outcome.status} from {prof.line}\n{outcome.err}")


def flags_for(recording: Recording) -> list[str]:
    rates = recording.rates
    return ["-e", "cpu", "-i", rates["cpu"], "--wall", rates["wall"], "--alloc", rates["alloc"],
            "--lock", rates["lock"], *(["--live"] if "live" in recording.extras else [])]


def check_json(text: str) -> None:
    try:
        json.loads(text)
    except ValueError as error:
        raise Failure(f"the status is not JSON ({error}):\n{text}") from error


def check_host(outcome: Outcome, expected: Outcome | None, was_killed: bool) -> None:
    was_killed = was_killed and outcome.status == -signal.SIGKILL
    status = expected.status if expected else 0
    if outcome.status != status and not was_killed:
        raise Failure(f"the host ended with status {outcome.status}, not {status}:\n"
                      f"{outcome.out[-500:]}{outcome.err[-2000:]}")
    if expected is None:
        lines = outcome.out.splitlines()
        if not all(line.startswith("ok") for line in lines) or not (lines or was_killed):
            raise Failure(f"the host's check failed:\n{outcome.out}")
    elif outcome.out != (expected.out[:len(outcome.out)] if was_killed else expected.out):
        changes = difflib.unified_diff(expected.out.splitlines(), outcome.out.splitlines(),
                                       "unprofiled", "profiled", lineterm="", n=0)
        first = [line for line in changes if line[:2] not in ("--", "++")]
        raise Failure("the host's output changed, first in:\n" + "\n".join(
            next((line for line in first if line.startswith(sign)), sign) for sign in "-+"))
