// Uses prof.h, and async-profiler's C functions. Usage: labels MODE [ARGUMENT]
//   engines:    gives each engine work under the label what=a, and again under what=b
//   flood:      sets more values and keys than there is room for
//   pool MS:    four threads make queries of that length for 1.2 s, and every 25th is slow
//   commands:   starts, dumps and stops a recording
//   deadlock:   two threads deadlock; it prints "ready" and waits for the end of its input
#include <unistd.h>

#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "include/prof.h"
#include "tests/workloads/workload.h"

namespace {

std::mutex first;
std::mutex second;
void* volatile kept;

template <char kWhich>
OWN_FRAME void Work() {
  BurnUntil(ThreadCpuSeconds() + 0.1);
  usleep(100'000);
  for (int i = 0; i < 20; ++i) kept = malloc(1 << 20);
  first.lock();
  std::jthread waiter([context = prof_context_get()] {
    const libprof::ContextScope same(context);
    const std::lock_guard lock(first);
  });
  usleep(50'000);
  first.unlock();
}

void Engines() {
  const libprof::LabelScope outer("what", "a");
  {
    const libprof::LabelScope inner("what", "b");
    const libprof::TraceScope trace(1, 2, 3);
    Work<'b'>();
  }
  Work<'a'>();
}

void Flood() {
  for (int i = 0; i < 1500; ++i) prof_label_set("user", std::to_string(i).c_str());
  for (int i = 0; i < 40; ++i) prof_label_set(("key" + std::to_string(i)).c_str(), "value");
  prof_label_set("key0", nullptr);
  BurnUntil(ThreadCpuSeconds() + 0.05);
}

OWN_FRAME void AwaitDatabase(double ms) { usleep(static_cast<useconds_t>(ms * 1000)); }
OWN_FRAME void AwaitRetry() { usleep(60'000); }

void Pool(double query_ms) {
  const double end = WallSeconds() + 1.2;
  std::vector<std::jthread> threads(4);
  for (std::jthread& thread : threads) {
    thread = std::jthread([=] {
      for (int i = 1; WallSeconds() < end; ++i) {
        const libprof::SpanScope span(i % 25 == 0 ? "retry" : "query");
        i % 25 == 0 ? AwaitRetry() : AwaitDatabase(query_ms);
      }
    });
  }
}

std::string reply;

bool Commands() {
  const auto keep = [](const char* bytes, size_t size, void*) { reply.assign(bytes, size); };
  if (prof_available() == 0) return prof_execute("start", keep, nullptr) != nullptr;
  bool good = prof_execute("start,quiet,interval=1ms", nullptr, nullptr) == nullptr;
  Work<'a'>();
  good &=
      prof_execute("dump,collapsed", keep, nullptr) == nullptr && reply.find("Work") != reply.npos;

  using Execute = const char*(const char*, void (*)(const char*, size_t));
  reinterpret_cast<void (*)()>(dlsym(RTLD_DEFAULT, "asprof_init"))();
  auto* const execute = reinterpret_cast<Execute*>(dlsym(RTLD_DEFAULT, "asprof_execute"));
  auto* const explain =
      reinterpret_cast<const char* (*)(const char*)>(dlsym(RTLD_DEFAULT, "asprof_error_str"));
  good &= execute("stop,flat", [](const char* bytes, size_t size) { reply.assign(bytes, size); }) ==
              nullptr &&
          reply.find("Burn") != reply.npos;
  return good && Equal(explain(execute("stop", nullptr)), "Profiler is not active");
}

OWN_FRAME void LockBoth(const char* name, std::mutex& one, std::mutex& other) {
  pthread_setname_np(pthread_self(), name);
  const std::lock_guard held(one);
  while (other.try_lock()) other.unlock();
  // The library may have been attached only now.
  while (prof_available() == 0) usleep(1000);
  prof_label_set("name", name);
  const std::lock_guard never(other);
}

void Deadlock() {
  std::thread(LockBoth, "left", std::ref(first), std::ref(second)).detach();
  std::thread(LockBoth, "right", std::ref(second), std::ref(first)).detach();
  for (int i = 0; i < 20; ++i) std::thread(pause).detach();
  std::thread([] { BurnUntil(60); }).detach();
  puts("ready");
  fflush(stdout);
  while (getchar() != EOF) continue;
}

}  // namespace

int main(int argc, char** argv) {
  const char* const mode = Argument(argc, argv, 1);
  if (Equal(mode, "engines")) Engines();
  if (Equal(mode, "flood")) Flood();
  if (Equal(mode, "pool")) Pool(NumberArgument(argc, argv, 2));
  if (Equal(mode, "deadlock")) Deadlock();
  const bool good = !Equal(mode, "commands") || Commands();
  if (Equal(mode, "flood")) prof_execute("metrics,file=metrics.txt", nullptr, nullptr);
  return Report(good, "available=%d", prof_available());
}
