#include "profile/idle_stacks.h"

#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>

#include <algorithm>
#include <string>

#include "profile/stack_filter.h"

namespace prof {
namespace {

// A stack is idle if `loop` directly calls `wait` in it; or, with no `wait`, if it has `loop` at
// all. The wait alone would not do, since a request may select on a socket or take from a queue
// too.
struct Rule {
  absl::string_view loop;
  absl::string_view wait;
};

constexpr absl::string_view kSelect = "sun/nio/ch/SelectorImpl.select";
constexpr absl::string_view kObjectWait = "java/lang/Object.wait";

constexpr Rule kRules[] = {
    // Executors and timers.
    {"*/ThreadPoolExecutor.getTask"},
    {"java/util/concurrent/ForkJoinPool.awaitWork"},
    {"java/util/concurrent/ForkJoinPool.runWorker", "java/util/concurrent/locks/LockSupport.park*"},
    {"java/util/concurrent/DelayScheduler.loop", "jdk/internal/misc/Unsafe.park"},
    {"java/util/TimerThread.mainLoop", kObjectWait},
    {"*netty/util/concurrent/SingleThreadEventExecutor.takeTask"},
    {"org/eclipse/jetty/util/thread/QueuedThreadPool$Runner.idleJobPoll"},
    // Selector and accept loops.
    {"sun/net/httpserver/ServerImpl$Dispatcher.run", kSelect},
    {"jdk/internal/net/http/HttpClientImpl$SelectorManager.run", kSelect},
    {"org/apache/tomcat/util/net/NioEndpoint$Poller.run", kSelect},
    {"org/eclipse/jetty/io/ManagedSelector.select"},
    {"*netty/channel/nio/NioEventLoop.select"},
    {"*netty/channel/nio/NioIoHandler.select"},
    {"*netty/channel/epoll/Native.epollWait"},
    {"sun/nio/ch/EPollPort$EventHandlerTask.poll"},
    {"sun/nio/ch/Poller.poll*", "sun/nio/ch/EPollPoller.poll"},
    {"java/net/ServerSocket.accept"},
    {"sun/nio/ch/ServerSocketChannelImpl.accept"},
    // The JDK's service threads.
    {"java/lang/ref/Reference.waitForReferencePendingList"},
    {"java/lang/ref/Reference.tryHandlePending", kObjectWait},
    {"java/lang/ref/Finalizer$FinalizerThread.run", "*ReferenceQueue.remove"},
    {"jdk/internal/ref/CleanerImpl.run", "*.remove"},
    {"java/lang/VirtualThread.takeVirtualThreadListToUnblock"},
    // Native code. The launcher's two threads only wait for the program to end.
    {"JLI_Launch"},
    {"jni_DestroyJavaVM"},
    {"accept"},
    {"accept4"},
    {"sigwait"},
    {"sigwaitinfo"},
    {"aeMain", "epoll_wait"},
    {"aeProcessEvents", "epoll_wait"},
    {"aeApiPoll", "epoll_wait"},
    {"bioProcessBackgroundJobs", "pthread_cond_wait"},
    {"ngx_epoll_process_events", "epoll_wait"},
    {"uv__io_poll", "epoll_*"},
};
static_assert(std::size(kRules) <= 64);

// A thread of the JVM that blocks under one of these is held up in its work.
constexpr absl::string_view kVmWork[] = {"JavaCalls::*",
                                         "Mutex::lock*",
                                         "Monitor::lock*",
                                         "SafepointSynchronize::*",
                                         "VM_Operation::evaluate",
                                         "VMThread::execute",
                                         "WorkGang::run_task",
                                         "WorkerThreads::run_task",
                                         "CompileBroker::invoke_compiler_on_method"};

constexpr uint64_t RulesWithoutWait() {
  uint64_t bits = 0;
  for (size_t i = 0; i < std::size(kRules); ++i) bits |= uint64_t{kRules[i].wait.empty()} << i;
  return bits;
}

bool IsInLibc(const Function& function) {
  return absl::StartsWith(function.owner, "libc.") || absl::StartsWith(function.owner, "libc-") ||
         absl::StartsWith(function.owner, "libpthread") ||
         absl::StartsWith(function.owner, "ld-musl");
}

}  // namespace

IdleStacks::IdleStacks(const Definitions& definitions) : all_(definitions) {
  for (const Function& function : all_.functions) {
    const std::string name = function.kind == FunctionKind::kJava
                                 ? absl::StrCat(function.owner, ".", function.name)
                                 : function.name;
    const auto matches = [&](absl::string_view pattern) { return MatchesPattern(pattern, name); };
    Roles& roles = roles_.emplace_back();
    for (size_t i = 0; i < std::size(kRules); ++i) {
      roles.as_loop |= uint64_t{matches(kRules[i].loop)} << i;
      roles.as_wait |= uint64_t{matches(kRules[i].wait)} << i;
    }
    roles.is_vm_work = std::any_of(std::begin(kVmWork), std::end(kVmWork), matches);
  }
}

bool IdleStacks::IsIdle(const Profile::Key& key) const {
  if (key.kind != EventKind::kWall || key.state == ThreadState::kRunning) return false;
  const std::span<const FrameId> stack = all_.stacks[key.stack];
  const bool runs_java = std::any_of(stack.begin(), stack.end(), [&](FrameId frame) {
    return all_.functions[FunctionOf(frame)].kind == FunctionKind::kJava;
  });
  if (runs_java) return HasIdleCall(stack, FunctionKind::kJava);
  return HasIdleCall(stack, FunctionKind::kNative) || IsRestingVmThread(stack);
}

bool IdleStacks::HasIdleCall(std::span<const FrameId> stack, FunctionKind kind) const {
  constexpr uint64_t kWithoutWait = RulesWithoutWait();
  uint64_t callee = 0;
  for (const FrameId frame : stack) {
    if (all_.functions[FunctionOf(frame)].kind != kind) continue;
    const Roles& roles = roles_[FunctionOf(frame)];
    if ((roles.as_loop & (callee | kWithoutWait)) != 0) return true;
    callee = roles.as_wait;
  }
  return false;
}

// The service, GC and compiler threads: a whole stack, and nothing in it but the JVM and libc.
bool IdleStacks::IsRestingVmThread(std::span<const FrameId> stack) const {
  bool is_in_vm = false;
  for (const FrameId frame : stack) {
    const Function& function = all_.functions[FunctionOf(frame)];
    if (roles_[FunctionOf(frame)].is_vm_work) return false;
    if (function.owner == "libjvm.so") {
      is_in_vm = true;
    } else if (function.kind != FunctionKind::kKernel && !IsInLibc(function)) {
      return false;
    }
  }
  return is_in_vm;
}

}  // namespace prof
