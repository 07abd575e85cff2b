// One jdk.jfr.Recording, from which finished chunks are taken while it runs.
// Context: on one thread that is attached to the JVM, and may wait on it for any time.
// At exit the JDK stops it and deletes its chunks before an agent is told, so it always has a
// destination, to which the JDK first writes what we have not taken.
#pragma once

#include <jni.h>

#include <cstdint>
#include <string>
#include <vector>

#include "agent/flight/flight_calls.h"
#include "agent/flight/flight_settings.h"
#include "base/status.h"

namespace prof {

class JavaRecording {
 public:
  explicit JavaRecording(JNIEnv& jni) : jni_(jni), lasting_(jni) {}

  // Wakes the JVM's recorder. The rest may be called only if this succeeds.
  Status FindRecorder();
  std::string TemporaryFolder();
  // Those that `settings` names and that the JVM does not know so far, each with a guess at what
  // was meant, if there is one.
  struct Unknown {
    std::string name;
    std::string guess;
  };
  std::vector<Unknown> UnknownEvents(const FlightSettings& settings);
  // Fails if the program has a recording that ours would take events from.
  Status CheckHarmless();
  bool IsJvmExiting();

  // The rest may be called only if this succeeds.
  Status Start(const FlightSettings& settings, const std::string& destination);
  // By the JDK at exit, or by a user. Its last chunks are then in the destination.
  bool IsClosed();
  // Of the chunks that the JDK has finished by itself.
  uint64_t FinishedBytes();
  // These two end the open chunk, and move the finished ones to a new file. Some may come twice.
  Status Cut(const std::string& path);
  Status End(const std::string& path);

 private:
  class Locked;

  StatusOr<jobject> SettingsMap(const FlightSettings& settings, FlightCalls& calls);
  std::vector<std::string> EventNames();
  bool IsInState(jobject recording, const char* state);
  Status CopyChunks(jobject stopped, const std::string& path);
  void Close(jobject recording);

  JNIEnv& jni_;
  FlightCalls lasting_;  // Has the frame of these three.
  jobject recorder_ = nullptr;
  jobject lock_ = nullptr;
  jobject recording_ = nullptr;
  std::string destination_;
};

}  // namespace prof
