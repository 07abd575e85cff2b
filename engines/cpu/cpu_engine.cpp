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
std::string WhyNotPerf() {
  std::string why = WhyPerfIsRisky(KernelRelease());
  if (why.empty()) why = WhySigtrapIsGone();
  if (why.empty()) why = WhyPerfIsRiskyInThread(ReadThreadStatus());
  if (why.empty()) why = WhyPerfIsRefused(ProbePerf());
  return why;
}

Status InsistOnPerf(Log& log) {
  std::string why = WhyKernelLacksPerfSignals(KernelRelease());
  if (why.empty()) why = WhySigtrapIsGone();
  if (why.empty()) why = WhyAskingForPerfIsFatal();
  if (why.empty()) why = WhyPerfIsRefused(ProbePerf());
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
  const StatusOr<int> signo = ChooseTimerSignal(settings.signal);
  if (!signo.ok()) return signo.status();
  settings.signal = *signo;

  std::string note;
  switch (settings.source) {
    case CpuSource::kProcessTimer:
      if (!settings.beside_wall) return std::make_unique<ProcessCpuEngine>(settings, context);
      // Both come on a tick, and the kernel hands the process's to a thread not busy with the
      // other.
      note = "wall's signals would divert itimer's to other threads";
      settings.source = CpuSource::kThreadTimers;
      break;
    case CpuSource::kPerf:
      if (Status status = InsistOnPerf(context.log); !status.ok()) return status;
      break;
    case CpuSource::kBest:
      note = WhyNotPerf();
      if (!note.empty()) settings.source = CpuSource::kThreadTimers;
      break;
    case CpuSource::kThreadTimers:
      break;
  }
  return std::make_unique<ThreadCpuEngine>(settings, std::move(note), context);
}

}  // namespace prof
