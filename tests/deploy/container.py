"""Runs an image with runc, as a locked-down pod's container: its own pid 1, a read-only root, no
capabilities, and the seccomp profile that is Podman's and CRI-O's default. It shares our network,
as a pod's containers share theirs."""

import json
import os
import signal
import subprocess
import tempfile
import unittest
from collections.abc import Callable
from pathlib import Path
from typing import Any

from deploy.images import Image
from deploy.support import Case, Process

SECCOMP = Path("/usr/share/containers/seccomp.json")
ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}
YAMA = Path("/proc/sys/kernel/yama/ptrace_scope")

needs_ptrace = unittest.skipIf(YAMA.exists() and int(YAMA.read_text()) > 0,
                               "this kernel keeps a user from tracing their own processes")


def runtime_default() -> dict[str, Any]:
    """The rules for this processor and no capabilities. They deny perf_event_open."""
    def applies(rule: dict[str, Any]) -> bool:
        needs = rule.get("includes", {})
        ours = ARCHITECTURES[os.uname().machine]
        return "caps" not in needs and ours in needs.get("arches", [ours])

    profile: dict[str, Any] = json.loads(SECCOMP.read_text())
    return profile | {"syscalls": [rule for rule in profile["syscalls"] if applies(rule)]}


def volume(case: Case) -> Path:
    """A new folder that anyone can write to, as an emptyDir is."""
    folder = Path(tempfile.mkdtemp(dir=case.folder))
    folder.chmod(0o777)
    return folder


def bind(folder: Path, place: str, read_only: bool = False) -> dict[str, Any]:
    return {"destination": place, "type": "bind", "source": str(folder),
            "options": ["bind", "ro" if read_only else "rw"]}


class Container:
    def __init__(self, case: Case, image: Image, command: list[str] | None = None, *,
                 variables: dict[str, str] | None = None, user: str | None = None,
                 mounts: list[dict[str, Any]] | None = None,
                 beside: "Container | None" = None,
                 seccomp: Callable[[], dict[str, Any] | None] = runtime_default) -> None:
        """`beside` is a container whose processes this one shares."""
        self._case = case
        self._bundle = Path(tempfile.mkdtemp(dir=case.folder))
        uid, gid = map(int, (user or image.user).split(":"))
        variables = image.variables | (variables or {})
        pids = {"type": "pid"} | ({"path": f"/proc/{beside.pid}/ns/pid"} if beside else {})
        (self._bundle / "config.json").write_text(json.dumps({
            "ociVersion": "1.0.2",
            "root": {"path": str(image.root), "readonly": True},
            "process": {"args": command or image.entrypoint, "cwd": "/", "noNewPrivileges": True,
                        "env": [f"{name}={value}" for name, value in variables.items()],
                        "user": {"uid": uid, "gid": gid}, "capabilities": {}},
            "mounts": [{"destination": "/proc", "type": "proc", "source": "proc"},
                       {"destination": "/dev", "type": "tmpfs", "source": "tmpfs",
                        "options": ["mode=755"]},
                       *(mounts or [])],
            "linux": {"namespaces": [pids, {"type": "mount"}, {"type": "ipc"}],
                      "seccomp": seccomp()}}))
        self._runc = ["runc", "--root", str(self._bundle / "state")]
        self._name = f"libprof-test-{self._bundle.name}"
        self.process = case.start(*self._runc, "run", "--bundle", self._bundle, "--pid-file",
                                  self._bundle / "pid", self._name)
        case.addCleanup(self._discard)

    @property
    def pid(self) -> int:
        """Of its first process, as seen from outside."""
        file = self._bundle / "pid"
        self.process.wait_for("its pid", file.exists)  # It appears by rename.
        return int(file.read_text())

    def execute(self, *command: str) -> Process:
        """As `docker exec` does."""
        return self._case.start(*self._runc, "exec", self._name, *command)

    def stop(self) -> int:
        os.kill(self.pid, signal.SIGTERM)
        return self.process.finish()

    def _discard(self) -> None:
        if self.process.runs:
            subprocess.run([*self._runc, "delete", "--force", self._name], check=False)
