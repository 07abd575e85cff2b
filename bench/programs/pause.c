// Usage: pause DEPTH SECONDS [FLOOR_INTERVAL_NS]
// Reads the clock in a tight loop, DEPTH frames deep, and reports the median interruption. Given an
// interval, it samples itself with an empty handler: the least that any signal can cost.

#include <errno.h>
#include <linux/perf_event.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tests/workloads/workload.h"

enum { kMaxGaps = 400000 };
static const double kShortestGapSeconds = 1e-6;
static double gaps[kMaxGaps];
static int gap_count;
static volatile sig_atomic_t signal_count;

static void CountSignal(int signo) {
  (void)signo;
  ++signal_count;
}

// Signals as libprof does. O_ASYNC costs the kernel more, so it would not be a floor.
static bool StartEmptySampler(double interval_nanos) {
  signal(SIGTRAP, CountSignal);
  struct perf_event_attr attr = {.type = PERF_TYPE_SOFTWARE,
                                 .size = sizeof attr,
                                 .config = PERF_COUNT_SW_CPU_CLOCK,
                                 .sample_period = (__u64)interval_nanos,
                                 .remove_on_exec = 1,
                                 .sigtrap = 1};
  return syscall(SYS_perf_event_open, &attr, 0, -1, -1, 0) >= 0;
}

OWN_FRAME static void Spin(double seconds) {
  double last = WallSeconds();
  for (double end = last + seconds; last < end;) {
    double now = WallSeconds();
    if (now - last > kShortestGapSeconds && gap_count < kMaxGaps) gaps[gap_count++] = now - last;
    last = now;
  }
}

OWN_FRAME static void Descend(int depth, double seconds) {
  if (depth > 1) {
    Descend(depth - 1, seconds);
  } else {
    Spin(seconds);
  }
}

static int Ascending(const void* left, const void* right) {
  double difference = *(const double*)left - *(const double*)right;
  return (difference > 0) - (difference < 0);
}

int main(int argc, char** argv) {
  int depth = (int)NumberArgument(argc, argv, 1);
  double seconds = NumberArgument(argc, argv, 2);
  if (argc > 3 && !StartEmptySampler(NumberArgument(argc, argv, 3))) {
    return Report(false, "cannot sample with perf events: %s", strerror(errno));
  }
  double process_cpu = Seconds(CLOCK_PROCESS_CPUTIME_ID);
  double thread_cpu = ThreadCpuSeconds();
  Descend(depth, seconds);
  thread_cpu = ThreadCpuSeconds() - thread_cpu;
  process_cpu = Seconds(CLOCK_PROCESS_CPUTIME_ID) - process_cpu;
  int signals = signal_count;

  qsort(gaps, gap_count, sizeof *gaps, Ascending);
  return Report(true, "median_gap_us=%.3f gaps=%d signals=%d cpu_us=%.0f other_cpu_us=%.0f",
                gaps[gap_count / 2] * 1e6, gap_count, signals, thread_cpu * 1e6,
                (process_cpu > thread_cpu ? process_cpu - thread_cpu : 0) * 1e6);
}
