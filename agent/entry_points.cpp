// The ways into the library: preloading, -agentpath, attaching, and a call from a second copy.

#include <dlfcn.h>
#include <jvmti.h>
#include <sys/auxv.h>
#include <unistd.h>

#include <cstdlib>
#include <exception>
#include <mutex>

#include "agent/agent.h"
#include "agent/api/commands.h"
#include "base/saved_errno.h"
#include "control/instance_result.h"
#include "host/dynamic_object.h"
#include "host/fork.h"
#include "host/own_file.h"
#include "host/own_thread.h"

// Every copy of the library in a process hands its options to the one that was loaded first, since
// two would fight over signals and hooks. Copies may be of different releases, so this signature
// never changes. `prof` calls it too, on a thread that it has started in a native process.
// Returns 0 unless the caller should report a failure.
extern "C" JNIEXPORT int libprof_instance_v1(int entry, const char* options, JavaVM* vm) noexcept;
extern "C" JNIEXPORT prof::CallFunction libprof_call_v1;

namespace prof {
namespace {

constexpr char kInstanceSymbol[] = "libprof_instance_v1";

constinit std::once_flag first_entry;

// A child that is not followed has our memory but none of our threads. One that was forked before
// any entry has nothing to inherit.
bool IsUnfollowedChild() {
  std::call_once(first_entry, AdoptThisProcess);
  return !InOwnProcess();
}

Agent& TheAgent() {
  static std::once_flag created;
  std::call_once(created, [] { new Agent; });
  return *Agent::Latest();
}

// Exported names may be bound to another copy, so this goes by an address that is surely ours.
bool IsInThisCopy(const void* address) {
  Dl_info theirs{};
  Dl_info ours{};
  return dladdr(address, &theirs) != 0 && dladdr(&first_entry, &ours) != 0 &&
         theirs.dli_fbase == ours.dli_fbase;
}

auto* FirstCopy() {
  return reinterpret_cast<decltype(&libprof_instance_v1)>(FindFunction(kInstanceSymbol));
}

// The caller has the host's default stack, which may be small, so another does the work.
int EnterFromGuestThread(const char* options) {
  auto* const first = FirstCopy();
  if (first != nullptr && !IsInThisCopy(reinterpret_cast<void*>(first))) {
    return first(static_cast<int>(Entry::kNativeAttach), options, nullptr);
  }
  bool done = false;
  const auto enter = [&] {
    done = TheAgent().Enter(Entry::kNativeAttach, absl::NullSafeStringView(options), nullptr);
  };
  OwnThread thread;
  thread.Start("prof-attach", Descriptors::kShared, enter).IgnoreError();
  thread.Join();
  return done ? 0 : 1;
}

int EnterFirstCopy(Entry entry, const char* options, JavaVM* vm) noexcept {
  const SavedErrno saved_errno;
  auto* const first = FirstCopy();
  if (Dl_info copy{}; !IsInThisCopy(reinterpret_cast<void*>(first)) &&
                      dladdr(reinterpret_cast<void*>(first), &copy) != 0) {
    AgentLog().Warn(std::string("a second copy of the library was loaded; its options go to ") +
                    copy.dli_fname);
  }
  return first(static_cast<int>(entry), options, vm);
}

// So that prof.h finds us. Only on a thread that may take the loader's lock. Not in a JVM, where
// another agent's call of its own Agent_OnLoad would come to ours.
void JoinGlobalScope() {
  if (dlsym(RTLD_DEFAULT, "JNI_GetCreatedJavaVMs") == nullptr)
    dlopen("libprof.so", RTLD_LAZY | RTLD_NOLOAD | RTLD_GLOBAL);
  dlerror();
}

// True for the first copy that was preloaded or linked in, and false for one loaded by dlopen.
bool IsFirstPreloadedCopy() {
  const void* const symbol = dlsym(dlopen(nullptr, RTLD_LAZY), kInstanceSymbol);
  if (symbol == nullptr) {
    dlerror();  // Or the host's next call of it would report our failure.
    return false;
  }
  return IsInThisCopy(symbol);
}

[[gnu::constructor]] void OnLoad() {
  const char* options = getenv("PROF_OPTIONS");
  if (options == nullptr) options = getenv("ASPROF_COMMAND");
  if (options == nullptr || *options == '\0') return;
  // In a setuid program the environment is the caller's, who must not choose files to write.
  if (getauxval(AT_SECURE) != 0) return;
  if (IsFirstPreloadedCopy() && EnterFirstCopy(Entry::kPreload, options, nullptr) != 0) {
    _exit(EXIT_FAILURE);
  }
}

[[gnu::destructor]] void OnExit() {
  const SavedErrno saved_errno;
  if (Agent* const agent = Agent::Latest()) agent->OnExit();
}

}  // namespace
}  // namespace prof

// Takes the place of libc's for this library alone, whose static objects are thus never destroyed.
// Our threads use them during exit, and on musl one that registered a destructor then would hang.
// NOLINTNEXTLINE(bugprone-reserved-identifier, readability-identifier-naming)
extern "C" int __cxa_atexit(void (* /*destroy*/)(void*), void* /*object*/,
                            void* /*library*/) noexcept {
  return 0;
}

int libprof_instance_v1(int entry, const char* options, JavaVM* vm) noexcept {
  if (prof::IsUnfollowedChild()) return prof::kInForkedChild;
  const prof::SavedErrno saved_errno;
  const auto how = static_cast<prof::Entry>(entry);
  try {
    if (how == prof::Entry::kJvmAttach || how == prof::Entry::kNativeAttach) prof::KeepOwnFile();
    if (how == prof::Entry::kNativeAttach) prof::JoinGlobalScope();
    if (how == prof::Entry::kNativeAttach) return prof::EnterFromGuestThread(options);
    return prof::TheAgent().Enter(how, absl::NullSafeStringView(options), vm) ? 0 : 1;
  } catch (const std::exception&) {
    if (how == prof::Entry::kNativeAttach) return 1;
    constexpr absl::string_view kMessage = "libprof: error: out of memory\n";
    [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, kMessage.data(), kMessage.size());
    return how == prof::Entry::kJvmAttach ? 1 : 0;
  }
}

int libprof_call_v1(const char* options, JavaVM* vm, void (*output)(const char*, size_t, void*),
                    void* argument) {
  const auto answer = [&](absl::string_view text, int result) {
    output(text.data(), text.size(), argument);
    return result;
  };
  if (prof::IsUnfollowedChild()) return answer("this forked child is not being profiled", 1);
  const prof::StatusOr<std::string> reply =
      prof::TheAgent().Call(absl::NullSafeStringView(options), vm);
  return reply.ok() ? answer(*reply, 0) : answer(reply.status().message(), 1);
}

JNIEXPORT jint JNICALL Agent_OnLoad(JavaVM* vm, char* options, void* /*reserved*/) {
  return prof::EnterFirstCopy(prof::Entry::kJvmStart, options, vm);
}

JNIEXPORT jint JNICALL Agent_OnAttach(JavaVM* vm, char* options, void* /*reserved*/) {
  return prof::EnterFirstCopy(prof::Entry::kJvmAttach, options, vm);
}
