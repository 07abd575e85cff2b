"""arm64 JVMs with the aarch64 library as their agent, under qemu-user.

Run scripts/cross.sh first. PROF_ARM_JDKS lists JDK homes, colon-separated, and PROF_ARM_JDK_ROOT
names the arm64 root that they run on; provide_arm_jdks in scripts/arm_jdks.sh sets both. The
default is the build's root and its JDK 17.
"""

import json
import math
import os
import re
import subprocess
import tempfile
import unittest
from collections import Counter
from pathlib import Path

from guest import ARM_ROOT, BUILD, CHECKOUT

WORKLOADS = CHECKOUT / "tests/workloads"
BUILD_JDK = ARM_ROOT / "usr/lib/jvm/java-17-openjdk-arm64"
ROOT = os.environ.get("PROF_ARM_JDK_ROOT", ARM_ROOT)
HOMES = [Path(home) for home in os.environ.get("PROF_ARM_JDKS", str(BUILD_JDK)).split(":")]
PROGRAMS = ("AllocationMix", "CallGraph", "Compile", "KnownFrames", "LockContention",
            "VirtualWork", "Workload")
CPU = "event=ctimer,interval=1ms"
# Timers on a CPU clock fire at the kernel's ticks, so one signal may count for this many samples.
TICK = 4
BROKEN = r"^\[broken"

scratch = Path()


def setUpModule():
    global scratch
    scratch = Path(unittest.enterModuleContext(tempfile.TemporaryDirectory()))
    subprocess.run(["javac", "--release", "11", "-nowarn", "-cp", BUILD / "prof.jar", "-d", scratch,
                    *(WORKLOADS / f"{name}.java" for name in PROGRAMS)], check=True)
    subprocess.run(["aarch64-linux-gnu-gcc", "-O2", "-shared", "-fPIC", "-D_GNU_SOURCE",
                    Path(__file__).with_name("java_scatter.c"), "-o", scratch / "scatter.so"],
                   check=True)
    subprocess.run(["aarch64-linux-gnu-g++", "-O2", "-shared", "-fPIC",
                    "-fno-optimize-sibling-calls", f"-I{BUILD_JDK}/include",
                    f"-I{BUILD_JDK}/include/linux", WORKLOADS / "call_back.cpp",
                    "-o", scratch / "libcall_back.so"], check=True)


class Stacks(dict):
    def total(self):
        return sum(self.values())

    def where(self, holds):
        return Stacks({stack: count for stack, count in self.items() if holds(stack)})

    def having(self, pattern):
        return self.where(lambda stack: re.search(pattern, stack))


def read_jfr(file):
    """CPU samples as the JDK's own reader sees them. A frame is METHOD:LINE:TYPE."""
    text = subprocess.run(["jfr", "print", "--json", "--stack-depth", "64", "--events",
                           "jdk.ExecutionSample", file], capture_output=True, check=True).stdout
    return Stacks(Counter(
        ";".join(f"{frame['method']['name']}:{frame['lineNumber']}:{frame['type']}"
                 for frame in reversed(event["values"]["stackTrace"]["frames"]))
        for event in json.loads(text)["recording"]["events"]))


def at_most(share, stacks):
    """That share of the samples, and four standard errors."""
    expected = share * stacks.total() / TICK
    return (expected + 4 * math.sqrt(expected) + 1) * TICK


def is_impossible(stack):
    """The steps must be one tower's, from the first and with none left out, below main."""
    if re.search(BROKEN, stack) or "[unloaded]" in stack:
        return False
    steps = re.findall(r";(CallGraph\$Tower\d+)\.step(\d)", stack)
    if not steps:
        return False
    tower = steps[0][0]
    return (steps != [(tower, str(step + 1)) for step in range(len(steps))]
            or f"CallGraph.main;CallGraph.climb;{tower}.step1" not in stack
            or stack.count("CallGraph.climb") != 1)


class JavaTests:
    """Each JDK gets a class of its own with these tests."""

    home: Path
    version: int

    def run_java(self, options, file, *arguments, scatter=False, says=r"(?m)^ok "):
        """Returns the values that the workload reports. For `scatter`, see java_scatter.c."""
        file.unlink(missing_ok=True)
        emulator = ["-E", f"LD_PRELOAD={scratch}/scatter.so"] if scatter else []
        # The emulator is very slow at the architected algorithm for signing addresses.
        run = subprocess.run(
            ["qemu-aarch64-static", "-cpu", "max,pauth-impdef=on,sve-max-vq=2", *emulator,
             "-L", ROOT, self.home / "bin/java", "-Xmx256m", "-XX:-UsePerfData",
             "-XX:+UnlockExperimentalVMOptions", "-cp", f"{scratch}:{BUILD}/prof.jar",
             *(["--enable-native-access=ALL-UNNAMED"] if self.version >= 21 else []),
             f"-agentpath:{BUILD}/libprof.so=start,{options},file={file}", *arguments],
            cwd=scratch, capture_output=True, text=True, timeout=600)
        self.assertEqual(run.returncode, 0, run.stdout + run.stderr)
        self.assertRegex(run.stdout + run.stderr, says)
        self.assertNotRegex(run.stderr, "AsyncGetCallTrace|on trial")
        return {name: int(value) for name, value in re.findall(r" (\w+)=(\d+)\b", run.stdout)}

    def profile(self, options, *arguments, **how):
        file = scratch / "out.collapsed"
        values = self.run_java(options, file, *arguments, **how)
        lines = (line.rsplit(" ", 1) for line in file.read_text().splitlines())
        return Stacks({stack: int(count) for stack, count in lines}), values

    def needs(self, version):
        if self.version < version:
            self.skipTest(f"needs JDK {version}")

    def check_whole(self, stacks):
        broken = stacks.having(BROKEN)
        print(f"{self.id()}: {broken.total()} of {stacks.total()} samples are broken", flush=True)
        self.assertLessEqual(broken.total(), at_most(0.001, stacks), broken)

    def check_call_graph(self, seconds, *flags, options=CPU):
        stacks, _ = self.profile(options, *flags, "CallGraph", str(seconds),
                                 scratch / "libcall_back.so", scatter=True)
        self.assertFalse(stacks.where(is_impossible))
        self.check_whole(stacks)
        self.assertGreater(stacks.having("CallGraph.climb").total(), 1000 * seconds / 4)
        self.assertTrue(stacks.having(r"CallGraph\.callBack;.*\.step5"))
        return stacks

    def test_names_a_known_chain_and_its_lines_in_each_tier(self):
        told = [f"-XX:CompileCommand={command}" for command in (
            "quiet", "exclude,KnownFrames::main", "exclude,KnownFrames::outer",
            "dontinline,KnownFrames::middle", "inline,KnownFrames::inner",
            "dontinline,KnownFrames::leaf")]
        for flag, outer, inner in (("-Xint", "Interpreted", "Interpreted"),
                                   ("-XX:TieredStopAtLevel=1", "C1 compiled", "Inlined"),
                                   ("-XX:-TieredCompilation", "JIT compiled", "Inlined")):
            with self.subTest(flag):
                file = scratch / "out.jfr"
                lines = self.run_java(CPU, file, flag, "-Xbatch", *told, "KnownFrames", "0.6")
                stacks = read_jfr(file)
                in_leaf = stacks.having(r"outer:.*;leaf:[^;]*$")
                chain = "".join(f"{name}:{lines[name]}:{kind};" for name, kind in (
                    ("main", "Interpreted"), ("outer", "Interpreted"), ("middle", ".*"),
                    ("inner", ".*")))
                self.assertEqual(in_leaf.having(f"^{chain}leaf:"), in_leaf)
                in_loop = in_leaf.having(
                    f":{outer};inner:.*:{inner};leaf:{lines['loop']}:{outer}$")
                self.assertGreater(in_loop.total(), 0.8 * in_leaf.total(), stacks)
                self.assertGreater(in_leaf.total(), 30, stacks)

    def test_makes_up_no_call_in_the_interpreter(self):
        self.check_call_graph(4, "-Xint", "-XX:+UseSerialGC")

    def test_makes_up_no_call_in_c1(self):
        self.check_call_graph(4, "-XX:TieredStopAtLevel=1", "-XX:+UseParallelGC")

    def test_makes_up_no_call_in_c2(self):
        self.check_call_graph(4, "-XX:-TieredCompilation", "-XX:+UseG1GC")

    def test_makes_up_no_call_among_the_barriers_of_concurrent_collectors(self):
        self.needs(17)
        for flag in "-XX:+UseZGC", "-XX:+UseShenandoahGC":
            with self.subTest(flag):
                self.check_call_graph(4, flag)

    def test_walks_through_signed_return_addresses(self):
        self.needs(21)
        self.check_call_graph(4, "-XX:UseBranchProtection=pac-ret")

    def test_shows_the_native_frames_between_and_below_javas(self):
        stacks = self.check_call_graph(4, options=f"{CPU},cstack=vmx")
        climbing = stacks.having("CallGraph.climb").where(lambda stack: "[broken" not in stack)
        self.assertEqual(climbing.having(r"^(clone3?|thread_start|libc\.so\.6\+0x\w+);"), climbing)
        called_back = climbing.having(r"CallGraph\.callBack;.*\.step5")
        self.assertEqual(called_back.having("callBack;Java_CallGraph_callBack;"), called_back)

    def test_javacs_stacks_are_whole(self):
        source = scratch / "Small.java"
        source.write_text("class Small { Runnable task = () -> System.out.println(this); }")
        stacks, _ = self.profile(CPU, "-XX:+UseG1GC", "com.sun.tools.javac.Main", "-verbose",
                                 source, scatter=True, says=r"\[wrote .*Small.class")
        self.check_whole(stacks)
        in_javac = stacks.having("com/sun/tools/javac/").where(lambda stack: "[broken" not in stack)
        self.assertGreater(in_javac.total(), 1000)
        self.assertEqual(in_javac.having(
            r"^(com/sun/tools/javac/Main\.(main|<clinit>)|\[truncated)"), in_javac)

    def test_allocated_bytes_are_the_jvms_own_count(self):
        interval = 128 << 10
        stacks, truth = self.profile(f"alloc={interval},total", "-XX:+UseG1GC", "-XX:TLABSize=32k",
                                     "-XX:-ResizeTLAB", "AllocationMix", "60")
        for site, kind in (("small", "AllocationMix$Node"), ("medium", "long[]"),
                           ("large", "java.lang.String[]"), ("huge", "byte[]")):
            seen = stacks.having(f"^AllocationMix.main;AllocationMix.{site};{re.escape(kind)}")
            self.assertAlmostEqual(seen.total(), truth[site], msg=site,
                                   delta=4 * math.sqrt(truth[site] * interval))

    def test_waits_for_locks_are_what_the_program_measured(self):
        # The program also counts the time in the locks' own code, which emulation makes long.
        stacks, truth = self.profile("event=lock,total", "-Dhold.millis=1500", "LockContention",
                                     "kinds")
        for kind, lock in (("monitor", "Cache"), ("reentrant", "ReentrantLock.NonfairSync"),
                           ("readwrite", "WriteLock.NonfairSync"), ("stamped", "StampedLock"),
                           ("semaphore", "Semaphore.NonfairSync")):
            waited = truth[f"{kind}_ns"]
            self.assertAlmostEqual(stacks.having(f"LockContention.read;.*{lock}$").total(), waited,
                                   delta=waited / 20, msg=kind)

    def test_a_virtual_threads_stack_goes_on_into_its_frozen_frames(self):
        self.needs(21)
        for flag in "-Xint", "-XX:UseBranchProtection=pac-ret":
            with self.subTest(flag):
                stacks, _ = self.profile(CPU, flag, "VirtualWork", "deep", "3")
                self.check_whole(stacks)
                burning = stacks.having("Workload.burn")
                whole = burning.having("java/lang/VirtualThread.run;").where(
                    lambda stack: stack.count("VirtualWork.descend") in (10, 40))
                marked = burning.having(r"\[frozen frames|\[broken")
                self.assertGreater(burning.total(), 50)
                self.assertEqual(whole.total() + marked.total(), burning.total(), burning)
                self.assertLessEqual(marked.total(), at_most(0.02, burning), marked)

    def test_tells_virtual_threads_apart_under_generational_zgc(self):
        self.needs(21)
        stacks, _ = self.profile(f"{CPU},threads", "-XX:+UseZGC", "-XX:+ZGenerational",
                                 "VirtualWork", "deep", "3")
        threads = {stack.split(";")[0] for stack in stacks.having("Workload.burn")}
        self.assertTrue(threads)
        for thread in threads:
            self.assertRegex(thread, r"^\[virtual-\d{1,2}\b")


def load_tests(loader, tests, pattern):
    for home in HOMES:
        release = re.search(r'JAVA_VERSION="(?:1\.)?(\d+)', (home / "release").read_text())
        version = int(release[1])
        tests.addTests(loader.loadTestsFromTestCase(type(
            f"Jdk{version}", (JavaTests, unittest.TestCase), {"home": home, "version": version})))
    return tests


if __name__ == "__main__":
    unittest.main()
