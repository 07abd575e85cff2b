#include "engines/span_sink.h"

#include <algorithm>
#include <atomic>

#include "base/clock.h"
#include "base/published.h"
#include "base/random.h"
#include "base/saved_errno.h"
#include "base/thread_local.h"
#include "host/fork.h"

namespace prof {
namespace {

PROF_WIPED_AT_FORK Published<SpanSink> open_sink;
// 0 while there is none. Most spans are passed over without touching what threads share.
PROF_WIPED_AT_FORK std::atomic<int64_t> open_threshold_ns{0};
PROF_THREAD_LOCAL uint64_t draws = 0;

}  // namespace

void SpanSink::Open() noexcept {
  open_sink.Publish(this);
  open_threshold_ns.store(std::max<int64_t>(threshold_ns_, 1));
}

void SpanSink::Close() noexcept {
  open_threshold_ns.store(0);
  open_sink.Withdraw();
}

void SpanSink::Report(const ThreadContext& context, int64_t virtual_id,
                      int64_t length_ns) noexcept {
  const int64_t threshold_ns = open_threshold_ns.load(std::memory_order_relaxed);
  if (threshold_ns == 0 || length_ns <= 0) return;
  const double draw =
      Random(uint64_t{static_cast<uint32_t>(CurrentTid())} << 40 ^ ++draws).Fraction();
  if (draw * static_cast<double>(threshold_ns) >= static_cast<double>(length_ns)) return;
  const SavedErrno saved_errno;
  const Published<SpanSink>::Borrow sink(open_sink);
  if (!sink) return;
  const RawSample span{.weight = static_cast<uint64_t>(std::max(length_ns, threshold_ns)),
                       .size = static_cast<uint64_t>(length_ns),
                       .is_span = true,
                       .work = Work{{context.labels}, virtual_id}};
  sink->recorder_.Record(span, CurrentTid(), [](FrameList&) {});
}

}  // namespace prof
