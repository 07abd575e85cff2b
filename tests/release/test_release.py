#!/usr/bin/env python3
"""Profiles hosts with a release's tarball, in a root that holds nothing else. Needs root."""

import argparse
import http.client
import math
import re
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import bare_root

SOURCES = Path(__file__).resolve().parents[2]
LIBRARY = "/opt/lib/libprof.so"
PROF = "/opt/bin/prof"
TIMEOUT = 120
LONGEST_TICK = 0.01  # CPU timers fire no more often than the kernel ticks.


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tarball", type=Path)
    parser.add_argument("--libc", type=Path, required=True, help="folder of the baseline's libc")
    parser.add_argument("--cc", required=True, help="C compiler for that libc")
    parser.add_argument("--jdk", type=Path, help="JDK that runs on that libc; required for glibc")
    parsed, rest = parser.parse_known_args()
    if "musl" not in parsed.tarball.name and not parsed.jdk:
        parser.error("--jdk is required")
    return parsed, rest


ARGUMENTS, UNITTEST_ARGUMENTS = parse_arguments()
IS_MUSL = "musl" in ARGUMENTS.tarball.name
FOLDER = tempfile.TemporaryDirectory(prefix="libprof-release-")
ROOT = Path(FOLDER.name)


def setUpModule():
    unittest.addModuleCleanup(FOLDER.cleanup)
    bare_root.make(ROOT, ARGUMENTS.tarball, ARGUMENTS.libc)
    # libpthread comes before libc, so the host calls its sigaction and its fork.
    subprocess.run([ARGUMENTS.cc, "-O2", "-fomit-frame-pointer", "-fno-optimize-sibling-calls",
                    "-D_GNU_SOURCE", "-I", SOURCES, SOURCES / "tests/release/host.c", "-o",
                    ROOT / "app/host", "-lpthread", "-ldl"], check=True)
    if ARGUMENTS.jdk:
        files = [SOURCES / f"tests/workloads/{name}.java"
                 for name in ["Workload", "CpuSplit", "AllocationStorm", "LockContention"]]
        subprocess.run([ARGUMENTS.jdk / "bin/javac", "-d", ROOT / "app", *files], check=True)
        add_what_the_jvm_needs()


def add_what_the_jvm_needs():
    """conda-forge's JDK has these outside its home. Only a JVM is given the path to them."""
    (ROOT / "jvm-libraries").mkdir()
    for name in ["libz.so.1", "libstdc++.so.6", "libgcc_s.so.1"]:
        if (ARGUMENTS.jdk.parent / name).exists():
            shutil.copy(ARGUMENTS.jdk.parent / name, ROOT / "jvm-libraries")


def inside(words, writable=True):
    return bare_root.command(ROOT, str(ARGUMENTS.jdk or ""), writable, words)


def preloaded(options, *words):
    return [f"LD_PRELOAD={LIBRARY}", f"PROF_OPTIONS=start,{options}", *words]


def java(options, *words):
    agent = [f"-agentpath:{LIBRARY}=start,{options}"] if options else []
    return ["LD_LIBRARY_PATH=/jvm-libraries", "/jdk/bin/java", "-Xmx128m", *agent, "-cp", "/app",
            *words]


class Stacks:
    def __init__(self, collapsed):
        lines = [line.rsplit(" ", 1) for line in collapsed.splitlines()]
        self.weights = [(stack, int(weight)) for stack, weight in lines]

    def total(self, pattern=""):
        return sum(weight for stack, weight in self.weights if re.search(pattern, stack))

    def share(self, pattern):
        return self.total(pattern) / self.total()


class ReleaseTest(unittest.TestCase):
    def setUp(self):
        for file in (ROOT / "out").iterdir():
            shutil.rmtree(file) if file.is_dir() else file.unlink()

    def succeed(self, words, writable=True):
        done = subprocess.run(inside(words, writable), capture_output=True, text=True,
                              timeout=TIMEOUT, stdin=subprocess.DEVNULL)
        self.assertEqual(done.returncode, 0, done.stdout + done.stderr)
        return done

    def facts(self, words):
        """Runs a host, which checks itself, and returns the figures that it reports."""
        out = self.succeed(words).stdout
        self.assertRegex(out, r"(?m)^ok ")
        return {name: float(value) for name, value in re.findall(r"(\w+)=([\d.]+)", out)}

    def start(self, words):
        process = subprocess.Popen(inside(words), stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                                   stderr=subprocess.STDOUT, text=True)
        self.addCleanup(process.communicate)
        self.addCleanup(process.kill)
        return process

    def read(self, *flags, file="p.jfr"):
        """Through the release's own prof, so that it is tested too."""
        self.succeed([PROF, "convert", file, "--total", *flags, "-f", "p.collapsed"])
        return Stacks((ROOT / "out/p.collapsed").read_text())

    def assert_split(self, stacks, most, least, share, seconds):
        both = stacks.total(most) + stacks.total(least)
        self.assertAlmostEqual(both / 1e9, seconds, delta=0.02 * seconds + 8 * LONGEST_TICK)
        error = math.sqrt(share * (1 - share) * LONGEST_TICK / seconds)
        self.assertAlmostEqual(stacks.total(most) / both, share, delta=4 * error)

    def assert_host_split(self, file="p.jfr"):
        stacks = self.read("-e", "cpu", file=file)
        self.assert_split(stacks, "Split;Most", "Split;Least", 0.75, 1.2)
        self.assertLess(stacks.share(r"\[broken"), 0.05)


class Preloaded(ReleaseTest):
    def run_host(self, mode, options, file="p.jfr"):
        return self.facts(preloaded(f"{options},file={file}", "/app/host", mode))

    def test_cpu(self):
        for event in ["cpu", "ctimer", "itimer"]:
            with self.subTest(event):
                self.setUp()
                self.run_host("split", f"event={event},interval=1ms")
                self.assert_host_split()

    def test_each_allocator_function_counts_once(self):
        each = self.run_host("allocate", "nativemem=32k")["each"]
        stacks = self.read("-e", "nativemem")
        for site in ["Malloc", "Calloc", "Realloc", "PosixMemalign", "AlignedAlloc", "Memalign",
                     "Strdup"]:
            # 8,192 samples are due, so 5% is over four standard errors.
            self.assertAlmostEqual(stacks.total(f";By{site};") / each, 1, delta=0.05, msg=site)

    def test_lock_wait_and_its_holder(self):
        waited = self.run_host("wait", "nativelock")["waited_ns"]
        stacks = self.read("-e", "nativelock")
        self.assertAlmostEqual(stacks.total("Waiter;.*mutex_lock") / waited, 1, delta=0.05)
        self.assertGreater(self.read("-e", "nativelockholder").share(";Holder;"), 0.8)

    def test_wall_clock_ends_no_sleep(self):
        waited = self.run_host("wait", "wall=5ms")["waited_ns"]
        stacks = self.read("-e", "wall")
        self.assertAlmostEqual(stacks.total(";Waiter;") / waited, 1, delta=0.15)
        self.assertAlmostEqual(stacks.total("main;.*Holder;") / 0.9e9, 1, delta=0.15)

    def test_a_robust_mutex_still_reports_its_dead_holder(self):
        self.run_host("robust", "nativelock")

    def test_a_host_leaves_root_with_capabilities(self):
        self.run_host("rights", "cpu=1ms")
        self.assert_host_split()

    def test_a_host_gets_its_own_signals_and_none_of_ours(self):
        self.run_host("signal", "cpu=1ms")
        self.assert_host_split()


class Dlopened(Preloaded):
    def run_host(self, mode, options, file="p.jfr"):
        return self.facts(["/app/host", mode, LIBRARY, f"start,{options},file={file}"])


class Processes(ReleaseTest):
    def test_a_forked_child_gets_its_own_file(self):
        child = self.facts(preloaded("cpu=1ms,file=p%p.jfr", "/app/host", "fork"))["child"]
        self.assert_host_split(f"p{child:.0f}.jfr")

    def test_prof_run(self):
        self.facts([PROF, "run", "-i", "1ms", "-f", "p.jfr", "--", "/app/host", "split"])
        self.assert_host_split()

    def test_with_nowhere_to_write_the_host_runs_on_and_the_log_says_why(self):
        done = self.succeed(preloaded("loop=1s", "/app/host", "split"), writable=False)
        self.assertRegex(done.stdout, "^ok ")
        self.assertRegex(done.stderr, "libprof: .*Read-only file system")
        self.assertEqual(list((ROOT / "out").iterdir()), [])

    def test_attach(self):
        host = self.start(["/app/host", "linger"])
        self.assertEqual(host.stdout.readline(), "ready\n")
        attach = [PROF, "-d", "2", "-i", "1ms", "-f", "p.jfr", str(host.pid)]
        if IS_MUSL:
            done = subprocess.run(inside(attach), capture_output=True, text=True, timeout=TIMEOUT)
            self.assertNotEqual(done.returncode, 0)
            self.assertRegex(done.stderr, "musl.*LD_PRELOAD")
        else:
            self.succeed(attach)
            self.assertGreater(self.read("-e", "cpu").share("main;.*Most"), 0.8)
        self.assertRegex(host.communicate(timeout=TIMEOUT)[0], r"(?m)^ok ")

    def test_prof_collects_from_a_preloaded_host(self):
        host = self.start([f"LD_PRELOAD={LIBRARY}", "PROF_OPTIONS=listen", "/app/host", "linger"])
        self.assertEqual(host.stdout.readline(), "ready\n")
        self.succeed([PROF, "-d", "2", "-i", "1ms", "-f", "p.jfr", str(host.pid)])
        self.assertGreater(self.read("-e", "cpu").share("main;.*Most"), 0.8)
        self.assertRegex(host.communicate(timeout=TIMEOUT)[0], r"(?m)^ok ")

    def test_serve(self):
        self.facts(preloaded("cpu=1ms,file=p.jfr", "/app/host", "split"))
        server = self.start([PROF, "serve", "/out", "--port", "0"])
        address = re.search(r"http://(127\.0\.0\.1:\d+)(\S*)", server.stdout.readline())
        connection = http.client.HTTPConnection(address[1], timeout=TIMEOUT)
        self.addCleanup(connection.close)
        connection.request("GET", address[2] or "/")
        response = connection.getresponse()
        self.assertEqual(response.status, 200)
        self.assertIn(b"<script", response.read())


class Package(ReleaseTest):
    def test_the_root_is_bare(self):
        self.assertEqual([path for name in ["sh", "tmp"] for path in ROOT.rglob(name)], [])
        self.assertEqual(list(ROOT.glob("lib*/libstdc++*")), [])

    def test_each_licence_is_listed_and_there(self):
        docs = ROOT / "opt/share/doc/libprof"
        listed = re.findall(r"\| `(\S+)` \|", (docs / "THIRD-PARTY.md").read_text())
        there = [file.stem for file in (docs / "licenses").iterdir() if file.stat().st_size > 0]
        self.assertCountEqual(listed, there)
        self.assertIn("libc++" if IS_MUSL else "libstdc++-and-libgcc", there)


@unittest.skipUnless(ARGUMENTS.jdk, "no JDK for this C library")
class Java(ReleaseTest):
    def test_cpu_and_wall(self):
        self.facts(java("cpu=1ms,wall=10ms,file=p.jfr", "CpuSplit", "1.5"))
        stacks = self.read("-e", "cpu")
        self.assert_split(stacks, "main;CpuSplit.fifty", "main;CpuSplit.t", 0.5, 1.492)
        self.assertGreater(self.read("-e", "wall").total("CpuSplit.main"), 1.3e9)

    def test_allocations(self):
        self.facts(java("alloc,file=p.jfr", "AllocationStorm", "1"))
        self.assertGreater(self.read("-e", "alloc").share(r"AllocationStorm.churn;byte\[\]"), 0.8)

    def test_locks(self):
        facts = self.facts(java("lock,file=p.jfr", "LockContention", "kinds"))
        waited = sum(value for name, value in facts.items() if name.endswith("_ns"))
        self.assertAlmostEqual(self.read("-e", "lock").total("LockContention") / waited, 1,
                               delta=0.1)

    def test_with_nowhere_to_write_the_jvm_runs_on_and_the_log_says_why(self):
        done = self.succeed(java("loop=1s", "CpuSplit", "1.5"), writable=False)
        self.assertRegex(done.stdout, r"(?m)^ok ")
        self.assertRegex(done.stderr, "libprof: .*Read-only file system")
        self.assertEqual(list((ROOT / "out").iterdir()), [])


if __name__ == "__main__":
    unittest.main(argv=[sys.argv[0], *UNITTEST_ARGUMENTS], verbosity=2)
