// Samples another thread, whatever it is doing, without disturbing it.
// Context: never in a signal handler. One for each recording; it does nothing until first used.
#pragma once

#include <cstdint>
#include <memory>

#include "engines/engine.h"
#include "profile/sample_buffer.h"

namespace prof {

class ThreadViewer;

class ThreadProbe {
 public:
  // `context` is not used before the first call of another method. `signal` is the user's choice
  // for timers, or 0.
  ThreadProbe(const EngineContext& context, int signal);
  ~ThreadProbe();

  // On the monitor thread. Records `sample` for that thread with its stack and state: now if it is
  // blocked, and otherwise soon. If no stack can be had, the weight is recorded all the same.
  void Sample(pid_t tid, RawSample sample);

  // As in Engine; the recording calls each after those of the engines.
  int64_t Tend(int64_t now_ns);
  void Flush(int64_t now_ns);
  void Stop();

  // For an engine that follows threads from one look to the next.
  ThreadViewer& viewer() { return *viewer_; }

 private:
  const EngineContext& context_;
  std::unique_ptr<ThreadViewer> viewer_;
};

}  // namespace prof
