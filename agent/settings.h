// Translates the user's options, and the state of the process, into what each part needs.
// Context: allocates; never in a signal handler.
#pragma once

#include <algorithm>
#include <cstddef>

#include "control/config.h"
#include "engines/counter/counter_engine.h"
#include "engines/cpu/cpu_engine.h"
#include "engines/window/window_watch.h"
#include "output/settings.h"
#include "profile/batch.h"
#include "stacks/stack_walker.h"

namespace prof {

// How `memlimit` is shared out. The rest is for what a table needs while it doubles.
struct MemoryShares {
  // Pushing and looking back each take a quarter first, if they are used.
  explicit MemoryShares(const Config& config)
      : MemoryShares(config.memory_limit / 4 *
                         (4 - (config.push.backend ? 1 : 0) - (config.lookback_ns ? 1 : 0)),
                     config.memory_limit / 4) {}
  MemoryShares(size_t limit, size_t quarter)
      : sample_buffer(limit / 8),
        collector(limit / 6),
        backlog(limit / 8),
        window(limit / 5),
        taps(limit / 16),
        live_stacks(limit / 16),
        live_samples(static_cast<uint32_t>(std::min<size_t>(limit / 1024, 1 << 22))),
        push_window(quarter / 2),
        push_queue(quarter / 4),
        lookback(quarter) {}

  size_t sample_buffer;
  size_t collector;
  size_t backlog;  // Batches that wait for the disk; with no file, samples with their times.
  size_t window;
  size_t taps;  // What waits for `prof` to read it.
  size_t live_stacks;
  uint32_t live_samples;  // A number, at about 100 bytes each.
  size_t push_window;     // The one that is being packed.
  size_t push_queue;
  size_t lookback;
};

WalkSettings WalkSettingsFor(const Config& config);
CpuSettings CpuSettingsFor(const Config& config);
// For its counter, or else for its CPU time.
CounterSettings CounterSettingsFor(const Config& config);
WindowSettings WindowSettingsFor(const Config& config, bool in_jvm);
// Outside a JVM, the limits for `alloc` and `lock` are those of the native ones.
void ApplyRateLimits(const Config& config, bool in_jvm, SampleRecorder& recorder);

// These three need private descriptors. The host must be waiting for the first.
Surroundings CaptureSurroundings();
// All but the JVM and the engines.
Source DescribeProcess(const Config& config, const Surroundings& surroundings);
// Changes when the main thread gets a seccomp filter, or /proc goes out of sight.
std::string DescribeConfinement();

// Whether `only` lets this program be profiled.
bool IsProgramWanted(const Config& config);

// Empty if it is not known.
std::string CurrentFolder();

}  // namespace prof
