// The tests' own workload, which measures its process's CPU time while many threads wait.
#include "tests/workloads/idle_threads.c"  // NOLINT(bugprone-suspicious-include)
