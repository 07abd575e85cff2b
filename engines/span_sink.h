// Takes the spans that the program reports into a recording. One that is shorter than the threshold
// is kept with a chance in proportion to its length, and then weighs the threshold.
// Context: Report() never waits or allocates; the rest is not for a signal handler. One at a time.
#pragma once

#include <cstdint>

#include "engines/sample_recorder.h"

namespace prof {

class SpanSink {
 public:
  SpanSink(SampleRecorder& recorder, int64_t threshold_ns)
      : recorder_(recorder), threshold_ns_(threshold_ns) {}

  void Open() noexcept;
  // On return nothing more is recorded.
  void Close() noexcept;

  // For a span of the calling thread that ends now. `context` has its name. Any thread, at any
  // time.
  static void Report(const ThreadContext& context, int64_t virtual_id, int64_t length_ns) noexcept;

 private:
  SampleRecorder& recorder_;
  const int64_t threshold_ns_;
};

}  // namespace prof
