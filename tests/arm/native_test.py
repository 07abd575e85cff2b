"""Native programs under the preloaded aarch64 library, on an emulated machine.

Run scripts/cross.sh first. Emulation stretches the time between signals, so these tests hold
stacks to their truth, and totals only where they do not depend on speed.
"""

import math
import re
import subprocess
import unittest
from pathlib import Path

from guest import BUILD, CHECKOUT, Guest

LIBRARY = BUILD / "libprof.so"
WORKLOADS = CHECKOUT / "tests/workloads"
FRAMES = Path(__file__).with_name("frames.c")
ROOTS = r"^(_start|clone3?|thread_start);"
FOUR_ENGINES = "event=cpu+alloc+lock+wall,interval=2ms,wall=10ms,file=%p.jfr"

guest = Guest()


def setUpModule():
    unittest.enterModuleContext(guest)


def compiled(source, *flags):
    if isinstance(source, str):
        source = WORKLOADS / f"{source}.c"
    program = guest.scratch / (source.stem + "".join(flags).replace("=", ""))
    if not program.exists():
        subprocess.run(["aarch64-linux-gnu-gcc", "-O2", "-fno-optimize-sibling-calls", *flags,
                        "-D_GNU_SOURCE", "-I", CHECKOUT, source, "-o", program], check=True)
    return program


class Stacks(dict):
    def total(self, pattern=""):
        return sum(count for stack, count in self.items() if re.search(pattern, stack))

    def without(self, pattern):
        return {stack: count for stack, count in self.items() if not re.search(pattern, stack)}


class NativeTest(unittest.TestCase):
    def run_host(self, options, command, under=""):
        status, output = guest.run(
            f"cd /tmp && {under} env LD_PRELOAD={LIBRARY} PROF_OPTIONS=start,{options} {command}")
        self.assertEqual(status, 0, output)
        return output

    def profile(self, options, command, under=""):
        file = guest.scratch / "out.collapsed"
        file.unlink(missing_ok=True)
        output = self.run_host(f"{options},file={file}", command, under)
        lines = (line.rsplit(" ", 1) for line in file.read_text().splitlines())
        values = {name: float(value) for name, value in re.findall(r" (\w+)=([\d.]+)\b", output)}
        return Stacks({stack: int(count) for stack, count in lines}), values

    def check_rooted(self, stacks, share=0.99):
        self.assertGreaterEqual(stacks.total(ROOTS), share * stacks.total(), stacks.without(ROOTS))

    def check_shapes(self, options, *flags):
        stacks, values = self.profile(f"{options},interval=2ms", f"{compiled(FRAMES, *flags)} 0.4")
        self.check_rooted(stacks)
        self.assertAlmostEqual(stacks.total(";main;") * 2, values["cpu_ms"],
                               delta=values["cpu_ms"] / 10)
        callers = {"Large": "InLarge", "Growing": "InGrowing", "Brief": "InPrologues|Brief",
                   "BareLeaf": "InBareLeaf", "BareCaller": "InBareCaller", r"In[A-Z]\w+": "main",
                   "Burn": "InLeaf|Large|Growing|BareCaller|OnSignal"}
        for callee, caller in callers.items():
            wrong = {stack: count for stack, count in stacks.items()
                     if re.search(f";(?!({caller});)[^;]+;{callee}(;|$)", stack)}
            self.assertFalse(wrong, callee)
        for path in ("InLeaf;Burn", "InLarge;Large;Burn", "InGrowing;Growing;Burn",
                     "InPrologues;Brief", "InLibc;", "InVdso;.*clock_gettime",
                     "InBareLeaf;BareLeaf", "InBareCaller;BareCaller;Burn",
                     "InHandler;.*OnSignal;Burn"):
            self.assertGreater(stacks.total(f";main;{path}"), 0, (path, stacks))

    def test_walks_every_shape_of_frame_on_each_source_of_samples(self):
        for event in "cpu-clock", "ctimer":
            with self.subTest(event):
                self.check_shapes(f"event={event}")

    def test_walks_without_frame_pointers(self):
        self.check_shapes("event=cpu", "-fomit-frame-pointer")

    def test_walks_through_signed_return_addresses(self):
        self.check_shapes("event=cpu", "-mbranch-protection=standard")

    def test_walks_without_unwind_rules(self):
        self.check_shapes("event=cpu", "-fno-asynchronous-unwind-tables", "-fno-unwind-tables")

    def test_walks_by_frame_pointers_and_splits_time_truly(self):
        stacks, _ = self.profile("event=cpu,cstack=fp,interval=2ms", f"{compiled('cpu_split')} 2")
        self.check_rooted(stacks)
        # Not Fifty, from whose share the workload takes the time that it needed to start.
        both = stacks.total(";main;(Thirty|Twenty)")
        self.assertAlmostEqual(stacks.total(";main;Thirty") / both, 0.6,
                               delta=4 * math.sqrt(0.6 * 0.4 / both))

    def test_walks_openssl(self):
        stacks, _ = self.profile("event=cpu,interval=2ms",
                                 "openssl speed -seconds 1 -bytes 8192 sha256 aes-128-cbc rsa1024")
        self.check_rooted(stacks)

    # The kernel tells only sp and pc of these threads, and syscall() saves no return address.
    def test_finds_the_callers_of_blocked_threads(self):
        stacks, _ = self.profile("wall=20ms", f"{compiled('framed_waits')} 2")
        self.assertEqual(stacks.total("Litter.*;syscall"), 0)
        gap = re.escape("[unknown native frames]")
        for path in ("CallPlain;Plain", "CallRoomy;Roomy", "CallGrowing;Growing",
                     "CallAligned;Aligned", "CallPushing;Pushing", "CallTail;Forwarding;Growing",
                     f"CallRoomyPointer;{gap}"):
            self.assertAlmostEqual(stacks.total(f"{ROOTS}.*;{path};syscall$"), 100, delta=15,
                                   msg=(path, stacks))
        # A frame of varying size, called through a pointer, cannot be told from leftovers.
        self.assertEqual(list(stacks.without(rf"{ROOTS}|^\[unsampled: thread ended")),
                         ["[broken: unknown register];syscall"])

    # Here libc's symbols, which a hook changes, lie in the segment of its code.
    def test_hooks_where_code_may_not_be_written(self):
        self.check_allocations(f"{compiled('confine')} deny-new-code")

    def test_counts_allocated_bytes(self):
        self.check_allocations()

    def check_allocations(self, under=""):
        stacks, values = self.profile("alloc=16k,total,strict",
                                      f"{compiled('malloc_mix')} sizes 16", under)
        self.check_rooted(stacks)
        each = values["each"]
        for site in "Tiny", "Small", "Medium", "Large", "Huge":
            self.assertAlmostEqual(stacks.total(f";{site};"), each,
                                   delta=4 * each / math.sqrt(each / 16384), msg=site)

    def test_times_lock_waits(self):
        stacks, values = self.profile("lock=0,total", f"{compiled('lock_waits')} sleep mutex 50 20")
        self.assertAlmostEqual(stacks.total(";ReadValue;"), values["waited_ns"],
                               delta=values["waited_ns"] / 10)

    def test_counts_perf_events_and_refuses_breakpoints(self):
        program = compiled("known_counts")
        stacks, _ = self.profile("event=page-faults,total", f"{program} 200")
        self.assertAlmostEqual(stacks.total(";main;Touches$"), 200, delta=10)
        stacks, _ = self.profile(f"event=uprobe:{program}:Called,total", f"{program} 200")
        self.assertEqual(stacks.total(";main;CallsOnce;Called$"), 200)
        self.assertEqual(stacks.total(";CallsThrice;Called$"), 600)
        for event in "Called", "mem:watched:w":
            self.assertIn("would hang the program",
                          self.run_host(f"event={event},file=none.jfr", f"{program} 200"))

    def test_leaves_hosts_unharmed(self):
        for host in ("blocking_calls 2", "dlopen_storm 0.3", "exec_chain 10", "fork_storm 10 vfork",
                     "fork_storm 10 worker", "lock_semantics", "own_sigprof 1 default",
                     "short_threads 100", "small_stacks thread", "small_stacks coroutine",
                     "small_stacks altstack 16384"):
            with self.subTest(host):
                name, _, arguments = host.partition(" ")
                output = self.run_host(FOUR_ENGINES, f"{compiled(name)} {arguments}")
                self.assertRegex(output, r"(?m)^ok ")


if __name__ == "__main__":
    unittest.main()
