// Carries out option strings: starts, stops and dumps the process's one recording.
// Context: never in a signal handler. Threads: any; commands take turns.
// Never destroyed, since hooks and other threads refer to it until the process is gone. A forked
// child that is followed gets a new one.
#pragma once

#include <jni.h>
#include <unistd.h>

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "agent/agent_log.h"
#include "agent/charter.h"
#include "agent/host.h"
#include "agent/push/pusher.h"
#include "agent/recording.h"
#include "agent/remote/control_socket.h"
#include "agent/report.h"
#include "agent/writer_thread.h"
#include "base/status.h"
#include "control/config.h"
#include "host/confinement.h"
#include "host/java_launcher.h"
#include "host/process_hooks.h"

namespace prof {

// How the options reached us. The values are part of libprof_instance_v1.
enum class Entry : int {
  kPreload = 0,
  kJvmStart = 1,
  kJvmAttach = 2,
  kNativeAttach = 3,
  kCall = 4
};

class Agent final : private LaunchObserver, private ProcessObserver {
 public:
  Agent();
  // Null if there has been none. In a child that is not followed, it is the parent's.
  static Agent* Latest() noexcept;

  // Logs any reply or error, except for kNativeAttach. `vm` is null outside a JVM. Returns false if
  // the caller should be told of a failure: after an attach, or under `strict`.
  bool Enter(Entry entry, absl::string_view options, JavaVM* vm);

  // For the program itself, which gets the reply or the error.
  StatusOr<std::string> Call(absl::string_view options, JavaVM* vm);

  // Writes the last window, waiting only so long. Takes no lock that it could wait on for ever.
  void OnExit() noexcept;

 private:
  static constexpr int64_t kCommandWait = 30 * kSecond;

  struct Beginning {
    bool on_probation = false;
    bool keep_data = false;
    std::shared_ptr<Tap> owner;
  };

  Agent(const Agent& parent, const Charter& charter);

  // There is no `entry` for a request from the control socket.
  StatusOr<std::string> Execute(const Config& config, std::optional<Entry> entry);
  Status Resume(Config config, std::optional<Entry> entry);
  Status StartRecording(const Config& config, std::optional<Entry> entry, bool keep_data,
                        std::shared_ptr<Tap> owner = nullptr);
  StatusOr<Charter> DrawUp(const Config& config, std::optional<Entry> entry, bool keep_data);
  Status Begin(std::unique_ptr<Charter> charter, Beginning how);
  void KeepCharter(std::unique_ptr<Charter> charter);
  void AfterProbation(const Config& config, int filters_at_start, bool misses_forks,
                      const std::shared_ptr<Pusher>& pusher);
  // False if its thread would not end.
  bool EndPusher(int64_t deadline_ns);
  Status Stop();
  Status Flush();
  Status ChooseThread(int64_t java_id, bool is_chosen);
  StatusOr<std::string> Dump(const Config& request, std::optional<Entry> entry);
  AgentState ReadState();
  void ConfigureLog(const Config& config);
  Status Reply(const Config& config, const std::string& text);

  Status Listen(std::optional<Entry> entry);
  StatusOr<Sequel> Serve(const ClientRequest& request, const std::shared_ptr<Outbox>& outbox);
  StatusOr<Sequel> ServeCommand(const Config& config, Outbox& outbox);
  StatusOr<Sequel> Collect(Config config, const std::shared_ptr<Outbox>& outbox);
  Status TapRecording(const Config& wanted, const std::shared_ptr<Tap>& tap);
  StatusOr<Sequel> Fetch(const Config& config, Outbox& outbox);

  void WatchProcess();
  void AfterFork() noexcept override;
  void BeforeExec() noexcept override;
  void BeforeImmediateExit() noexcept override;
  void OnMainThreadEnd() noexcept override;
  void RetryAlone(absl::FunctionRef<void()> retry) noexcept override;
  void HandOverFolder(uid_t user);
  // Leaves the process for good.
  void Retire(FatalFilter filter);
  void RestartSoon();
  Status Restart();
  void WarnOfNoRestart(const Status& cause);
  void JoinRestarter();
  void EndRecording(int64_t wait_ns) noexcept;
  // Ends the recording, and every thread of ours but the caller. False if one would not end.
  bool EndOwnThreads();

  void MeetJvm(std::optional<Entry> entry);
  void PrepareHost();
  Status ConnectJvm(JavaVM* vm);
  void BeforeVmStarts() noexcept override;
  void AfterVmStarts(JavaVM* vm) noexcept override;
  bool running() const { return recording_ != nullptr && recording_->running(); }
  bool in_jvm() const { return vm_ != nullptr || in_java_launcher_; }

  AgentLog log_;
  const bool is_forked_ = false;
  const int64_t born_ns_ = MonotonicNanos();
  Host host_{log_};
  ControlSocket socket_{std::bind_front(&Agent::Serve, this)};

  std::timed_mutex mutex_;
  JavaVM* vm_ = nullptr;
  bool in_java_launcher_ = false;
  bool host_prepared_ = false;
  bool exited_ = false;
  // These outlive a stop, for a later dump or resume.
  OutputSettings output_;
  std::shared_ptr<Pusher> pusher_;  // Null without push.
  std::shared_ptr<WriterThread> writer_;
  std::unique_ptr<Recording> recording_;

  // Null if no recording would be begun again. A forked child reads it without the mutex.
  std::atomic<const Charter*> charter_{nullptr};
  std::unique_ptr<const Charter> own_charter_;
  std::atomic<bool> is_restarting_{false};
  Wakeup restart_cancelled_;
  std::mutex restarter_mutex_;
  OwnThread restarter_;
  Wakeup last_thread_stop_;
  OwnThread last_thread_;
};

}  // namespace prof
