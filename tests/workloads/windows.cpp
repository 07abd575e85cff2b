// Works between batch::Open and batch::Close, and outside them, and measures the part inside.
// Usage: windows MODE ROUNDS INSIDE_MS OUTSIDE_MS
//   burn   uses that much CPU time in Inside and in Outside, beside a thread that sleeps
//   late   the same, with all signals blocked from before Outside until the window is open
//   deaf   the same, with all signals blocked throughout
//   alloc  allocates 10 blocks of 1000 bytes in each, and frees 4 of Inside's in Outside
//   wait   sleeps in each, while another thread waits for a lock from start to end
#include <pthread.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>

#include "tests/workloads/workload.h"

extern "C" void InWindow(void (*work)());

namespace {

const char* mode;
double inside_seconds, outside_seconds;
double inside_cpu, inside_wall;
std::array<void* volatile, 10> inner_blocks, outer_blocks;
pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
std::atomic<bool> has_other_begun;

void MaskSignals(int how) {
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(how, &all, nullptr);
}

[[gnu::always_inline]] inline void Work(double seconds, std::array<void* volatile, 10>& blocks) {
  if (Equal(mode, "alloc")) {
    for (void* volatile& block : blocks) block = malloc(1000);
  } else if (Equal(mode, "wait")) {
    usleep(static_cast<useconds_t>(seconds * 1e6));
  } else {
    BurnUntil(ThreadCpuSeconds() + seconds);
  }
}

}  // namespace

extern "C" OWN_FRAME void Inside() {
  inside_cpu -= ThreadCpuSeconds();
  inside_wall -= WallSeconds();
  if (Equal(mode, "late")) MaskSignals(SIG_UNBLOCK);
  Work(inside_seconds, inner_blocks);
  inside_wall += WallSeconds();
  inside_cpu += ThreadCpuSeconds();
}

extern "C" OWN_FRAME void Outside() {
  if (Equal(mode, "late") || Equal(mode, "deaf")) MaskSignals(SIG_BLOCK);
  for (size_t i = 0; i < 4; ++i) free(inner_blocks[i]);
  Work(outside_seconds, outer_blocks);
}

extern "C" OWN_FRAME void* Waiter(void* unused) {
  has_other_begun = true;
  pthread_mutex_lock(&lock);
  pthread_mutex_unlock(&lock);
  return unused;
}

int main(int argc, char** argv) {
  mode = Argument(argc, argv, 1);
  const int rounds = static_cast<int>(NumberArgument(argc, argv, 2));
  inside_seconds = NumberArgument(argc, argv, 3) / 1e3;
  outside_seconds = NumberArgument(argc, argv, 4) / 1e3;
  pthread_mutex_lock(&lock);
  pthread_t waiter;
  if (pthread_create(&waiter, nullptr, Waiter, nullptr) != 0) return Report(false, "threads=0");
  while (!has_other_begun) usleep(1000);
  for (int round = 0; round < rounds; ++round) {
    Outside();
    InWindow(Inside);
  }
  Outside();
  pthread_mutex_unlock(&lock);
  pthread_join(waiter, nullptr);
  return Report(true, "inside_cpu_ms=%.1f inside_wall_ms=%.1f all_cpu_ms=%.1f", inside_cpu * 1e3,
                inside_wall * 1e3, ThreadCpuSeconds() * 1e3);
}
