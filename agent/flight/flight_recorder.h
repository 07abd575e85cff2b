// Runs the JVM's own Flight Recorder beside a recording, for `jfrsync`.
// Context: never in a signal handler. Does nothing without that option.
#pragma once

#include <memory>

#include "base/log.h"
#include "base/status.h"
#include "control/config.h"
#include "host/jvm.h"
#include "profile/batch.h"

namespace prof {

class FlightRecorder {
 public:
  FlightRecorder(const Config& config, Jvm& jvm, Log& log);
  ~FlightRecorder();

  // On the thread that starts the recording. The JVM may not be live yet. A process on probation is
  // told that it has none only with its first batch.
  Status Start(bool in_jvm, bool on_probation = false);

  // On the collector thread, for each batch before it is handed on. Unless `cut` is kNone, has
  // the JVM end its chunk, and waits for that for up to 3 s.
  enum class Cut : uint8_t { kNone, kAsked, kRotation, kEnd };
  void AddTo(Batch& batch, Cut cut);

  // On the collector thread, after the last batch; or on the starting one if the start fails.
  void Stop();

 private:
  class State;
  std::shared_ptr<State> state_;  // Null without the option.
};

}  // namespace prof
