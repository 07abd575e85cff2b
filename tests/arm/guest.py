"""An emulated aarch64 machine with a real kernel, for what qemu-user lacks: ptrace, perf and /proc.

    with Guest() as guest:
        status, output = guest.run("uname -m")

    python3 tests/arm/guest.py [--cpu cortex-a72] [--timeout SECONDS] 'COMMAND'

It has loopback and no network device. It sees the arm64 root that scripts/cross.sh unpacks, and the
checkout, both read-only and cached: boot again after a build. `scratch` is writable on both sides,
but /tmp is faster and takes sockets. Commands run as root, in the checkout, with busybox's tools.
"""

import argparse
import ctypes
import math
import os
import re
import select
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

CHECKOUT = Path(__file__).resolve().parents[2]
BUILD = CHECKOUT / os.environ.get("PROF_ARM_BUILD", "build-aarch64")
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "libprof"
ARM_ROOT = CACHE / "arm64-root"
KERNEL = CACHE / "arm64-kernel"

# Pointer authentication, BTI and SVE, in the forms that are cheapest to emulate.
MODERN_CPU = "max,pauth-impdef=on,sve-max-vq=2"
PLAIN_CPU = "cortex-a72"

BOOT_SECONDS = 300
GRACE_SECONDS = 30

INIT = """#!/bin/busybox sh
set -e
/bin/busybox --install -s /bin
export PATH=/usr/lib/jvm/java-17-openjdk-arm64/bin:/usr/bin:/bin HOME=/root
mkdir -p /proc /sys /dev /tmp /root /usr /lib /etc
chmod 1777 /tmp
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs dev /dev
mkdir -m 1777 /dev/shm
ln -s /proc/self/fd /dev/fd
for module in {modules}; do insmod /modules/$module.ko; done
share() {{
  mkdir -p "$2"
  mount -t 9p -o trans=virtio,version=9p2000.L,msize=512000,$3 $1 "$2"
}}
share root {root} ro,cache=loose
share checkout {checkout} ro,cache=loose
share scratch {scratch} cache=mmap
for folder in usr lib etc; do mount --bind {root}/$folder /$folder; done
hostname localhost
ip link set lo up
stty -echo
cd {checkout}
set +e
echo "@@ 0"
while read -r job seconds; do
  setsid sh {scratch}/.jobs/$job </dev/null >{scratch}/.jobs/$job.out 2>&1 &
  pid=$!
  setsid sh -c "sleep $seconds; : >{scratch}/.jobs/$job.late; kill -9 -$pid" &
  watch=$!
  wait $pid
  status=$?
  kill -9 $watch -$watch 2>/dev/null
  echo "@@ $status"
done
"""


class Result(NamedTuple):
    status: int
    output: str  # Both stdout and stderr.


def load_order(names: list[str]) -> list[str]:
    """Those kernel modules, each after the ones it needs, without any that are built in."""
    order: list[str] = []
    for name in names:
        file = KERNEL / "modules" / f"{name}.ko"
        if file.exists():
            needs = re.findall(rb"\0depends=([\w,-]+)", file.read_bytes())
            order += load_order(b",".join(needs).decode().split(",")) + [name]
    return list(dict.fromkeys(order))


def die_with_parent() -> None:
    pr_set_pdeathsig = 1
    ctypes.CDLL(None).prctl(pr_set_pdeathsig, signal.SIGKILL)


class Guest:
    def __init__(self, cpu: str = MODERN_CPU, memory_mib: int = 1536) -> None:
        self.cpu = cpu
        self.memory_mib = memory_mib
        self.console = b""  # All that the kernel and init have printed.
        self._console_seen = 0
        self._jobs = 0

    def __enter__(self) -> "Guest":
        if not (ARM_ROOT / "bin/busybox").exists():
            raise RuntimeError("there is no arm64 root: run scripts/cross.sh first")
        provide = "source scripts/setup.sh && source scripts/arm_kernel.sh && provide_arm_kernel"
        subprocess.run(["bash", "-euo", "pipefail", "-c", provide, "guest.py"],
                       cwd=CHECKOUT, check=True)
        self._folder = tempfile.TemporaryDirectory(prefix="prof-arm-")
        folder = Path(self._folder.name)
        self.scratch = folder / "scratch"
        (self.scratch / ".jobs").mkdir(parents=True)
        self._qemu = subprocess.Popen(
            self._command_line(self._make_initrd(folder)), bufsize=0, preexec_fn=die_with_parent,
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        try:
            self._await_status(BOOT_SECONDS)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        with self._qemu:
            self._qemu.kill()
        self._folder.cleanup()

    def run(self, command: str, timeout: float = 120) -> Result:
        """Runs a shell command. What it leaves in the background runs on, unless it times out."""
        self._jobs += 1
        job = self.scratch / ".jobs" / str(self._jobs)
        job.write_text(command + "\n")
        assert self._qemu.stdin
        self._qemu.stdin.write(f"{job.name} {math.ceil(timeout)}\n".encode())
        status = self._await_status(timeout + GRACE_SECONDS)
        output = job.with_suffix(".out").read_text(errors="replace")
        if job.with_suffix(".late").exists():
            raise TimeoutError(f"not done in {timeout} s: {command}\n{output}")
        return Result(status, output)

    def _make_initrd(self, folder: Path) -> Path:
        tree = folder / "initrd"
        (tree / "bin").mkdir(parents=True)
        (tree / "modules").mkdir()
        shutil.copy(ARM_ROOT / "bin/busybox", tree / "bin")
        modules = load_order(["virtio_mmio", "9pnet_virtio", "9p"])
        for name in modules:
            shutil.copy(KERNEL / "modules" / f"{name}.ko", tree / "modules")
        (tree / "init").write_text(INIT.format(
            modules=" ".join(modules), root=shlex.quote(str(ARM_ROOT)),
            checkout=shlex.quote(str(CHECKOUT)), scratch=self.scratch))
        (tree / "init").chmod(0o755)
        names = "\n".join(str(path.relative_to(tree)) for path in sorted(tree.rglob("*")))
        archive = folder / "initrd.cpio"
        subprocess.run(["cpio", "--quiet", "-o", "-H", "newc", "-R", "0:0", "-O", archive],
                       input=names.encode(), cwd=tree, check=True)
        return archive

    def _command_line(self, initrd: Path) -> list[str]:
        # The skipped steps of booting are slow to emulate, and nothing here needs them.
        options = ("console=ttyAMA0 quiet panic=-1 mitigations=off cryptomgr.notests audit=0 "
                   "init_on_alloc=0 initcall_blacklist=tracer_init_tracefs,init_kprobe_trace")
        line = ["qemu-system-aarch64", "-machine", "virt", "-accel", "tcg", "-cpu", self.cpu,
                "-smp", "2", "-m", str(self.memory_mib), "-nodefaults", "-nic", "none",
                "-display", "none", "-serial", "stdio", "-no-reboot",
                "-kernel", str(KERNEL / "vmlinuz"), "-initrd", str(initrd), "-append", options]
        for tag, path in ("root", ARM_ROOT), ("checkout", CHECKOUT), ("scratch", self.scratch):
            access = "" if tag == "scratch" else ",readonly=on"
            line += ["-fsdev",
                     f"local,id={tag},path={path},security_model=none,multidevs=remap{access}",
                     "-device", f"virtio-9p-device,fsdev={tag},mount_tag={tag}"]
        return line

    def _await_status(self, seconds: float) -> int:
        assert self._qemu.stdout
        deadline = time.monotonic() + seconds
        while not (found := re.compile(rb"@@ (\d+)\r?\n").search(self.console, self._console_seen)):
            left = max(0, deadline - time.monotonic())
            is_ready = select.select([self._qemu.stdout], [], [], left)[0]
            more = self._qemu.stdout.read(65536) if is_ready else b""
            if not more:
                said = self.console[-4000:].decode(errors="replace")
                raise RuntimeError(f"the guest {'hangs' if not is_ready else 'ended'}:\n{said}")
            self.console += more
        self._console_seen = found.end()
        return int(found[1])


def main() -> int:
    parser = argparse.ArgumentParser(description="Runs a shell command on an emulated aarch64.")
    parser.add_argument("--cpu", default=MODERN_CPU, help=f"a model of qemu's, as {PLAIN_CPU}")
    parser.add_argument("--timeout", type=float, default=300, metavar="SECONDS")
    parser.add_argument("command")
    arguments = parser.parse_args()
    with Guest(arguments.cpu) as guest:
        status, output = guest.run(arguments.command, arguments.timeout)
    print(output, end="")
    return status


if __name__ == "__main__":
    sys.exit(main())
