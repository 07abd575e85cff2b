// The unit in which profile data flows: some samples, and the definitions they newly need.
// Context: allocates; never in a signal handler.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "profile/cost.h"
#include "profile/definitions.h"
#include "profile/event.h"
#include "profile/vitals.h"

namespace prof {

// In 2116. Keeps the arithmetic on times from any file in range.
constexpr int64_t kLatestTime = INT64_MAX / 2;

constexpr bool EndsByLatestTime(uint64_t start_ns, uint64_t duration_ns) {
  constexpr auto kLatest = static_cast<uint64_t>(kLatestTime);
  return start_ns <= kLatest && duration_ns <= kLatest - start_ns;
}

struct Sample {
  int64_t time_ns = 0;  // Since the epoch. When it ended, if it took time. May precede its batch.
  uint64_t weight = 0;  // The ns, bytes or events that all `count` samples stand for together.
  uint64_t count = 1;   // More than 1 when several intervals passed before one signal.
  // These three are for allocations, lock waits and traced calls.
  uint64_t size = 0;     // Of this very one, in the weight's unit; so it stands for weight / size.
  uint64_t address = 0;  // Of a native block, or of a lock.
  ThreadId holder = kNoThread;  // Of the lock when the wait began.
  StackId stack = 0;            // For Java's allocations and locks, the leaf is the class.
  ThreadId thread = 0;
  EventKind kind = EventKind::kCpu;
  ThreadState state = ThreadState::kRunning;
  LabelsId labels = kNoLabels;
};

// An operation that the program has timed. Its name is its label kSpanLabel.
struct Span {
  int64_t end_ns = 0;  // Since the epoch.
  int64_t length_ns = 0;
  int64_t weight_ns = 0;  // A short one stands for weight / length of its like.
  ThreadId thread = 0;
  LabelsId labels = kNoLabels;
};

struct EngineInfo {
  EventKind kind = EventKind::kCpu;
  std::string name;       // "perf", "ctimer", "jvmti"; empty if it could not run.
  uint64_t interval = 0;  // In the unit of the kind's weight. For locks, the threshold.
  std::string note;       // Why this engine and not a better one, if that is so.
  std::string event;  // What the user called it: in a native process, kNativeAlloc may be "alloc".
  bool live = false;  // There are snapshots of LiveKindOf(kind).

  friend bool operator==(const EngineInfo&, const EngineInfo&) = default;
};

// Where samples came from, and how they were taken.
struct Source {
  std::string program;
  uint32_t pid = 0;
  std::string host;
  std::string os;  // "Linux 6.1.0 x86_64"
  uint32_t cpus = 0;
  std::string jvm_name;  // Both empty outside a JVM.
  std::string jvm_version;
  std::string command_line;  // Empty unless asked for, since it may hold secrets.
  std::string options;
  std::string profiler_version;
  std::vector<EngineInfo> engines;
  Labels labels;  // Of all its samples.

  friend bool operator==(const Source&, const Source&) = default;
};

class JvmChunks;

struct Batch {
  // Never null. A new pointer means a change, as when a preloaded library finds its JVM.
  std::shared_ptr<const Source> source;
  // The time covered, since the epoch.
  int64_t start_ns = 0;
  int64_t end_ns = 0;
  // Holds the live allocations at `end_ns`, each timed when it was made, and replaces the process's
  // last snapshot. It has `restarts_ids`, and so does the batch after it.
  bool is_snapshot = false;
  // If set, all earlier ids are void and `added` counts from 0 again. The first batch of a window
  // always has it set, and a later one may.
  bool restarts_ids = false;
  // Their ids follow on from those of earlier batches.
  Definitions added;
  std::vector<Sample> samples;  // In no particular order.
  Tallies tallies{};            // For this batch alone.
  std::vector<Span> spans;
  Cost cost;  // For this batch alone.
  std::vector<Vitals> vitals;
  std::vector<Episode> episodes;
  std::vector<Neighbour> neighbours;
  // When the monotonic clock read 0, since the epoch; 0 if that is not known.
  int64_t monotonic_zero_ns = 0;
  // With `jfrsync`: what the JVM's own recorder has finished since the last batch that had some.
  std::shared_ptr<const JvmChunks> jvm_chunks;
};

}  // namespace prof
