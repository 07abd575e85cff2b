// What the kernel takes to deliver a signal and to return from it, which no handler can see. That
// differs severalfold between machines, so a thread of ours signals itself to find out, once.
// Context: never in a signal handler. Measuring needs private descriptors.
#pragma once

#include <cstdint>

namespace prof {

struct SignalPrices {
  int64_t plain_ns;
  int64_t perf_clock_ns;  // With its interrupt. The same as a plain one, until it is measured.
};

// Zeros until they have been measured.
SignalPrices KnownSignalPrices() noexcept;

// For a signal that one of our handlers has just had.
void MeasurePlainSignal(int signo);
// Only where perf is in use. Takes about a millisecond.
void MeasurePerfClockSignal();

}  // namespace prof
