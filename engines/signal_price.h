// What the kernel takes for a signal, and to carry a perf event through a context switch. No
// handler can see that, and it differs severalfold between machines, so a thread of ours tries it,
// once. Context: never in a signal handler. Measuring needs private descriptors.
#pragma once

#include <cstdint>

namespace prof {

struct SignalPrices {
  int64_t plain_ns;
  int64_t perf_clock_ns;  // With its interrupt. The same as a plain one, until it is measured.
  int64_t perf_switch_ns;
};

// Zeros until they have been measured.
SignalPrices KnownSignalPrices() noexcept;

// For a signal that one of our handlers has just had.
void MeasurePlainSignal(int signo);
// Only where perf is in use. Takes a few milliseconds, and sleeps for most of them.
void MeasurePerfClock();

}  // namespace prof
