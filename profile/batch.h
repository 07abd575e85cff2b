// The unit in which profile data flows: some samples, and the definitions they newly need.
// Context: allocates; never in a signal handler.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "profile/definitions.h"
#include "profile/event.h"

namespace prof {

struct Sample {
  int64_t time_ns = 0;  // Since the epoch. May lie a little before its batch's start.
  uint64_t weight = 0;  // The ns or bytes that all `count` samples stand for together.
  uint32_t count = 1;   // More than 1 when several intervals passed before one signal.
  StackId stack = 0;
  ThreadId thread = 0;
  EventKind kind = EventKind::kCpu;
};

struct EngineInfo {
  EventKind kind = EventKind::kCpu;
  std::string name;       // "perf", "ctimer", "itimer"
  uint64_t interval = 0;  // In the unit of the kind's weight.
  std::string note;       // Why this engine and not a better one, if that is so.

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

  friend bool operator==(const Source&, const Source&) = default;
};

struct Batch {
  // Never null. A new pointer means a change, as when a preloaded library finds its JVM.
  std::shared_ptr<const Source> source;
  // The time covered, since the epoch.
  int64_t start_ns = 0;
  int64_t end_ns = 0;
  // If set, all earlier ids are void and `added` counts from 0 again. The first batch of a window
  // always has it set, and a later one may.
  bool restarts_ids = false;
  // Their ids follow on from those of earlier batches.
  Definitions added;
  std::vector<Sample> samples;  // In no particular order.
  Tallies tallies{};            // For this batch alone.
};

}  // namespace prof
