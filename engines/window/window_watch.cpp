#include "engines/window/window_watch.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include <algorithm>
#include <vector>

#include "base/published.h"
#include "base/text.h"
#include "base/thread_local.h"
#include "engines/window/call_watch.h"
#include "host/fault_guard.h"
#include "host/fork.h"
#include "stacks/native/near_names.h"

namespace prof {
namespace {

// More would crowd the samples out of their buffer.
constexpr uint32_t kMostMarksASecond = 10'000;
constexpr int64_t kLibjvmPoll = 10 * kMillisecond;
constexpr char kNoSafepointSymbols[] =
    "ttsp: this JVM's libjvm.so has no symbols for safepoints; install its debug symbols (Debian "
    "and Ubuntu: openjdk-N-dbg, Red Hat: java-N-openjdk-debuginfo), or use a build that keeps them";

PROF_WIPED_AT_FORK Published<WindowWatch> running_watch;
PROF_THREAD_LOCAL bool has_noted_own_tid = false;

// A child of vfork or posix_spawn would leave its own id behind as that of its parent's thread.
pid_t TidOfWatchedCaller() noexcept {
  if (!has_noted_own_tid && !InOwnProcess()) return 0;
  has_noted_own_tid = true;
  return CurrentTid();
}

}  // namespace

Status WindowWatch::Prepare() {
  if (settings_.is_safepoint && !settings_.in_jvm) return Failure("ttsp: this process is no JVM");
  if (!settings_.only_marks) context_.recorder.gate().Enforce();
  InstallFaultGuard();
  // The `java` launcher has yet to load it.
  awaits_libjvm_ = settings_.in_jvm && context_.jvm.vm() == nullptr && !HasLibjvm();
  return awaits_libjvm_ ? OkStatus() : Install();
}

void WindowWatch::Start() {
  is_started_ = true;
  marks_.Limit(kMostMarksASecond, MonotonicNanos());
  if (settings_.begin.empty()) context_.recorder.gate().Open();
  running_watch.Publish(this);
}

int64_t WindowWatch::Tend(int64_t now_ns) {
  if (!awaits_libjvm_) return INT64_MAX;
  if (!HasLibjvm()) return now_ns + kLibjvmPoll;
  awaits_libjvm_ = false;
  if (const Status status = Install(); !status.ok()) context_.log.Error(status.message());
  return INT64_MAX;
}

void WindowWatch::Stop() {
  if (std::exchange(is_installed_, false)) RestoreCode();
  if (!std::exchange(is_started_, false)) return;
  running_watch.Withdraw();
  EndWindow(0);
}

std::string WindowWatch::Describe() const {
  if (settings_.only_marks) return "";
  if (settings_.is_safepoint) return "only on the way to safepoints";
  return absl::StrCat("only", settings_.begin.empty() ? "" : " from ", Excerpt(settings_.begin),
                      settings_.end.empty() ? "" : " until ", Excerpt(settings_.end));
}

void WindowWatch::OnCall(uintptr_t site) noexcept {
  const Published<WindowWatch>::Borrow watch(running_watch);
  if (!watch) return;
  if (site == watch->begin_site_.load()) watch->context_.recorder.gate().Open();
  if (site == watch->end_site_.load()) watch->EndWindow(TidOfWatchedCaller());
}

void WindowWatch::EndWindow(pid_t tid) noexcept {
  SampleRecorder& recorder = context_.recorder;
  const std::optional<int64_t> start_ns = recorder.gate().Close();
  if (!start_ns) return;
  if (!marks_.Keeps(MonotonicNanos())) return recorder.DropEpisode();
  recorder.RecordEpisode(EpisodeKind::kWindow, *start_ns, tid);
}

bool WindowWatch::HasLibjvm() const {
  context_.modules.Refresh();
  return std::ranges::any_of(context_.modules.Loaded(), [](const auto& module) {
    return module->path.ends_with("/libjvm.so");
  });
}

Status WindowWatch::Install() {
  RestoreCode();  // What the parent of a forked child had changed.
  context_.modules.Refresh();
  std::vector<CodeChange> changes;
  for (const auto& [option, name] :
       {std::pair("begin", &settings_.begin), std::pair("end", &settings_.end)}) {
    if (name->empty()) continue;
    StatusOr<CodeChange> change = ChangeFor(option, *name);
    if (!change.ok()) return change.status();
    changes.push_back(*std::move(change));
  }
  const CodeChange& first = changes.front();
  const CodeChange& last = changes.back();
  if (changes.size() > 1 && first.address < last.address + last.bytes.size() &&
      last.address < first.address + first.bytes.size()) {
    return Failure("begin and end must be different functions, and these two share their code");
  }
  if (const Status swapped = SwapCode(changes); !swapped.ok()) {
    return Failure(
        absl::StrCat(settings_.is_safepoint ? "ttsp: " : "begin and end: ", swapped.message()));
  }
  is_installed_ = true;
  if (!settings_.end.empty()) end_site_.store(last.address);
  if (!settings_.begin.empty()) begin_site_.store(first.address);
  return OkStatus();
}

StatusOr<CodeChange> WindowWatch::ChangeFor(const char* option, const std::string& name) const {
  const auto refuse = [&](const auto&... cause) {
    return Failure(
        absl::StrCat(settings_.is_safepoint ? "ttsp" : absl::StrCat(option, "=", Excerpt(name)),
                     ": ", cause...));
  };
  if (name == "__tls_get_addr") return refuse("the profiler needs that function to watch another");
  const StatusOr<FoundSymbol> symbol = FindLoadedSymbol(context_.modules, name);
  if (!symbol.ok()) {
    if (settings_.is_safepoint) return Failure(kNoSafepointSymbols);
    const std::vector<std::string> near = NearFunctionNames(context_.modules, name);
    return refuse(symbol.status().message(),
                  near.empty() ? "" : "; did you mean " + absl::StrJoin(near, " or ") + "?");
  }
  if (!symbol->is_function) return refuse("it is a variable");
  if (symbol->file_offset == 0) return refuse("its code is in no file, but in the kernel's vDSO");
  StatusOr<CodeChange> change = PrepareCallWatch(*symbol, OnCall);
  if (!change.ok()) return refuse(change.status().message());
  return change;
}

}  // namespace prof
