// Carries out option strings: starts, stops and dumps the process's one recording.
// Context: never in a signal handler. Threads: any; commands take turns.
// Never destroyed, since hooks and other threads refer to it until the process is gone.
#pragma once

#include <jni.h>
#include <unistd.h>

#include <memory>
#include <mutex>
#include <string>

#include "agent/agent_log.h"
#include "agent/host.h"
#include "agent/recording.h"
#include "agent/writer_thread.h"
#include "base/status.h"
#include "control/config.h"
#include "host/java_launcher.h"

namespace prof {

// How the options reached us. The values are part of libprof_instance_v1.
enum class Entry : int { kPreload = 0, kJvmStart = 1, kJvmAttach = 2, kNativeAttach = 3 };

class Agent final : private LaunchObserver {
 public:
  // Logs any reply or error. `vm` is null outside a JVM. Returns false if the caller should be told
  // of a failure: after an attach, or under `strict`.
  bool Enter(Entry entry, absl::string_view options, JavaVM* vm);

  // Writes the last window, waiting only so long. Takes no lock that it could wait on for ever.
  void OnExit() noexcept;

 private:
  StatusOr<std::string> Execute(const Config& config, Entry entry);
  Status Resume(Config config, Entry entry);
  Status StartRecording(const Config& config, Entry entry, bool keep_data);
  Status Stop();
  StatusOr<std::string> Dump(const Config& request);
  std::string DescribeState();
  Status Reply(const Config& config, const std::string& text);

  void PrepareHost();
  Status ConnectJvm(JavaVM* vm);
  void BeforeVmStarts() noexcept override;
  void AfterVmStarts(JavaVM* vm) noexcept override;
  bool running() const { return recording_ != nullptr && recording_->running(); }

  const pid_t pid_ = getpid();
  AgentLog log_;
  Host host_{log_};

  std::timed_mutex mutex_;
  JavaVM* vm_ = nullptr;
  bool in_java_launcher_ = false;
  bool host_prepared_ = false;
  bool exited_ = false;
  // These outlive a stop, for a later dump or resume.
  OutputSettings output_;
  std::unique_ptr<WriterThread> writer_;
  std::unique_ptr<Recording> recording_;
};

}  // namespace prof
