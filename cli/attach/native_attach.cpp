#include "cli/attach/native_attach.h"

#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <sys/utsname.h>

#include <algorithm>
#include <cinttypes>
#include <cstdio>
#include <future>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "base/clock.h"
#include "base/proc_text.h"
#include "cli/attach/native/guest_thread.h"
#include "cli/attach/native/obstacles.h"
#include "cli/attach/native/process_image.h"
#include "cli/attach/native/remote_loader.h"
#include "cli/attach/native/safe_moment.h"
#include "cli/attach/native/seccomp_filter.h"
#include "cli/attach/native/tracee.h"
#include "cli/attach/other_process.h"
#include "cli/attach/signals_held.h"
#include "control/instance_result.h"

namespace prof {
namespace {

constexpr int64_t kSearchTime = 5 * kSecond;
// On a busy machine each stop waits its turn for a CPU, so the search may take longer.
constexpr int kEnoughStops = 1000;
constexpr int64_t kMaxSearchTime = 20 * kSecond;
constexpr int64_t kImageLifetime = 100 * kMillisecond;
constexpr int64_t kMaxHold = 500 * kMillisecond;
constexpr uint64_t kNativeAttachEntry = 3;

// {0, 0} if it is not known.
std::pair<int, int> KernelVersion() {
  utsname system{};
  std::pair version{0, 0};
  if (uname(&system) != 0) return version;
  // NOLINTNEXTLINE(bugprone-unchecked-string-to-number-conversion): the kernel's numbers fit.
  const int count = sscanf(system.release, "%d.%d", &version.first, &version.second);
  return count == 2 ? version : std::pair{0, 0};
}

// Before Linux 5.1, a tracer cannot see the mask that a thread gets back after ppoll and its like.
bool KernelShowsSavedMask() { return KernelVersion() >= std::pair{5, 1}; }

// From /proc/TID/syscall. Nothing if the thread is running, or waits for something else.
std::optional<SystemCall> BlockedIn(const std::string& line) {
  SystemCall call;
  auto& [a, b, c, d, e, f] = call.arguments;
  const int count =
      // NOLINTNEXTLINE(bugprone-unchecked-string-to-number-conversion): the kernel's numbers fit.
      sscanf(line.c_str(),
             "%" SCNd64 " %" SCNx64 " %" SCNx64 " %" SCNx64 " %" SCNx64 " %" SCNx64 " %" SCNx64,
             &call.number, &a, &b, &c, &d, &e, &f);
  return count == 7 ? std::optional(call) : std::nullopt;
}

// Keeps messages until its end: a write to our stderr may block, and a stopped thread must not
// wait.
class DeferredLog final : public Log {
 public:
  explicit DeferredLog(Log& log) : log_(log) {}
  DeferredLog(const DeferredLog&) = delete;
  DeferredLog& operator=(const DeferredLog&) = delete;
  ~DeferredLog() {
    for (const auto& [level, message] : messages_) log_.Write(level, message);
  }

  void Write(LogLevel level, absl::string_view message) override {
    messages_.emplace_back(level, message);
  }

 private:
  Log& log_;
  std::vector<std::pair<LogLevel, std::string>> messages_;
};

StatusOr<ProcessImage> Inspect(pid_t pid, ProcessImage* earlier) {
  if (KernelVersion() < kOldestKernel) {
    return Failure(absl::StrCat("on ", kProcessorName, " that needs Linux ", kOldestKernel.first,
                                ".", kOldestKernel.second, "; ", kPreloadInstead));
  }
  StatusOr<ProcessImage> image = ProcessImage::Read(pid, earlier);
  const int error = image.status().error();
  if (error == EACCES || error == EPERM) return ExplainRefusal(TracingRights::Over(pid));
  if (!image.ok()) return image.status();
  if (Status status = CheckProgram(pid, *image); !status.ok()) return status;
  return image;
}

// Looks at one thread after another until one can be borrowed, and then does the work.
class Attachment {
 public:
  Attachment(const Target& target, const LibrarySource& library, const std::string& options,
             Log& log)
      : target_(target), pid_(target.pid), library_(library), options_(options), log_(log) {}

  Status Run() {
    if (Status status = Refresh(); !status.ok()) return status;
    if (Status status = CheckSeccompModes(pid_); !status.ok()) return status;
    const int64_t begin_ns = MonotonicNanos();
    for (int64_t limit = kSearchTime; MonotonicNanos() < begin_ns + limit;) {
      if (Status status = Refresh(); !status.ok()) return status;
      const int stops_before = stops_;
      if (const auto outcome = TryAllThreads(begin_ns + kMaxSearchTime)) return *outcome;
      const bool is_changing = stops_ != stops_before;
      limit = is_changing && stops_ < kEnoughStops ? kMaxSearchTime : kSearchTime;
      const timespec pause = ToTimespec((is_changing ? 1 : 10) * kMillisecond);
      nanosleep(&pause, nullptr);
    }

    if (Status status = CheckState(pid_); !status.ok()) return status;
    const auto commonest = std::ranges::max_element(
        objections_, [](const auto& a, const auto& b) { return a.second < b.second; });
    return Failure(absl::StrCat("no safe moment came in ", (MonotonicNanos() - begin_ns) / kSecond,
                                " s, so nothing was loaded: its threads were mostly ",
                                commonest != objections_.end() ? commonest->first : "starting up",
                                "; try again, or ", kPreloadInstead));
  }

 private:
  Status Refresh() {
    if (moments_ && MonotonicNanos() < refreshed_ns_ + kImageLifetime) return OkStatus();
    // Another `prof` is soon done.
    if (Status status = CheckState(pid_); !status.ok() && status.error() != EBUSY) return status;
    moments_.reset();
    image_ = Inspect(pid_, image_.ok() ? &*image_ : nullptr);
    if (!image_.ok()) return image_.status();
    const std::vector<AddressRange> libc = image_->LibcCode();
    if (libc.empty()) return OkStatus();
    if (libc.front().begin != gadgets_source_) {
      std::string code(libc.front().end - libc.front().begin, '\0');
      if (!image_->memory().Read(libc.front().begin, code.data(), code.size())) return OkStatus();
      const std::optional<Gadgets> gadgets =
          Gadgets::FindIn(code, libc.front().begin, image_->kernel_sigreturn());
      if (!gadgets) return Failure(absl::StrCat("its libc is unusual; ", kPreloadInstead));
      gadgets_ = *gadgets;
      gadgets_source_ = libc.front().begin;
    }
    image_->PrepareWalks();
    moments_.emplace(*image_);
    refreshed_ns_ = MonotonicNanos();
    return OkStatus();
  }

  // These return nothing if the search goes on. The main thread comes last: while it is borrowed, a
  // signal that should end its wait would go to another.
  std::optional<Status> TryAllThreads(int64_t deadline_ns) {
    if (!moments_) return std::nullopt;
    std::vector<pid_t> others = ListIds(ProcPath(pid_, "task"));
    std::erase(others, pid_);
    if (auto outcome = TryThreads(others, others.size() + 1, deadline_ns)) return outcome;
    return TryThreads({pid_}, others.size() + 1, deadline_ns);
  }

  // Threads that wait come first: they miss no work.
  std::optional<Status> TryThreads(const std::vector<pid_t>& threads, size_t thread_count,
                                   int64_t deadline_ns) {
    for (const bool waiting : {true, false}) {
      for (const pid_t tid : threads) {
        if (MonotonicNanos() >= deadline_ns) break;
        std::string line = ReadProc(tid, "syscall");
        const std::optional<SystemCall> call = BlockedIn(line);
        if (line.empty() || call.has_value() != waiting) continue;
        // Each stop would begin the timeout of some calls anew, so one look at a wait must do.
        if (const auto seen = seen_.find(tid);
            call && seen != seen_.end() && seen->second.line == line) {
          Object(seen->second.objection);
        } else if (call && !call->CanBeInterrupted()) {
          Object("in a system call that a stop could cut short, such as a write");
        } else {
          const SignalsHeld signals_held;
          // The end of a tracing thread is the only way to let go of a tracee that is not stopped.
          std::optional<Status> outcome =
              std::async(std::launch::async, &Attachment::TryThread, this, tid, thread_count).get();
          if (outcome) return outcome;
          if (is_lasting_) seen_[tid] = {std::move(line), last_objection_};
        }
      }
    }
    return std::nullopt;
  }

  std::optional<Status> TryThread(pid_t tid, size_t thread_count) {
    Tracee tracee(tid);
    is_lasting_ = false;
    ++stops_;
    if (const Status status = tracee.Stop(); !status.ok()) {
      if (status.error() == EPERM && IsRefusal(tid))
        return ExplainRefusal(TracingRights::Over(pid_));
      return Object("taking signals, or not to be stopped");
    }
    if (Status status = CheckSeccompFilters(tid); !status.ok()) return status;
    const Registers registers = ForUnwinding(tracee.registers());
    const SystemCall call = SystemCallIn(tracee.registers());
    const MemoryMapping* const stack = image_->MappingAt(registers.sp());
    if (stack == nullptr || !stack->is_writable) return Object("starting up");
    is_lasting_ = call.was_interrupted();
    if (const auto objection = moments_->Objection(image_->Walk(registers), call)) {
      return Object(*objection);
    }
    if (call.SwapsSignalMask() && !KernelShowsSavedMask()) {
      return Object("in a call that changes the signal mask, which needs Linux 5.1");
    }
    if (tracee.InRestartableSequence(image_->memory())) return Object("in a restartable sequence");
    if (const auto objection = tracee.UnrestorableState()) return Object(*objection);
    const std::optional<uintptr_t> frame =
        tracee.Borrow(image_->memory(), stack->range.begin, gadgets_);
    if (!frame) return Object("short of stack");

    GuestThread guest(*image_);
    if (Status status = guest.Start(tracee, *frame, gadgets_); !status.ok()) return status;
    log_.Debug(absl::StrCat("borrowed thread ", tid, ", at stop number ", stops_));
    // A program with one thread does not expect another in the loader when it forks, or opening
    // files when it counts on a descriptor's number. So it waits, unless it is in the loader's way.
    if (thread_count > 1) tracee.Release();
    guest.WhileWaiting([&tracee, until_ns = MonotonicNanos() + kMaxHold] {
      if (MonotonicNanos() >= until_ns) tracee.Release();
    });
    return Load(guest);
  }

  Status Load(GuestThread& guest) {
    RemoteLoader loader(guest, *image_, target_, library_, log_);
    const StatusOr<uintptr_t> entry = loader.Load();
    if (!entry.ok()) return entry.status();
    const auto result = static_cast<int>(
        guest.Call("the profiler", *entry, {kNativeAttachEntry, guest.Put(options_), 0}));
    if (!guest.status().ok()) return guest.status();
    if (result == kInForkedChild) {
      return Failure(
          "it was forked from a process that already had the profiler, which works only there; "
          "restart that parent without the profiler, and then attach to its children first");
    }
    return result == 0 ? OkStatus() : Failure("the profiler was loaded, but could not start");
  }

  // EPERM also means that the thread has ended, or has a tracer, if only for a moment.
  bool IsRefusal(pid_t tid) {
    constexpr int kEnough = 20;
    const std::string status = ReadProc(tid, "status");
    return StatusField(status, "TracerPid") == "0" &&
           !absl::StartsWith(StatusField(status, "State"), "Z") && ++refusals_ == kEnough;
  }

  std::nullopt_t Object(absl::string_view objection) {
    last_objection_ = objection;
    ++objections_[objection];
    return std::nullopt;
  }

  struct Seen {
    std::string line;
    absl::string_view objection;
  };

  const Target& target_;
  const pid_t pid_;
  const LibrarySource& library_;
  const std::string& options_;
  DeferredLog log_;

  StatusOr<ProcessImage> image_;
  std::optional<SafeMoments> moments_;  // Once the process has its libc.
  int64_t refreshed_ns_ = 0;
  Gadgets gadgets_;
  uintptr_t gadgets_source_ = 0;

  std::map<pid_t, Seen> seen_;
  std::map<absl::string_view, int> objections_;
  absl::string_view last_objection_;
  bool is_lasting_ = false;  // Whether that holds for as long as the thread's call does.
  int stops_ = 0;
  int refusals_ = 0;
};

Status About(const Target& target, const Status& status) {
  if (status.ok()) return status;
  return Status(absl::StrCat("cannot attach to process ", target.pid, ": ", status.message()),
                status.error());
}

}  // namespace

Status AttachNative(const Target& target, const std::string& library, const std::string& options,
                    Log& log) {
  const StatusOr<LibrarySource> source = LibrarySource::For(target, library);
  if (!source.ok()) return About(target, source.status());
  return About(target, Attachment(target, *source, options, log).Run());
}

Status CheckNativeAttach(const Target& target) {
  Status status = Inspect(target.pid, nullptr).status();
  status.Update(CheckState(target.pid));
  status.Update(CheckSeccompModes(target.pid));
  return About(target, status);
}

}  // namespace prof
