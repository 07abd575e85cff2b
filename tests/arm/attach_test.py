"""Attaching to running aarch64 processes, on an emulated machine.

Run scripts/cross.sh first. Set PROF_ARM_CPU=cortex-a72 for a processor without SVE or pointer
authentication. The hosts check themselves: see attach_host.c.
"""

import os
import re
import subprocess
import unittest

from guest import ARM_ROOT, BUILD, CHECKOUT, MODERN_CPU, Guest

CANNOT_ATTACH = 4
KILLED = 128 + 9
UNHARMED = "ok errors=0 interruptions=0"
RESTART_SYSCALL = 128
WAITS = ["read", "epoll", "socket", "sigtimedwait", "ppoll", "nanosleep", "futex", "timed-futex"]

# Each test is a shell script that begins with this. A wait ends when the script times out.
PRELUDE = """
cd $(mktemp -d)
await() { until "$@"; do usleep 20000; done; }
says() { grep -q "$1" host.out; }
is_blocked() { ! grep -qE '^(running|-1)' /proc/$host/task/*/syscall; }
start() {
  : >host.out
  env $2 /tmp/attach_host $1 >>host.out &
  host=$!
  await says ready
  case $1 in registers | sve | churn) ;; *) await is_blocked ;; esac
}
start_gated() { start $1 "LD_PRELOAD=/tmp/attach_gate GATE=gate"; }
finish() { kill $host; wait $host; echo "host $?: $(tail -n 1 host.out)"; }
load() { /tmp/prof list $host >/dev/null; echo "prof $?"; }
"""

guest = Guest(os.environ.get("PROF_ARM_CPU", MODERN_CPU))


def setUpModule() -> None:
    unittest.enterModuleContext(guest)
    for name in "attach_host", "attach_gate", "attach_killer":
        kind = "-pie" if name == "attach_host" else "-shared"
        subprocess.run(
            ["aarch64-linux-gnu-gcc", "-O2", "-fPIC", kind, "-fno-optimize-sibling-calls",
             "-mbranch-protection=standard", "-D_GNU_SOURCE", "-I", CHECKOUT,
             CHECKOUT / f"tests/arm/{name}.c", "-o", guest.scratch / name], check=True)
    status, output = guest.run(f"cp {guest.scratch}/attach_* {BUILD}/prof {BUILD}/libprof.so /tmp")
    assert status == 0, output


def computations() -> list[str]:
    has_sve = guest.run("grep -qw sve /proc/cpuinfo").status == 0
    return ["registers", "sve"] if has_sve else ["registers"]


class AttachTest(unittest.TestCase):
    def script(self, text: str, timeout: float = 120) -> str:
        return guest.run(PRELUDE + text, timeout).output

    def assert_lines(self, output: str, *lines: str) -> None:
        for line in lines:
            self.assertIn(line, output.splitlines(), output)

    def assert_loaded_unharmed(self, output: str) -> None:
        self.assert_lines(output, "prof 0", f"host 0: {UNHARMED}")

    def assert_share(self, output: str, pattern: str, share: float, samples: int) -> None:
        """That the collapsed stacks in `output` are that many, and mostly match."""
        stacks = [(stack, int(count)) for stack, count in re.findall(r"(.*;.*) (\d+)\n", output)]
        total = sum(count for _, count in stacks)
        self.assertGreaterEqual(total, samples, output)
        matching = sum(count for stack, count in stacks if re.search(pattern, stack))
        self.assertGreater(matching / total, share, output)

    def test_a_busy_loop_keeps_its_registers_and_is_profiled(self) -> None:
        for mode in computations():
            with self.subTest(mode):
                output = self.script(f"""
                    start {mode}
                    /tmp/prof -d 2s -f cpu.collapsed $host; echo "prof $?"
                    cat cpu.collapsed
                    finish""")
                self.assert_loaded_unharmed(output)
                self.assert_share(output, r"^_start;.*;main;CheckState;Hold\w*Registers$", 0.8, 20)

    def test_a_blocked_call_goes_on(self) -> None:
        for mode in WAITS + ["threads", "deny-restart"]:
            with self.subTest(mode):
                output = self.script(f"""
                    start {mode}
                    load
                    has_no_guest() {{ ! grep -q 'r-xp 00000000 00:00 0 *$' /proc/$host/maps; }}
                    await has_no_guest
                    is_in_call() {{ grep -v '^[r-]' /proc/$host/syscall; }}
                    echo "call $(await is_in_call | cut -d ' ' -f 1)"
                    finish""")
                self.assert_loaded_unharmed(output)
                if mode in ("nanosleep", "timed-futex"):  # They go on to their first deadline.
                    self.assert_lines(output, f"call {RESTART_SYSCALL}")

    def test_a_thread_that_was_held_up_comes_back_with_or_without_prof(self) -> None:
        for mode in computations() + ["read", "epoll", "ppoll", "nanosleep"]:
            for is_killed in False, True:
                with self.subTest(mode=mode, is_killed=is_killed):
                    output = self.script(f"""
                        start_gated {mode}
                        /tmp/prof list $host >/dev/null &
                        await says borrowed
                        {"kill -9 $!; wait $!; touch gate" if is_killed else "touch gate; wait $!"}
                        {"load" if is_killed else 'echo "prof $?"'}
                        finish""")
                    self.assert_loaded_unharmed(output)

    def test_a_signal_that_comes_meanwhile_reaches_the_call(self) -> None:
        for mode in "epoll", "nanosleep", "futex", "read":
            with self.subTest(mode):
                output = self.script(f"""
                    start_gated {mode}
                    /tmp/prof list $host >/dev/null &
                    await says borrowed
                    kill $host
                    touch gate
                    wait $host; echo "host $?: $(tail -n 1 host.out)"
                    wait""")
                self.assert_lines(output, f"host 0: {UNHARMED}")

    def test_an_eintr_that_a_handler_caused_is_not_taken_for_ours(self) -> None:
        for mode in "leave-nested", "leave-aside":
            with self.subTest(mode):
                self.assert_loaded_unharmed(self.script(f"""
                    start {mode}
                    kill -USR2 $host
                    await says handling
                    STOP_AT=1 LD_PRELOAD=/tmp/attach_killer /tmp/prof list $host >/dev/null &
                    await grep -q '^State:.T' /proc/$!/status
                    touch go
                    await grep -q '^State:.t' /proc/$host/status
                    kill -CONT $!
                    await says woken
                    wait $!; echo "prof $?"
                    await is_blocked
                    finish"""))

    def test_a_process_that_is_stopped_meanwhile_stays_stopped(self) -> None:
        self.assert_loaded_unharmed(self.script("""
            start_gated read
            /tmp/prof list $host >/dev/null &
            await says borrowed
            kill -STOP $host
            touch gate
            await grep -q '^State:.T' /proc/$host/status
            kill -CONT $host
            wait $!; echo "prof $?"
            finish"""))

    def test_prof_may_be_killed_before_any_of_its_requests(self) -> None:
        for mode in computations()[-1], "read", "epoll":
            with self.subTest(mode):
                output = self.script(f"""
                    for moment in $(seq 200); do
                      start {mode}
                      KILL_AT=$moment LD_PRELOAD=/tmp/attach_killer /tmp/prof list $host >/dev/null
                      status=$?
                      # Until it is back, a signal is handled before its call and not within it.
                      is_back() {{ grep -q '^SigBlk:.0*200$' /proc/$host/status; }}
                      await is_back
                      [ {mode} != epoll ] || await grep -q '^22 ' /proc/$host/syscall
                      echo -n "prof $status, "; finish
                      [ $status = {KILLED} ] || break
                    done""", timeout=600)
                *kills, last = re.findall(r"^prof (\d+), (?:.*\n)??host (.*)", output, re.MULTILINE)
                self.assertEqual(last, ("0", f"0: {UNHARMED}"), output)
                self.assertGreater(len(kills), 20, output)
                # Between a stop and its repair, an epoll_wait is left with EINTR.
                before_repair = range(1, 6) if mode == "epoll" else ()
                for moment, (_, end) in enumerate(kills):
                    if moment in before_repair and end == "1: FAIL errors=0 interruptions=1":
                        continue
                    self.assertEqual(end, f"0: {UNHARMED}", f"at {moment}:\n{output}")

    def test_after_a_refusal_nothing_is_loaded_and_the_host_is_unharmed(self) -> None:
        for mode, cause in [("churn", "no safe moment"), ("handler", "in a signal handler"),
                            ("kill-restart", "seccomp filter may kill")]:
            with self.subTest(mode):
                output = self.script(f"""
                    start {mode}
                    load
                    echo "mapped $(grep -c libprof /proc/$host/maps)"
                    finish""")
                self.assert_lines(output, f"prof {CANNOT_ATTACH}", "mapped 0")
                self.assertIn(cause, output)
                if mode == "churn":
                    # It keeps entering waits, so of all its stops a few may each give the EINTR
                    # that docs/native-attach.md describes.
                    self.assertRegex(output, r"(?m)^host [01]: \w+ errors=0 interruptions=\d$")
                else:
                    self.assert_lines(output, f"host 0: {UNHARMED}")

    def test_redis_goes_on_serving_and_has_whole_stacks(self) -> None:
        output = self.script(f"""
            ln -s {ARM_ROOT}/usr/bin/redis-check-rdb redis-server
            ./redis-server --bind 127.0.0.1 --save '' --ignore-warnings ARM64-COW-BUG >host.out &
            host=$!
            await says 'Ready to accept'
            redis-benchmark -q -c 4 -n 8000 -P 8 -t incr >/dev/null &
            has_load() {{ [ -n "$(redis-cli get counter:__rand_int__)" ]; }}
            await has_load
            /tmp/prof start $host; echo "prof $?"
            wait $!
            redis-benchmark -q -c 4 -n 8000 -P 8 -t incr >/dev/null
            /tmp/prof stop -f cpu.collapsed $host
            cat cpu.collapsed
            echo "counted $(redis-cli get counter:__rand_int__)"
            redis-cli shutdown nosave; wait $host; echo "host $?" """, timeout=240)
        self.assert_lines(output, "prof 0", "counted 16000", "host 0")
        self.assert_share(output, r"^(_start|thread_start|clone3?);", 0.95, 20)
        self.assert_share(output, r";main;aeMain", 0.8, 20)

    def test_a_jvm_is_reached_by_its_socket(self) -> None:
        subprocess.run(["javac", "--release", "17", "-d", guest.scratch,
                        "-sourcepath", CHECKOUT / "tests/workloads",
                        CHECKOUT / "tests/workloads/CpuSplit.java"], check=True)
        output = self.script(f"""
            java -Xshare:auto -XX:+UseSerialGC -XX:TieredStopAtLevel=1 -XX:+PrintCompilation \\
              -cp {guest.scratch} CpuSplit 3600 >host.out &
            host=$!
            await says 'Workload::burn '
            /tmp/prof -d 3s -f cpu.collapsed $host; echo "prof $?"
            cat cpu.collapsed
            ls /tmp/.java_pid$host >/dev/null; echo "socket $?"
            kill $host; wait $host; echo "host $?" """, timeout=300)
        self.assert_lines(output, "prof 0", "socket 0", f"host {128 + 15}")
        self.assert_share(output, r"CpuSplit\.main;CpuSplit\.", 0.5, 20)


if __name__ == "__main__":
    unittest.main()
