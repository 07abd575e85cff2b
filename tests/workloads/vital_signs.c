// Works only when told to, a line at a time, and then prints "finished LINE". Ends with its input.
// early, before, spike, after: burns CPU in that function; spike for 2 s, the others for 50 ms.
// grow: touches 64 MiB more. shrink: gives them back.
#include <sys/mman.h>

#include "tests/workloads/workload.h"

enum { kBlockBytes = 64 << 20 };

OWN_FRAME static void early(double until) { BurnUntil(until); }
OWN_FRAME static void before(double until) { BurnUntil(until); }
OWN_FRAME static void after(double until) { BurnUntil(until); }

OWN_FRAME static void spike(void) {
  for (const double end = WallSeconds() + 2; WallSeconds() < end;) Burn(100000);
}

int main(void) {
  setvbuf(stdout, NULL, _IOLBF, 0);
  puts("ready");
  char* block = NULL;
  for (char line[32]; fgets(line, sizeof line, stdin) != NULL;) {
    const double until = ThreadCpuSeconds() + 0.05;
    if (Equal(line, "early\n")) early(until);
    if (Equal(line, "before\n")) before(until);
    if (Equal(line, "after\n")) after(until);
    if (Equal(line, "spike\n")) spike();
    if (Equal(line, "grow\n")) {
      block =
          mmap(NULL, kBlockBytes, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    }
    if (Equal(line, "shrink\n")) munmap(block, kBlockBytes);
    printf("finished %s", line);
  }
  return Report(block != MAP_FAILED, "cpu_ms=%.1f", Seconds(CLOCK_PROCESS_CPUTIME_ID) * 1e3);
}
