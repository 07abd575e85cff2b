"""Turns a seed and a round's number into all that the round will do."""

import random
from dataclasses import dataclass

# Steps of chaos_host and of ChaosHost, and their ways to end.
SHARED_STEPS = ["compute", "malloc", "threads", "locks", "throw", "spawn", "background"]
NATIVE_STEPS = SHARED_STEPS + ["dlopen", "fork", "worker", "unshare", "vfork", "exec", "chdir",
                               "close", "reset", "block", "sigwait"]
JAVA_STEPS = SHARED_STEPS + ["faults", "classes"]
JAVA_ENDS = ["return", "_exit", "thread_exit"]
NATIVE_ENDS = JAVA_ENDS + ["pthread_exit", "abort", "term"]

# These check themselves.
NATIVE_WORKLOADS = [
    "blocking_calls 1.5", "busy_ppoll 0.7", "close_fds 0.7", "deep_stack 0.7 3000",
    "dlopen_storm 0.3", "exec_chain 60", "fork_storm 40 exit", "fork_storm 40 _exit",
    "fork_storm 20 worker", "fork_storm 40 vfork", "fork_storm 40 spawn", "idle_threads 1.5 300",
    "own_faults", "own_sigprof 0.7 timer", "own_sigprof 0.7 default", "short_threads 300",
    "signal_habits exec", "signal_habits cancel", "signal_habits masked",
    "small_stacks altstack 2048", "small_stacks coroutine", "masked_faults",
]
JAVA_WORKLOADS = ["AllocationStorm 0.7", "ClassChurn 600", "CpuSplit 0.7", "Waits 1.5"]

COLLECTORS = ["-XX:+UseG1GC", "-XX:+UseSerialGC", "-XX:+UseParallelGC"]
SUFFIXES = ["jfr", "jfr", "jfr", "collapsed", "pb.gz", "html"]
ACTIONS = ["status", "metrics", "dump", "dump", "collect", "stop", "start", "start", "resume",
           "delete", "interrupt"]
LOADS = ["start", "start", "start,listen", "start,listen", "listen", "attach"]

# What --without takes.
NAMES = sorted({*NATIVE_STEPS, *JAVA_STEPS, *NATIVE_ENDS, *ACTIONS, "attach", "kill", "java",
                "native", *(line.split()[0] for line in NATIVE_WORKLOADS + JAVA_WORKLOADS)})


@dataclass(frozen=True)
class Recording:
    """What a start asks for, beside all four engines."""
    rates: dict[str, str]
    loop: str
    file: str
    extras: list[str]


@dataclass(frozen=True)
class Action:
    delay: float  # In seconds, after the last one.
    name: str
    recording: Recording


@dataclass(frozen=True)
class Plan:
    is_java: bool
    jvm_flag: str
    program: str
    arguments: list[str]
    # Those of a run without the profiler that must print the same. None if it checks itself.
    reference: list[str] | None
    load: str  # The action in the host's own options, or "attach" for none.
    preloads_jvm: bool
    recording: Recording
    actions: list[Action]


def choose_recording(dice: random.Random) -> Recording:
    rates = {"cpu": dice.choice(["1ms", "10ms"]), "wall": dice.choice(["5ms", "50ms"]),
             "alloc": dice.choice(["16k", "512k"]), "lock": dice.choice(["10us", "1ms"])}
    extras = [extra for extra in ["live", "memlimit=16m", "cstack=vmx"] if dice.random() < 0.25]
    name = dice.choice(["%p-%n", "%e-%t-%n"])
    return Recording(rates, dice.choice(["30ms", "100ms", "400ms", "1h"]),
                     f"{name}.{dice.choice(SUFFIXES)}", extras)


def make_plan(seed: int, number: int, without: set[str]) -> Plan:
    dice = random.Random(f"{seed}/{number}")

    def choose(names: list[str], fallback: str) -> str:
        """Draws alike whatever is left out, so that the rest of the round stays as it was."""
        name = dice.choice(names)
        return fallback if name.split()[0] in without else name

    is_java = (dice.random() < 0.35 or "native" in without) and "java" not in without
    workload = choose(JAVA_WORKLOADS if is_java else NATIVE_WORKLOADS, "")
    steps = [choose(JAVA_STEPS if is_java else NATIVE_STEPS, "compute") for _ in range(30)]
    steps.append(choose(JAVA_ENDS if is_java else NATIVE_ENDS, "return"))
    host_seed = str(dice.getrandbits(62))
    reference = None
    if dice.random() < 0.35 and workload:
        program, *arguments = workload.split()
    else:
        program = "ChaosHost" if is_java else "chaos_host"
        arguments = [host_seed, dice.choice(["10", "40", "60"]), *steps]
        reference = [host_seed, "0", *steps]

    load = choose(LOADS, "listen")
    names = [choose(ACTIONS, "status") for _ in range(dice.randrange(12))]
    if not load.startswith("start"):
        names.insert(0, "start")
    if dice.random() < 0.2 and "kill" not in without:
        names.append("kill")
    actions = [Action(dice.random() * 0.25, name, choose_recording(dice)) for name in names[:-1]]
    actions += [Action(dice.random() * 0.6, name, choose_recording(dice)) for name in names[-1:]]
    return Plan(is_java, dice.choice(COLLECTORS), program, arguments, reference, load,
                dice.random() < 0.3, choose_recording(dice), actions)
