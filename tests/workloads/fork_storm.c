// Creates children beside a thread that is busy in malloc, and checks that each ends with status 0.
// Usage: fork_storm COUNT exit|_exit|worker|vfork|spawn
// exit, _exit: fork, then leave that way. worker: fork, burn CPU in a new thread, exit.
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdatomic.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/workloads/workload.h"

static const double kHungAfterSeconds = 20;
static atomic_bool stop;
static double busy_seconds;

static void* Allocate(void* unused) {
  while (!stop) {
    void* volatile block = malloc(4096);
    Burn(2000);
    free(block);
  }
  busy_seconds = ThreadCpuSeconds();
  return unused;
}

OWN_FRAME static void* ChildWork(void* unused) {
  BurnUntil(0.005);
  return unused;
}

OWN_FRAME static pid_t Launch(const char* mode) {
  char* command[] = {"/bin/true", NULL};
  pid_t pid = -1;
  if (Equal(mode, "spawn")) {
    return posix_spawn(&pid, command[0], NULL, NULL, command, environ) == 0 ? pid : -1;
  }
  if (Equal(mode, "vfork")) {
    pid = vfork();  // NOLINT(bugprone-unsafe-functions): hosts use it, so tests must.
    if (pid != 0) return pid;
    execv(command[0], command);
    _exit(127);
  }
  pid = fork();
  if (pid != 0) return pid;
  if (Equal(mode, "_exit")) _exit(0);
  if (Equal(mode, "worker")) {
    pthread_t thread;
    if (pthread_create(&thread, NULL, ChildWork, NULL) != 0) _exit(1);
    pthread_join(thread, NULL);
  }
  exit(0);
}

// Returns the child's wait status. One that hangs is killed.
static int Reap(pid_t pid) {
  const double limit = WallSeconds() + kHungAfterSeconds;
  int status = -1;
  while (waitpid(pid, &status, WNOHANG) == 0) {
    if (WallSeconds() > limit) kill(pid, SIGKILL);
    usleep(100);
  }
  return status;
}

int main(int argc, char** argv) {
  const int count = (int)NumberArgument(argc, argv, 1);
  const char* mode = Argument(argc, argv, 2);
  pthread_t thread;
  if (pthread_create(&thread, NULL, Allocate, NULL) != 0) abort();
  int children = 0;
  int status = 0;
  for (; children < count && status == 0; children++) {
    Burn(200000);
    const pid_t pid = Launch(mode);
    status = pid < 0 ? -1 : Reap(pid);
  }
  stop = true;
  pthread_join(thread, NULL);
  return Report(status == 0, "children=%d last_status=%#x cpu_ms=%.1f", children, status,
                (busy_seconds + ThreadCpuSeconds()) * 1e3);
}
