// Makes a call that works only with one thread, or that moves the whole process, between two
// stretches of work. Usage: moves SECONDS unshare|setns|chdir|chroot|exec|pthread_exit|none
// It first waits for SECONDS; with 0 it only makes the call.
// Exits with 77 if the call is not allowed here.
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/workloads/workload.h"

static double burn_seconds = 0.1;

OWN_FRAME static void Before(void) { BurnUntil(ThreadCpuSeconds() + burn_seconds); }
OWN_FRAME static void After(void) { BurnUntil(ThreadCpuSeconds() + burn_seconds); }

static void Pause(double seconds) { usleep((useconds_t)(seconds * 1e6)); }

static bool WriteText(const char* path, const char* text) {
  const int file = open(path, O_WRONLY);
  return file >= 0 && write(file, text, strlen(text)) > 0 && close(file) == 0;
}

static int EnterUserNamespace(void) {
  char users[32];
  char groups[32];
  snprintf(users, sizeof users, "0 %u 1", geteuid());
  snprintf(groups, sizeof groups, "0 %u 1", getegid());
  if (unshare(CLONE_NEWUSER) != 0) return -1;
  return WriteText("/proc/self/uid_map", users) && WriteText("/proc/self/setgroups", "deny") &&
                 WriteText("/proc/self/gid_map", groups) && setuid(0) == 0
             ? 0
             : -1;
}

static int Move(const char* how) {
  if (Equal(how, "unshare")) return EnterUserNamespace();
  if (Equal(how, "setns")) return setns(open("/proc/self/ns/mnt", O_RDONLY), CLONE_NEWNS);
  if (Equal(how, "chdir")) return chdir("/");
  if (Equal(how, "chroot")) return mkdir("jail", 0755) == 0 ? chroot("jail") : -1;
  return 0;
}

// Its line stays in stdout's buffer, which only an orderly exit writes out.
static void* Finish(void* pause) {
  Pause(*(double*)pause);
  After();
  Report(true, "each_ms=%.0f", burn_seconds * 1e3);
  return NULL;
}

int main(int argc, char** argv) {
  static double pause;
  pause = NumberArgument(argc, argv, 1);
  const char* how = Argument(argc, argv, 2);
  if (pause == 0 && !Equal(how, "none")) burn_seconds = 0;
  Pause(pause);
  if (!Equal(how, "none")) Before();
  if (Equal(how, "exec")) {
    execl("/no/such/program", "none", NULL);
    execl("/proc/self/exe", argv[0], "0", "none", NULL);
    return Report(false, "errno=%d", errno);
  }
  if (Move(how) != 0)
    return errno == EPERM || errno == ENOSPC ? 77 : Report(false, "errno=%d", errno);
  if (pause > 0) pause = 0.3;
  if (Equal(how, "pthread_exit")) {
    pthread_t thread;
    if (pthread_create(&thread, NULL, Finish, &pause) != 0) abort();
    pthread_exit(NULL);
  }
  Finish(&pause);
  return 0;
}
