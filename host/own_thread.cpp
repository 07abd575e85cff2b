#include "host/own_thread.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <exception>
#include <mutex>
#include <vector>

#include "base/clock.h"
#include "base/thread_local.h"
#include "host/confinement.h"
#include "host/fork.h"

// glibc 2.32 and later.
extern "C"
    [[gnu::weak,
      gnu::visibility("default")]] char libc_is_single_threaded asm("__libc_single_threaded");

namespace prof {
namespace {

// Only address space. glibc takes the host's static thread-local storage out of it.
constexpr size_t kStackSize = size_t{4} << 20;

PROF_THREAD_LOCAL bool is_own = false;
PROF_THREAD_LOCAL bool is_private = false;
PROF_THREAD_LOCAL bool owns_table = false;

PROF_WIPED_AT_FORK std::atomic<int> admitted_signal{0};
PROF_WIPED_AT_FORK std::mutex tids_mutex;
// pthread_create fills in a handle before the thread runs. Free ones are zero.
PROF_WIPED_AT_FORK std::array<pthread_t, 256> handles{};
PROF_WIPED_AT_FORK std::vector<pid_t>* own_tids = nullptr;

PROF_WIPED_AT_FORK std::array<pid_t, handles.size()> running_tids{};  // By handle.
PROF_WIPED_AT_FORK int64_t ended_cpu_ns = 0;

// Under the mutex.
std::vector<pid_t>& OwnTids() {
  if (own_tids == nullptr) own_tids = new std::vector<pid_t>;
  return *own_tids;
}

pid_t TidOf(pthread_t thread) {
  clockid_t clock = 0;
  // The inverse of ThreadCpuClock. It fails only if the thread has already ended.
  return pthread_getcpuclockid(thread, &clock) == 0 ? ~(clock >> 3) : -1;
}

void LeaveSharedDescriptors() {
#ifndef PROF_ONE_TABLE
  // Spelt out, because the headers of older systems lack them.
  constexpr long kCloseRange = 436;
  constexpr unsigned kUnshare = 2;
  if (syscall(kCloseRange, 0U, ~0U, kUnshare) != 0) return;
  owns_table = true;
  // Whatever writes to stderr on this thread must not hit one of our files.
  for (int fd = 0; fd <= STDERR_FILENO; ++fd) open("/", O_PATH | O_CLOEXEC);
#endif
}

sigset_t OwnSignalMask() {
  sigset_t mask;
  sigfillset(&mask);
  sigdelset(&mask, SIGSEGV);  // For the fault guard.
  sigdelset(&mask, SIGBUS);
  if (const int signo = admitted_signal.load(); signo != 0) sigdelset(&mask, signo);
  return mask;
}

}  // namespace

void* OwnThread::Main(void* self) {
  const OwnThread& thread = *static_cast<OwnThread*>(self);
  is_own = true;
  is_private = thread.descriptors_ != Descriptors::kShared;
  const sigset_t mask = OwnSignalMask();
  pthread_sigmask(SIG_SETMASK, &mask, nullptr);
  prctl(PR_SET_NAME, thread.name_);
  if (thread.descriptors_ == Descriptors::kPrivate) LeaveSharedDescriptors();
  try {
    thread.body_();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
    // Out of memory. Losing this thread is better than ending the host.
  }
  const std::lock_guard lock(tids_mutex);
  running_tids[thread.handle_ - handles.data()] = 0;
  ended_cpu_ns += ReadClock(CLOCK_THREAD_CPUTIME_ID);
  return nullptr;
}

Status OwnThread::Start(const char* name, Descriptors descriptors, std::function<void()> body) {
  if (!is_own && !HostMayStartOwnThreads()) return Failure("a seccomp filter forbids a thread");
  name_ = name;
  descriptors_ = descriptors;
  body_ = std::move(body);

  // Held until the thread is listed, so that IsOwnThread is never wrong about it.
  const std::lock_guard lock(tids_mutex);
  OwnTids().reserve(OwnTids().size() + 1);
  handle_ = std::find(handles.begin(), handles.end(), pthread_t{});
  if (handle_ == handles.end()) return ErrnoToStatus(EAGAIN, "cannot start a thread");

  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, kStackSize);
  sigset_t all;
  sigset_t previous;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &previous);
  const int error = pthread_create(handle_, &attributes, Main, this);
  pthread_sigmask(SIG_SETMASK, &previous, nullptr);
  pthread_attr_destroy(&attributes);
  if (error != 0) {
    *handle_ = {};
    return ErrnoToStatus(error, "cannot start a thread");
  }

  tid_ = TidOf(*handle_);
  OwnTids().push_back(tid_);
  running_tids[handle_ - handles.data()] = tid_;
  return OkStatus();
}

void OwnThread::Join() {
  if (!running()) return;
  int cancel_state = 0;  // The caller may be the host's.
  pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
  pthread_join(*handle_, nullptr);
  pthread_setcancelstate(cancel_state, nullptr);
  const std::lock_guard lock(tids_mutex);
  *handle_ = {};
  OwnTids().erase(std::find(OwnTids().begin(), OwnTids().end(), tid_));
  tid_ = 0;
}

bool WithPrivateDescriptors(absl::FunctionRef<void()> work) {
  if (is_private) {
    work();
    return true;
  }
  bool done = false;
  OwnThread thread;
  thread
      .Start("prof-files", Descriptors::kPrivate,
             [&] {
               work();
               done = true;
             })
      .IgnoreError();
  thread.Join();
  return done;
}

bool WithDescriptorsToRead(absl::FunctionRef<void()> work) {
  if (&libc_is_single_threaded == nullptr || libc_is_single_threaded == 0) {
    return WithPrivateDescriptors(work);
  }
  work();
  return true;
}

bool IsOwnThread(pid_t tid) {
  const std::lock_guard lock(tids_mutex);
  return std::find(OwnTids().begin(), OwnTids().end(), tid) != OwnTids().end();
}

size_t OwnThreadCount() {
  const std::lock_guard lock(tids_mutex);
  return OwnTids().size();
}

std::vector<pid_t> ListOwnThreads() {
  const std::lock_guard lock(tids_mutex);
  return OwnTids();
}

int64_t OwnThreadsCpuNanos() {
  const std::lock_guard lock(tids_mutex);
  int64_t sum_ns = ended_cpu_ns;
  for (const pid_t tid : running_tids) {
    if (tid > 0) sum_ns += std::max<int64_t>(ReadClock(ThreadCpuClock(tid)), 0);
  }
  return sum_ns;
}

bool OnOwnThread() noexcept { return is_own; }

bool OnOwnThreadEvenIfNew() noexcept {
  return is_own || std::any_of(handles.begin(), handles.end(), [](const pthread_t& handle) {
           return __atomic_load_n(&handle, __ATOMIC_RELAXED) == pthread_self();
         });
}

bool HasPrivateDescriptors() noexcept { return is_private; }

bool OwnsDescriptorTable() noexcept { return owns_table; }

void AdmitSignalOnOwnThreads(int signo) { admitted_signal.store(signo); }

}  // namespace prof
