#include "cli/input/slow_spans.h"

#include <algorithm>

namespace prof {

// A virtual thread has many tids, and a platform thread's Java id may be learnt late.
SlowSpans::Key SlowSpans::KeyOf(const Source& source, const Thread& thread) {
  return {source.host, source.pid, IsVirtual(thread) ? ~thread.java_id : int64_t{thread.tid}};
}

void SlowSpans::Add(const Batch& batch) {
  if (batch.restarts_ids) threads_.clear();
  threads_.insert(threads_.end(), batch.added.threads.begin(), batch.added.threads.end());
  for (const Span& span : batch.spans) {
    has_seen_spans_ = true;
    if (span.length_ns <= least_ns_) continue;
    ranges_[KeyOf(*batch.source, threads_[span.thread])].push_back(
        {span.end_ns - span.length_ns, span.end_ns});
  }
}

void SlowSpans::Finish() {
  for (auto& [key, ranges] : ranges_) {
    std::ranges::sort(ranges, {}, &TimeRange::start_ns);
    size_t last = 0;
    for (const TimeRange range : ranges) {
      if (range.start_ns > ranges[last].end_ns) {
        ranges[++last] = range;
      } else {
        ranges[last].end_ns = std::max(ranges[last].end_ns, range.end_ns);
      }
    }
    ranges.resize(last + 1);
  }
}

std::span<const TimeRange> SlowSpans::Of(const Source& source, const Thread& thread) const {
  const auto found = ranges_.find(KeyOf(source, thread));
  return found != ranges_.end() ? std::span<const TimeRange>(found->second)
                                : std::span<const TimeRange>();
}

}  // namespace prof
