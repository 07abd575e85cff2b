// The way from an engine into the sample buffer: adds the time, the thread and the stack.
// Context: safe in a signal handler. Threads: any.
#pragma once

#include <ucontext.h>

#include <cstdint>
#include <span>

#include "host/thread_record.h"
#include "profile/sample_buffer.h"
#include "stacks/stack_walker.h"

namespace prof {

class SampleRecorder {
 public:
  SampleRecorder(SampleBuffer& buffer, const StackWalker& walker)
      : buffer_(buffer), walker_(walker) {}

  // From a signal handler, for the calling thread. `kernel_pcs`, leaf first, go on top.
  void RecordInterrupted(RawSample sample, ThreadRecord& thread, ucontext_t& context,
                         std::span<const uint64_t> kernel_pcs = {}) noexcept;

  // For weight that has no stack. `literal` says why, as "[unsampled: reason]".
  void RecordUnsampled(RawSample sample, ThreadRecord& thread, const char* literal) noexcept;

 private:
  SampleBuffer& buffer_;
  const StackWalker& walker_;
};

}  // namespace prof
