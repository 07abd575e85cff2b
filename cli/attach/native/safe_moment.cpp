#include "cli/attach/native/safe_moment.h"

#include <absl/strings/str_split.h>

#include <algorithm>
#include <string>

#include "cli/attach/native/machine.h"

namespace prof {
namespace {

// Functions of libc that take no lock at all.
constexpr absl::string_view kWrappers =
    "accept accept4 clock_gettime clock_nanosleep epoll_pwait epoll_pwait2 epoll_wait eventfd_read "
    "mq_receive mq_timedreceive msgrcv nanosleep pause poll __poll_chk ppoll __ppoll_chk pread "
    "pselect pwrite read __read_chk readv recv __recv_chk recvfrom __recvfrom_chk recvmsg "
    "sched_yield select semop semtimedop send sendmsg sendto sigsuspend sigtimedwait sigwait "
    "sigwaitinfo sleep syscall thrd_sleep usleep wait wait3 wait4 waitid waitpid write writev";

// Those that hold none while they wait for another thread.
constexpr absl::string_view kWaits =
    "cnd_timedwait cnd_wait pthread_barrier_wait pthread_clockjoin_np pthread_cond_clockwait "
    "pthread_cond_timedwait pthread_cond_wait pthread_join pthread_timedjoin_np sem_clockwait "
    "sem_timedwait sem_wait thrd_join";

// Where these functions start, and those that they hand over to without leaving a frame.
std::vector<uintptr_t> FindAll(const ProcessImage& image, absl::string_view names) {
  constexpr size_t kMaxFunctionSize = 4096;
  std::vector<uintptr_t> starts;
  for (const absl::string_view name : absl::StrSplit(names, ' ')) {
    for (const AddressRange function : image.FindEach(ModuleRole::kLibc, name)) {
      std::string code(std::min(function.end - function.begin, kMaxFunctionSize), '\0');
      if (code.empty() || !image.memory().Read(function.begin, code.data(), code.size())) continue;
      starts.push_back(function.begin);
      for (const uintptr_t target : TailCallsIn(code, function.begin)) starts.push_back(target);
    }
  }
  return starts;
}

bool IsInLibc(const RemoteStack::Call& call) { return call.role == ModuleRole::kLibc; }

}  // namespace

SafeMoments::SafeMoments(const ProcessImage& image)
    : wrappers_(FindAll(image, kWrappers)),
      waits_(FindAll(image, kWaits)),
      start_main_(image.Find(ModuleRole::kLibc, "__libc_start_main").begin),
      program_has_allocator_(image.program_has_allocator()) {}

// A thread starts in clone and start_thread. A program starts in _start, __libc_start_main and, in
// newer versions, a helper of that. More of libc there means exit handlers or destructors.
std::optional<SafeMoments::Calls> SafeMoments::WithoutRoot(Calls calls) const {
  const bool is_main = calls.size() >= 2 && calls[calls.size() - 2].function == start_main_;
  if (is_main) calls = calls.first(calls.size() - 1);
  const size_t in_libc = std::find_if_not(calls.rbegin(), calls.rend(), IsInLibc) - calls.rbegin();
  if (in_libc < (is_main ? 1 : 2)) return std::nullopt;
  return calls.first(calls.size() - std::min<size_t>(in_libc, 2));
}

bool SafeMoments::HoldsNoLock(uintptr_t libc_function, const SystemCall& call) const {
  return std::ranges::count(wrappers_, libc_function) != 0 ||
         (std::ranges::count(waits_, libc_function) != 0 && call.was_interrupted() &&
          call.WaitsForAThread());
}

std::optional<absl::string_view> SafeMoments::Objection(const RemoteStack& stack,
                                                        const SystemCall& call) const {
  for (const RemoteStack::Call& frame : stack.calls) {
    if (frame.role == ModuleRole::kLoader) return "in the loader";
    if (frame.role == ModuleRole::kAllocator) return "in the allocator";
    if (frame.role == ModuleRole::kProfiler) return "in the profiler";
  }
  if (stack.end == RemoteStack::kSignalFrame) return "in a signal handler";
  if (stack.end == RemoteStack::kUnknownCode) {
    return "in code without unwind rules, such as Go's or a JIT compiler's";
  }
  const std::optional<Calls> calls =
      stack.end == RemoteStack::kRoot ? WithoutRoot(stack.calls) : std::nullopt;
  if (!calls) return "on a stack that does not lead to a thread's start, such as a coroutine's";

  const auto caller = std::find_if_not(calls->begin(), calls->end(), IsInLibc);
  if (caller == calls->end() || std::any_of(caller, calls->end(), IsInLibc) ||
      (caller != calls->begin() && !HoldsNoLock(caller[-1].function, call))) {
    return "in a part of libc that may hold a lock, such as stdio, malloc or exit";
  }
  // Its frames cannot be told from the rest of a stripped program.
  if (program_has_allocator_ && !(call.was_interrupted() && call.WaitsForTheOutside())) {
    return "not waiting for input, which is the only safe time in a program with its own malloc";
  }
  return std::nullopt;
}

}  // namespace prof
