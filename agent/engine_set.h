// The engines that a recording's options ask for. One that cannot run is reported, and the others
// go on. Context: never in a signal handler; see Engine for which thread calls what.
#pragma once

#include <array>
#include <atomic>
#include <bitset>
#include <memory>
#include <string>
#include <vector>

#include "agent/budget.h"
#include "control/config.h"
#include "engines/engine.h"
#include "engines/probe/thread_viewer.h"
#include "engines/window/window_watch.h"

namespace prof {

class EngineSet {
 public:
  struct Parts {
    ThreadRegistry& threads;
    Modules& modules;
    Jvm& jvm;
    SampleRecorder& recorder;
    LiveTickets& tickets;
    Wakeup& monitor;
    Log& log;
    uint64_t seed;
    CostMeter& costs;
  };

  EngineSet(const Parts& parts, int signal);

  // These fail only if no engine is left, if a window cannot be watched, or under `strict`.
  Status Make(const Config& config, bool in_jvm);
  Status Start();

  int64_t Tend(int64_t now_ns);
  void Flush(int64_t now_ns);
  // Whether any engine wants its samples named before Stop().
  bool Hush();
  // Idempotent.
  void Stop();

  // Any thread. It takes effect with the next Tend() or Flush().
  void SlowDown(const Slowdowns& slowdowns);
  Slowdowns most_slowdowns() const;

  // Of those that failed too, with no name and the cause as their note.
  std::vector<EngineInfo> infos() const;

 private:
  struct Member {
    EventKind kind;
    std::string event;
    std::unique_ptr<Engine> engine;
    Status status;
    bool started = false;
    uint32_t slowdown = 1;
  };

  Status Verdict() const;
  // On the monitor thread, for each engine that runs, and at its cost.
  void ForEachStarted(absl::FunctionRef<void(Engine&)> work);

  const EngineContext context_;
  ThreadViewer viewer_;
  std::unique_ptr<WindowWatch> window_;  // Null without `begin` or `end`.
  std::vector<Member> members_;
  std::array<std::atomic<uint32_t>, kEventKindCount> wanted_slowdowns_{};
  bool has_budget_ = false;
  bool strict_ = false;
  bool live_ = false;
  bool viewer_stopped_ = false;
};

// "cpu every 10ms (perf), alloc every 512k (jvmti)"
std::string DescribeEngines(const std::vector<EngineInfo>& engines);

// The kinds of the engines that `config` asks for.
std::bitset<kEventKindCount> EnginesFor(const Config& config, bool in_jvm);

// The events in `wanted` that a running recording does not give, as "alloc, live"; or empty.
std::string WhatIsMissing(const Config& wanted, const Config& running,
                          const std::vector<EngineInfo>& engines, bool in_jvm);
// Whether it also takes them just as `wanted` says.
bool IsTakenAlike(const Config& wanted, const Config& running, bool in_jvm);

}  // namespace prof
