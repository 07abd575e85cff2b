#include "engines/cpu/cpu_engine.h"

#include <absl/strings/str_cat.h>

#include "base/perf_event.h"
#include "base/perf_policy.h"
#include "engines/cpu/process_cpu_engine.h"
#include "engines/cpu/thread_cpu_engine.h"
#include "engines/cpu_timer.h"
#include "engines/perf_rehearsal.h"
#include "host/proc_files.h"

namespace prof {
namespace {

// The probe comes last, since it is the one step that could get the process killed.
std::string WhyNotPerf(bool is_lent) {
  std::string why = WhyPerfIsRisky(KernelRelease());
  if (why.empty()) why = WhySigtrapIsGone();
  if (why.empty()) why = WhyPerfIsRiskyInThread(ReadThreadStatus(), is_lent);
  if (why.empty() && !is_lent) why = WhyPerfIsRefused(ProbePerf());
  return why;
}

Status InsistOnPerf(bool is_lent, Log& log) {
  std::string why = WhyKernelLacksPerfSignals(KernelRelease());
  if (why.empty()) why = WhySigtrapIsGone();
  if (why.empty() && !is_lent) why = WhyAskingForPerfIsFatal();
  if (why.empty() && !is_lent) why = WhyPerfIsRefused(ProbePerf());
  if (!why.empty()) {
    return Failure(absl::StrCat("event=cpu-clock: ", why, "; event=cpu works without perf"));
  }
  if (const std::string risk = WhyPerfIsRisky(KernelRelease()); !risk.empty()) {
    log.Warn(absl::StrCat("event=cpu-clock: ", risk, "; event=cpu avoids that"));
  }
  return OkStatus();
}

}  // namespace

StatusOr<std::unique_ptr<Engine>> MakeCpuEngine(CpuSettings settings,
                                                const EngineContext& context) {
  const bool is_process_timer =
      settings.source == CpuSource::kProcessTimer && !settings.beside_wall;
  const StatusOr<int> signo = ChooseTimerSignal(
      settings.signal, is_process_timer ? TimerTarget::kProcess : TimerTarget::kThread);
  if (!signo.ok()) return signo.status();
  settings.signal = *signo;

  std::unique_ptr<PerfLoan> loan = PerfLoan::Take(settings.lender, context.log);
  std::string note;
  switch (settings.source) {
    case CpuSource::kProcessTimer:
      if (is_process_timer) return std::make_unique<ProcessCpuEngine>(settings, context);
      // Both come on a tick, and the kernel hands the process's to a thread not busy with the
      // other.
      note = "wall's signals would divert itimer's to other threads";
      settings.source = CpuSource::kThreadTimers;
      break;
    case CpuSource::kPerf:
      if (Status status = InsistOnPerf(loan != nullptr, context.log); !status.ok()) return status;
      break;
    case CpuSource::kBest:
      note = WhyNotPerf(loan != nullptr);
      if (loan != nullptr && !note.empty())
        context.log.Warn(absl::StrCat("fdtransfer: ", note, "; event=cpu-clock insists on perf"));
      if (!note.empty()) settings.source = CpuSource::kThreadTimers;
      break;
    case CpuSource::kThreadTimers:
      break;
  }
  if (settings.source == CpuSource::kThreadTimers) loan = nullptr;
  return std::make_unique<ThreadCpuEngine>(settings, std::move(note), context, std::move(loan));
}

}  // namespace prof
