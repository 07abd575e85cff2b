// Takes the steps that it is given, in one process, and prints what each came to and a checksum.
// The output depends on nothing but the seed and the steps. The last step is a way to end.
// Usage: chaos_host SEED PAUSE_MS STEP...
#include <dlfcn.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cinttypes>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

namespace {

constexpr char kSelf[] = "/proc/self/exe";

uint64_t checksum = 0;  // Which also seeds the next step.
int pause_ms = 0;
char** steps_left = nullptr;

uint64_t Mix(uint64_t value) {
  value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9 + 1;
  return value ^ value >> 27;
}

uint64_t Compute(uint64_t seed) {
  for (uint64_t rounds = 200'000 + seed % 2'000'000; rounds > 0; --rounds) seed = Mix(seed);
  return seed;
}

uint64_t Allocate(uint64_t seed) {
  std::array<std::vector<uint8_t>, 32> blocks;
  for (int i = 0; i < 400; ++i) {
    std::vector<uint8_t>& block = blocks[seed % blocks.size()];
    seed = Mix(seed + (block.empty() ? 0 : block.back()));
    block = std::vector<uint8_t>(1 + seed % (size_t{16} << seed % 15), seed >> 8);
  }
  return seed;
}

uint64_t OnThreads(size_t count, uint64_t (*work)(uint64_t), uint64_t seed) {
  std::vector<uint64_t> results(count);
  std::vector<std::thread> threads;
  threads.reserve(count);
  for (size_t i = 0; i < count; ++i) threads.emplace_back([&, i] { results[i] = work(seed + i); });
  for (std::thread& thread : threads) thread.join();
  for (const uint64_t result : results) seed = Mix(seed + result);
  return seed;
}

uint64_t Threads(uint64_t seed) {
  for (int i = 0; i < 6; ++i) seed = OnThreads(1 + seed % 12, Mix, seed);
  return OnThreads(2, Compute, seed);
}

uint64_t HoldLock(uint64_t seed) {
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  return Compute(seed);
}

uint64_t Locks(uint64_t seed) { return OnThreads(3, HoldLock, seed); }

uint64_t Descend(uint64_t seed, uint64_t depth) {
  const std::string to_unwind(40, 'x');
  if (depth == 0) throw Mix(seed);
  return Descend(seed + to_unwind.size(), depth - 1) + 1;
}

uint64_t Throw(uint64_t seed) {
  for (int i = 0; i < 100; ++i) {
    try {
      Descend(seed, seed % 30);
    } catch (const uint64_t thrown) {
      seed = thrown;
    }
  }
  return seed;
}

uint64_t LoadLibrary(uint64_t seed) {
  using Crc32 = unsigned long (*)(unsigned long, const void*, unsigned);
  for (int i = 0; i < 20; ++i) {
    void* const library = dlopen(seed % 2 == 0 ? "libz.so.1" : "libresolv.so.2", RTLD_NOW);
    if (library == nullptr) return 0;
    const auto crc32 = reinterpret_cast<Crc32>(dlsym(library, "crc32"));
    seed = Mix(seed + (crc32 != nullptr ? crc32(0, &seed, sizeof seed) : 0));
    seed += dlclose(library);
  }
  return seed;
}

uint64_t Storm(uint64_t seed) {
  const auto either = [](uint64_t own) { return own % 2 == 0 ? Throw(own) : LoadLibrary(own); };
  return OnThreads(4, either, seed);
}

// An interrupted wait is a changed result.
uint64_t Pause() { return poll(nullptr, 0, pause_ms) == 0 ? 0 : errno; }

uint64_t StatusOf(pid_t child) {
  int status = 0;
  return waitpid(child, &status, 0) == child ? status : 1'000'000 + errno;
}

uint64_t Fork(uint64_t seed) {
  const pid_t child = fork();
  if (child != 0) return StatusOf(child);
  const auto status = static_cast<int>((seed % 3 == 0 ? Threads(seed) : Allocate(seed)) % 100);
  if (seed % 2 == 0) _exit(status);
  exit(status);
}

// Lives long enough to be profiled, beside its parent, which collects it at the end.
uint64_t Worker(uint64_t seed) {
  if (fork() != 0) return 0;
  for (int i = 0; i < 30; ++i) seed = (i % 2 == 0 ? Compute(seed) : Allocate(seed)) + Pause();
  exit(static_cast<int>(seed % 100));
}

// A child that has started no thread may do this.
uint64_t Unshare(uint64_t /*seed*/) {
  const pid_t child = fork();
  if (child != 0) return StatusOf(child);
  Pause();
  exit(unshare(CLONE_NEWUSER) == 0 ? 0 : errno);
}

uint64_t Vfork(uint64_t /*seed*/) {
  // NOLINTNEXTLINE(clang-analyzer-security.insecureAPI.vfork,bugprone-unsafe-functions)
  const pid_t child = vfork();
  if (child != 0) return StatusOf(child);
  execl("/bin/sh", "sh", "-c", "exit 7", nullptr);
  _exit(127);
}

uint64_t Spawn(uint64_t seed) {
  std::string text = std::to_string(seed);
  std::array<std::string, 4> words = {"chaos_host", "0", "compute", "return"};
  const std::array<char*, 6> arguments = {words[0].data(), text.data(),     words[1].data(),
                                          words[2].data(), words[3].data(), nullptr};
  pid_t child = 0;
  const int error = posix_spawn(&child, kSelf, nullptr, nullptr, arguments.data(), environ);
  return error != 0 ? error : StatusOf(child);
}

uint64_t Exec(uint64_t seed) {
  std::array<std::string, 3> words = {"chaos_host", std::to_string(seed), std::to_string(pause_ms)};
  std::vector<char*> arguments = {words[0].data(), words[1].data(), words[2].data()};
  for (char** step = steps_left; *step != nullptr; ++step) arguments.push_back(*step);
  arguments.push_back(nullptr);
  execv(kSelf, arguments.data());
  return errno;
}

uint64_t ChangeFolder(uint64_t seed) { return chdir(seed % 2 == 0 ? "/" : "/proc"); }

// The numbers are used again at once, so a stray read, write or close shows.
uint64_t CloseAll(uint64_t seed) {
  for (int descriptor = 3; descriptor < 256; ++descriptor) close(descriptor);
  std::array<std::array<int, 2>, 4> pipes{};
  for (auto& ends : pipes) {
    seed += pipe2(ends.data(), O_NONBLOCK | O_CLOEXEC);
    seed += ends[0] + write(ends[1], "host", 4);
  }
  seed = Compute(seed) + Pause();
  for (const auto& ends : pipes) {
    std::array<char, 64> bytes{};
    seed = Mix(seed + read(ends[0], bytes.data(), bytes.size()) + close(ends[0]) + close(ends[1]));
  }
  return seed;
}

uint64_t ResetSignals(uint64_t seed) {
  for (int signo = 1; signo < NSIG; ++signo) signal(signo, SIG_DFL);
  return Compute(seed);
}

uint64_t WithSignalsBlocked(uint64_t seed, bool collects) {
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  sigdelset(&all, SIGCHLD);  // Of a worker, at any time.
  pthread_sigmask(SIG_BLOCK, &all, &before);
  seed = Compute(Compute(Threads(seed)));
  const timespec no_wait{};
  if (collects) seed = sigtimedwait(&all, nullptr, &no_wait);
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  return seed;
}

// Is still at work when the process forks, execs or ends.
uint64_t Background(uint64_t seed) {
  static bool has_one = false;
  if (has_one) return 0;
  has_one = true;
  std::thread([seed]() mutable {
    for (int i = 0; i < 100; ++i) seed = Allocate(seed) + Pause();
  }).detach();
  return 0;
}

struct Step {
  std::string_view name;
  uint64_t (*take)(uint64_t seed);
};

constexpr Step kSteps[] = {
    {"compute", Compute},
    {"malloc", Allocate},
    {"threads", Threads},
    {"locks", Locks},
    {"throw", Throw},
    {"dlopen", Storm},
    {"fork", Fork},
    {"worker", Worker},
    {"unshare", Unshare},
    {"vfork", Vfork},
    {"spawn", Spawn},
    {"exec", Exec},
    {"chdir", ChangeFolder},
    {"close", CloseAll},
    {"reset", ResetSignals},
    {"block", [](uint64_t seed) { return WithSignalsBlocked(seed, false); }},
    {"sigwait", [](uint64_t seed) { return WithSignalsBlocked(seed, true); }},
    {"background", Background},
};

uint64_t Take(std::string_view name) {
  for (const Step& step : kSteps) {
    if (step.name == name) return step.take(checksum);
  }
  fprintf(stderr, "chaos_host: unknown step %.*s\n", static_cast<int>(name.size()), name.data());
  exit(2);
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 4) {
    fputs("usage: chaos_host SEED PAUSE_MS STEP...\n", stderr);
    return 2;
  }
  setvbuf(stdout, nullptr, _IOLBF, 0);
  checksum = strtoull(argv[1], nullptr, 10);
  pause_ms = static_cast<int>(strtol(argv[2], nullptr, 10));
  for (steps_left = argv + 3; steps_left[1] != nullptr;) {
    const char* const name = *steps_left++;
    const uint64_t result = Take(name);
    printf("%s %" PRIx64 " pause=%" PRIu64 "\n", name, result, Pause());
    checksum = Mix(checksum + result);
  }
  for (int status = 0; wait(&status) > 0;) checksum += Mix(status);
  printf("ok checksum=%" PRIx64 "\n", checksum);

  const std::string_view end = *steps_left;
  if (end == "_exit") _exit(0);
  if (end == "thread_exit") std::thread([] { exit(0); }).join();
  if (end == "pthread_exit") pthread_exit(nullptr);
  if (end == "abort") abort();
  if (end == "term") raise(SIGTERM);
  return 0;
}
