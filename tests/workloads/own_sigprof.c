// A host with its own use for SIGPROF. Usage: own_sigprof CPU_SECONDS timer|virtual|default
// timer: runs a 10 ms ITIMER_PROF, and expects its own ticks and no others.
// virtual: the same with ITIMER_VIRTUAL, whose signal is the one that the profiler sends.
// default: resets SIGPROF to its deadly default, as daemons do.
#include <signal.h>
#include <sys/time.h>

#include "tests/workloads/workload.h"

static volatile sig_atomic_t ticks;

static void OnTick(int signal_number) {
  (void)signal_number;
  ticks++;
}

int main(int argc, char** argv) {
  const bool is_virtual = Equal(Argument(argc, argv, 2), "virtual");
  const bool use_timer = is_virtual || Equal(argv[2], "timer");
  const struct sigaction action = {.sa_handler = use_timer ? OnTick : SIG_DFL,
                                   .sa_flags = SA_RESTART};
  sigaction(is_virtual ? SIGVTALRM : SIGPROF, &action, NULL);
  const struct itimerval timer = {{0, 10000}, {0, 10000}};
  if (use_timer) setitimer(is_virtual ? ITIMER_VIRTUAL : ITIMER_PROF, &timer, NULL);

  // These timers follow the process's tick-based clocks, whose ids these are.
  const clockid_t profiling_clock = is_virtual ? -7 : -8;
  const double start = Seconds(profiling_clock);
  BurnUntil(NumberArgument(argc, argv, 1));
  const double expected = use_timer ? (Seconds(profiling_clock) - start) * 100 : 0;
  return Report(ticks >= expected * 0.9 && ticks <= expected * 1.1,
                "ticks=%d expected=%.0f cpu_ms=%.1f", ticks, expected, ThreadCpuSeconds() * 1e3);
}
