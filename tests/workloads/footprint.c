// Prints what a profiler could leave on a process: threads, descriptors, timers, signal handlers.
// Usage: footprint
#include <dirent.h>
#include <signal.h>

#include "tests/workloads/workload.h"

static int CountEntries(const char* path) {
  DIR* folder = opendir(path);
  if (folder == NULL) abort();
  int count = 0;
  for (const struct dirent* entry; (entry = readdir(folder)) != NULL;) {
    count += entry->d_name[0] != '.';
  }
  closedir(folder);
  return count;
}

static int CountTimers(void) {
  FILE* list = fopen("/proc/self/timers", "r");
  if (list == NULL) return -1;  // Not every kernel has it.
  int count = 0;
  for (char line[256]; fgets(line, sizeof line, list) != NULL;) count += line[0] == 'I';
  fclose(list);
  return count;
}

static int CountHandlers(void) {
  int count = 0;
  for (int number = 1; number < NSIG; number++) {
    struct sigaction action;
    count += sigaction(number, NULL, &action) == 0 && action.sa_handler != SIG_DFL;
  }
  return count;
}

int main(void) {
  BurnUntil(0.05);
  return Report(true, "threads=%d descriptors=%d timers=%d handlers=%d",
                CountEntries("/proc/self/task"), CountEntries("/proc/self/fd"), CountTimers(),
                CountHandlers());
}
