// What the C workloads share. They run for an amount of CPU time where they can, so that a loaded
// machine does not change their profile. Not for signal handlers.
#pragma once

#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

// Marks a function that tests look for by name: never inlined, cloned or merged with a twin.
#if __has_attribute(noipa)
#define OWN_FRAME __attribute__((noipa, unused))
#else
#define OWN_FRAME __attribute__((noinline, unused))
#endif

static inline double Seconds(clockid_t clock) {
  struct timespec now;
  clock_gettime(clock, &now);
  return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static inline double WallSeconds(void) { return Seconds(CLOCK_MONOTONIC); }
static inline double ThreadCpuSeconds(void) { return Seconds(CLOCK_THREAD_CPUTIME_ID); }

OWN_FRAME static void Burn(long rounds) {
  volatile unsigned long state = 1;
  while (rounds-- > 0) state = state * 6364136223846793005UL + 1;
}

// Whether the calling thread has used this much CPU time in all. `not_before` starts at 0, and
// spares most readings of the CPU clock: each lets a busy machine switch threads between ticks,
// which hides the thread from CPU timers.
static inline bool HasUsed(double cpu_seconds, double* not_before) {
  if (WallSeconds() < *not_before) return false;
  const double left = cpu_seconds - ThreadCpuSeconds();
  *not_before = WallSeconds() + left;
  return left <= 0;
}

// Adds no frame of its own.
__attribute__((always_inline)) static inline void BurnUntil(double cpu_seconds) {
  double not_before = 0;
  while (!HasUsed(cpu_seconds, &not_before)) Burn(50000);
}

static inline const char* Argument(int argc, char** argv, int index) {
  if (index < argc) return argv[index];
  fprintf(stderr, "%s: argument %d is missing; its source gives the usage\n", argv[0], index);
  exit(2);
}

static inline double NumberArgument(int argc, char** argv, int index) {
  return strtod(Argument(argc, argv, index), NULL);  // NOLINT(modernize-use-nullptr): C has none.
}

static inline bool Equal(const char* left, const char* right) { return strcmp(left, right) == 0; }

// Prints the workload's only line of output, and returns its exit status.
__attribute__((format(printf, 2, 3))) static inline int Report(bool good, const char* format, ...) {
  va_list values;
  va_start(values, format);
  printf("%s ", good ? "ok" : "FAIL");
  vprintf(format, values);
  printf("\n");
  va_end(values);
  return good ? 0 : 1;
}
