#include "cli/live/loan_terms.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>
#include <fcntl.h>
#include <linux/hw_breakpoint.h>
#include <sys/ioctl.h>

#include <cerrno>
#include <utility>

#include "base/counter_source.h"
#include "base/proc_text.h"
#include "cli/attach/namespaces.h"
#include "cli/attach/other_process.h"

namespace prof {
namespace {

std::string ReadIn(const Descriptor& folder, absl::string_view name) {
  return ReadProcFile(absl::StrCat(PathTo(folder), "/", name)).value_or("");
}

// The last of its ids is the one in its own namespace.
pid_t InnerIdOf(const Descriptor& thread) {
  const std::string status = ReadIn(thread, "status");
  absl::string_view ids = StatusField(status, "NSpid");
  if (ids.empty()) ids = StatusField(status, "Pid");
  pid_t id = 0;
  return absl::SimpleAtoi(ids.substr(ids.find_last_of(" \t") + 1), &id) ? id : 0;
}

Descriptor RefuseLoan(int error) {
  errno = error;
  return Descriptor();
}

}  // namespace

bool LoanTerms::TakesPerf(const Config& config) {
  if (config.counter) return config.counter->name.form != CounterName::kJavaMethod;
  return config.cpu && (config.cpu->engine == CpuEngineChoice::kBest ||
                        config.cpu->engine == CpuEngineChoice::kPerf);
}

StatusOr<std::unique_ptr<LoanTerms>> LoanTerms::DrawUp(const Target& target, const Config& config) {
  auto terms = std::make_unique<LoanTerms>();
  if (Status chosen = terms->ChooseEvent(config); !chosen.ok()) return chosen;
  terms->threads_ =
      Descriptor(open(ProcPath(target.pid, "task").c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
  terms->program_ = ReadIn(terms->OpenThread(target.pid), "auxv");
  PerfSampling trial = PerfSampling::OfCpuTime(kSecond);
  trial.event.disabled = 1;
  trial.user_only = terms->sampling_.user_only;
  const Descriptor event(OpenPerfEvent(trial, target.pid, 0));
  const int error = event ? 0 : errno;
  if (Status alive = CheckAlive(target); !alive.ok()) return alive;
  if (error == EACCES || error == EPERM || terms->program_.empty()) {
    return Failure(
        "prof may not open perf events for that process either; run it as root, or with "
        "CAP_PERFMON and CAP_SYS_PTRACE");
  }
  if (error != 0) return ErrnoToStatus(error, "perf_event_open");
  return terms;
}

Status LoanTerms::ChooseEvent(const Config& config) {
  if (!config.counter) {
    sampling_ = PerfSampling::OfCpuInterval(config.cpu.value_or(CpuConfig{}).interval_ns);
  } else {
    name_ = config.counter->name;
    // The process would choose the file, and the place in it.
    if (name_.form == CounterName::kUprobe)
      return Failure("uprobes are not lent; event=FUNCTION counts calls with a breakpoint");
    const StatusOr<perf_event_attr> event = AttributesOf(name_);
    if (!event.ok()) return event.status();
    sampling_ = {*event, config.counter->interval};
  }
  // The kernel then refuses a breakpoint at one of its own addresses.
  sampling_.user_only = config.user_only || sampling_.event.type == PERF_TYPE_BREAKPOINT;
  sampling_.cpu = config.target_cpu ? static_cast<int>(*config.target_cpu) : -1;
  return OkStatus();
}

std::optional<PerfSampling> LoanTerms::SamplingFor(const LoanRequest& request) const {
  // The agent tries an event on any CPU before it trusts it on one.
  if (request.cpu != sampling_.cpu && request.cpu != -1) return std::nullopt;
  PerfSampling sampling = sampling_;
  sampling.cpu = request.cpu;
  sampling.event.disabled = 1;
  if (name_.form != CounterName::kBreakpoint || name_.target.empty()) return sampling;
  const bool is_as_asked =
      name_.access != 0 ? request.access == name_.access
                        : request.access == HW_BREAKPOINT_X || request.access == HW_BREAKPOINT_RW;
  if (!is_as_asked || request.length > HW_BREAKPOINT_LEN_8) return std::nullopt;
  sampling.event.bp_addr = request.address;
  sampling.event.bp_len = request.length;
  sampling.event.bp_type = request.access;
  return sampling;
}

Descriptor LoanTerms::OpenThread(pid_t tid) const {
  return Descriptor(
      openat(threads_.get(), absl::StrCat(tid).c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
}

pid_t LoanTerms::OuterId(pid_t inner_tid) {
  const auto is_it = [&](pid_t tid) { return InnerIdOf(OpenThread(tid)) == inner_tid; };
  if (inner_tid <= 0) return 0;
  if (is_it(inner_tid)) return inner_tid;
  std::map<pid_t, pid_t> known = std::exchange(inner_ids_, {});
  pid_t found = 0;
  for (const pid_t tid : ListIds(PathTo(threads_))) {
    const pid_t inner = known.contains(tid) ? known[tid] : InnerIdOf(OpenThread(tid));
    if (inner == inner_tid && is_it(tid)) found = tid;
    inner_ids_[tid] = inner;
  }
  // An id that we remember may have passed to a new thread.
  if (found == 0) inner_ids_.clear();
  return found;
}

Descriptor LoanTerms::Grant(const LoanRequest& request) {
  if (request.what == LoanRequest::kKernelSymbols && !sampling_.user_only)
    return Descriptor(open("/proc/kallsyms", O_RDONLY | O_CLOEXEC));
  const std::optional<PerfSampling> sampling = SamplingFor(request);
  if (request.what != LoanRequest::kEvent || !sampling) return RefuseLoan(EPERM);
  const pid_t tid = OuterId(request.tid);
  const Descriptor thread = OpenThread(tid);
  if (!thread) return RefuseLoan(ESRCH);
  Descriptor event(OpenPerfEvent(*sampling, tid, request.cookie));
  if (!event) return event;
  // The id may have passed to a stranger meanwhile, or the process may have become a program with
  // more rights. A later exec ends the event.
  if (ReadIn(thread, "auxv") != program_) return RefuseLoan(ESRCH);
  if (ioctl(event.get(), PERF_EVENT_IOC_ENABLE, 0) != 0) return RefuseLoan(errno);
  return event;
}

}  // namespace prof
