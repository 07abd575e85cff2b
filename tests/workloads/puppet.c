// Does what each line of its input says, and then prints "did LINE". Ends with its input.
//   first, second                    use 200 ms of CPU time in First or Second
//   churn                            allocates and frees 4 GB
//   fsize BYTES, user UID            limit the size of its files, become another user
//   kill, term, abort, _exit, exec   end suddenly; exec runs this program again

#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "tests/workloads/workload.h"

OWN_FRAME static void First(void) { BurnUntil(ThreadCpuSeconds() + 0.2); }
OWN_FRAME static void Second(void) { BurnUntil(ThreadCpuSeconds() + 0.2); }

OWN_FRAME static void Churn(void) {
  for (int i = 0; i < 65536; ++i) {
    void* volatile block = malloc(65536);
    free(block);
  }
}

static bool SetSoftLimit(int resource, rlim_t value) {
  struct rlimit limit;
  if (getrlimit(resource, &limit) != 0) return false;
  limit.rlim_cur = value < limit.rlim_max ? value : limit.rlim_max;
  return setrlimit(resource, &limit) == 0;
}

static bool Obey(const char* line, char** argv) {
  const char* const space = strchr(line, ' ');
  const unsigned long number = space == NULL ? 0 : strtoul(space, NULL, 10);
  if (strncmp(line, "fsize ", 6) == 0) return SetSoftLimit(RLIMIT_FSIZE, number);
  if (strncmp(line, "user ", 5) == 0) return setgid(number) == 0 && setuid(number) == 0;
  if (Equal(line, "first")) First();
  if (Equal(line, "second")) Second();
  if (Equal(line, "churn")) Churn();
  if (Equal(line, "kill")) kill(getpid(), SIGKILL);
  if (Equal(line, "term")) kill(getpid(), SIGTERM);
  if (Equal(line, "abort") && prctl(PR_SET_DUMPABLE, 0) == 0) abort();
  if (Equal(line, "_exit")) _exit(0);
  return !Equal(line, "exec") || execv(argv[0], argv) == 0;
}

int main(int argc, char** argv) {
  (void)argc;
  // The program that exec starts must find the rest of the input.
  setvbuf(stdin, NULL, _IONBF, 0);
  char line[64];
  while (fgets(line, sizeof line, stdin) != NULL) {
    line[strcspn(line, "\n")] = '\0';
    if (!Obey(line, argv)) return Report(false, "line=%s", line);
    printf("did %s\n", line);
    fflush(stdout);
  }
  return Report(true, "cpu_ms=%.0f", ThreadCpuSeconds() * 1e3);
}
