#include "base/perf_event.h"

#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <climits>

#include "base/clock.h"

namespace prof {

int OpenPerfTimer(pid_t tid, int64_t interval_ns, uint64_t cookie) {
  perf_event_attr attributes{};
  attributes.size = sizeof attributes;
  attributes.type = PERF_TYPE_SOFTWARE;
  attributes.config = PERF_COUNT_SW_CPU_CLOCK;
  attributes.sample_period = interval_ns;
  attributes.sample_type = PERF_SAMPLE_CALLCHAIN;
  attributes.exclude_callchain_user = 1;
  attributes.sigtrap = 1;
  attributes.remove_on_exec = 1;
  attributes.sig_data = cookie;
  // Nobody polls the ring, so wake-ups should be as rare as they can be.
  attributes.watermark = 1;
  attributes.wakeup_watermark = UINT32_MAX;
  return static_cast<int>(
      syscall(SYS_perf_event_open, &attributes, tid, -1, -1, PERF_FLAG_FD_CLOEXEC));
}

int ProbePerf() {
  // The kernel checks the attributes and our rights before it looks for this impossible thread.
  OpenPerfTimer(INT_MAX, kSecond, 0);
  return errno == ESRCH ? 0 : errno;
}

}  // namespace prof
