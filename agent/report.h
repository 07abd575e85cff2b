// The answers to `status`, `metrics` and `list`. Context: allocates; never in a signal handler.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "agent/budget.h"
#include "output/push/queue.h"
#include "output/window_writer.h"
#include "profile/batch.h"

namespace prof {

// Tools that drive async-profiler look for these two messages, to the letter.
inline constexpr char kNotActive[] = "Profiler is not active";
inline constexpr char kAlreadyStarted[] = "Profiler already started";

// Of one recording, so far.
struct RecordingCounts {
  Tallies tallies{};
  // Of the dropped samples, by kind, those that the disk had no time for.
  std::array<uint64_t, kEventKindCount> dropped_for_disk{};
  std::array<uint64_t, kEventKindCount> dropped_for_limit{};  // By `ratelimit`.
  Cost cost;
  Slowdowns slowdowns{};  // Those in force.
  uint64_t dropped_spans = 0;
  size_t collector_bytes = 0;
  size_t symbol_bytes = 0;  // Which `memlimit` does not cap.
};

// The running recording, or else the last one.
struct AgentState {
  uint32_t pid = 0;
  bool is_running = false;
  int64_t elapsed_ns = 0;
  std::string options;
  std::vector<EngineInfo> engines;
  RecordingCounts counts;
  double budget = 0;
  size_t memory_limit = 0;
  size_t buffer_bytes = 0;
  size_t backlog_bytes = 0;
  std::string file;  // The pattern.
  WindowWriter::Counts output;
  std::string destination;  // Empty without push.
  PushCounts push;
  uint64_t warnings = 0;  // These three since the library was loaded.
  uint64_t errors = 0;
  uint64_t label_overflows = 0;
};

std::string StatusText(const AgentState& state);
std::string StatusJson(const AgentState& state);
// In Prometheus's text format.
std::string MetricsText(const AgentState& state);

}  // namespace prof
