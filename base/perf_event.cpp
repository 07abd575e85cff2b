#include "base/perf_event.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <climits>

#include "base/clock.h"

namespace prof {

PerfSampling PerfSampling::OfCpuTime(int64_t interval_ns) {
  return {{.type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_CPU_CLOCK},
          static_cast<uint64_t>(interval_ns)};
}

int OpenPerfEvent(const PerfSampling& sampling, pid_t tid, uint64_t cookie) {
  perf_event_attr attributes = sampling.event;
  attributes.size = sizeof attributes;
  attributes.sample_period = sampling.interval;
  attributes.exclude_kernel = sampling.user_only ? 1 : 0;
  attributes.sample_type = PERF_SAMPLE_CALLCHAIN;
  attributes.exclude_callchain_user = 1;
  attributes.sigtrap = 1;
  attributes.remove_on_exec = 1;
  attributes.sig_data = cookie;
  // Nobody polls the ring, so wake-ups should be as rare as they can be.
  attributes.watermark = 1;
  attributes.wakeup_watermark = UINT32_MAX;
  return static_cast<int>(
      syscall(SYS_perf_event_open, &attributes, tid, sampling.cpu, -1, PERF_FLAG_FD_CLOEXEC));
}

int ProbePerf() {
  // The kernel checks the attributes and our rights before it looks for this impossible thread.
  OpenPerfEvent(PerfSampling::OfCpuTime(kSecond), INT_MAX, 0);
  return errno == ESRCH ? 0 : errno;
}

}  // namespace prof
