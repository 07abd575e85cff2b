// Prints "ready". For each line of its input, a new thread touches 300 new pages, calls Called 300
// times and reads zeros for 300 ms of CPU time; it then prints "finished LINE". Ends with its
// input.
#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/workloads/workload.h"

enum { kCount = 300 };
static bool good = true;

OWN_FRAME static void Called(void) { Burn(1); }

OWN_FRAME static void Touches(volatile char* pages, long page_size) {
  for (long i = 0; i < kCount; i++) pages[i * page_size] = 1;
}

OWN_FRAME static void InKernel(int zeros) {
  static char buffer[1 << 16];
  const double until = ThreadCpuSeconds() + 0.3;
  for (double not_before = 0; !HasUsed(until, &not_before);)
    good &= read(zeros, buffer, sizeof buffer) > 0;
}

static void* Work(void* zeros) {
  const long page_size = sysconf(_SC_PAGESIZE);
  char* pages =
      mmap(NULL, kCount * page_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  madvise(pages, kCount * page_size, MADV_NOHUGEPAGE);
  Touches(pages, page_size);
  for (int i = 0; i < kCount; i++) Called();
  InKernel(*(int*)zeros);
  return NULL;
}

int main(void) {
  int zeros = open("/dev/zero", O_RDONLY);
  setvbuf(stdout, NULL, _IOLBF, 0);
  puts("ready");
  for (char line[32]; fgets(line, sizeof line, stdin) != NULL;) {
    pthread_t thread;
    if (pthread_create(&thread, NULL, Work, &zeros) != 0 || pthread_join(thread, NULL) != 0)
      good = false;
    printf("finished %s", line);
  }
  return Report(good, "uid=%d", (int)geteuid());
}
