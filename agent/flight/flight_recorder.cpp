#include "agent/flight/flight_recorder.h"

#include <absl/cleanup/cleanup.h>
#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <pthread.h>

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <csignal>
#include <mutex>
#include <optional>
#include <utility>

#include "agent/flight/chunk_folder.h"
#include "agent/flight/java_recording.h"
#include "base/text.h"
#include "host/own_thread.h"
#include "host/signals.h"

namespace prof {
namespace {

// The first start loads some hundred classes.
constexpr int64_t kFlightStartWait = 20 * kSecond;
// Together with the engines' wait, these leave time to write within that of an exit.
constexpr int64_t kFlightRotationWait = kSecond;
constexpr int64_t kFlightCutWait = 3 * kSecond;
constexpr int64_t kFlightLookPeriod = kSecond;
// Each chunk repeats the JDK's metadata and settings, at some hundred kilobytes.
constexpr int64_t kLongestUncut = 300 * kSecond;
constexpr uint64_t kMostUncutBytes = uint64_t{8} << 20;
// For the program to load its own events.
constexpr int64_t kRegistrationWait = 60 * kSecond;

// The recorder's threads inherit the mask of the one that starts them, and are the host's.
void WithSamplingSignals(absl::FunctionRef<void()> work) {
  const SignalSet wanted = SamplingSignals() | SetOf(SIGTRAP) | SetOf(SIGVTALRM) | SetOf(SIGPROF);
  sigset_t open;
  sigset_t before;
  sigemptyset(&open);
  for (int signo = 1; signo <= 64; ++signo) {
    if ((wanted & SetOf(signo)) != 0) sigaddset(&open, signo);
  }
  pthread_sigmask(SIG_UNBLOCK, &open, &before);
  work();
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

Status OfJfrSync(const Status& status) {
  return status.ok() ? status : Failure("jfrsync: " + status.message());
}

Status NoJvm() { return Failure("this process is not a JVM"); }

Status NoSuchEvent(const JavaRecording::Unknown& event) {
  return Failure(absl::StrCat("the JVM has no event ", Excerpt(event.name),
                              event.guess.empty() ? "" : "; did you mean ", Excerpt(event.guess),
                              event.guess.empty() ? "" : "?"));
}

}  // namespace

// Only its own thread calls the JVM, and nobody waits for that thread without a limit.
class FlightRecorder::State {
 public:
  State(const Config& config, Jvm& jvm, Log& log)
      : settings_(config),
        is_strict_(config.strict),
        longest_uncut_ns_(config.jfr.chunk_ns > 0 ? std::min(config.jfr.chunk_ns, kLongestUncut)
                                                  : kLongestUncut),
        jvm_(jvm),
        log_(log) {}

  static Status Start(const std::shared_ptr<State>& state, bool in_jvm, bool on_probation) {
    state->owes_no_jvm_ = !in_jvm && on_probation && !state->is_strict_;
    if (state->owes_no_jvm_) return OkStatus();
    const Status usable = in_jvm ? state->settings_.Check() : NoJvm();
    for (const std::string& refusal : state->settings_.Refusals())
      state->Complain(Failure(refusal));
    state->Complain(usable);
    if (usable.ok() && state->refusal_.ok()) {
      state->jvm_.OnLive([weak = std::weak_ptr(state)](JNIEnv&) {
        if (const std::shared_ptr<State> alive = weak.lock()) alive->Launch();
      });
    }
    const std::lock_guard lock(state->mutex_);
    state->may_refuse_ = false;
    return state->refusal_;
  }

  std::shared_ptr<const JvmChunks> Take(Cut cut) {
    if (std::exchange(owes_no_jvm_, false)) Complain(NoJvm());
    std::unique_lock lock(mutex_);
    if (cut == Cut::kEnd) {
      if (!AwaitEnd(lock)) {
        log_.Warn("jfrsync: the JVM does not answer, so the last of its own events are missing");
      }
    } else if (cut != Cut::kNone && is_running_) {
      // If it is stuck, once is enough to wait. What comes late goes with a later batch.
      const bool is_behind = cuts_done_ < cuts_wanted_;
      const uint64_t ticket = ++cuts_wanted_;
      changed_.notify_all();
      const bool is_rotation = cut == Cut::kRotation;
      const bool is_done = Await(lock,
                                 is_behind     ? 0
                                 : is_rotation ? kFlightRotationWait
                                               : kFlightCutWait,
                                 [&] { return cuts_done_ >= ticket || !is_running_; });
      if (!is_done && !is_rotation)
        log_.Warn("jfrsync: the JVM is slow to answer, so the latest of its own events come later");
    }
    return std::exchange(ready_, nullptr);
  }

  void Stop() {
    std::unique_lock lock(mutex_);
    if (!is_ending_) AwaitEnd(lock);
    ready_ = nullptr;
    if (is_running_ && folder_) folder_->Remove();
  }

  // A thread that is stuck in the JVM may yet come back, so its state is then kept for good.
  static void Release(const std::shared_ptr<State>& state) {
    std::unique_lock lock(state->mutex_);
    state->is_ending_ = true;
    state->changed_.notify_all();
    if (!state->Await(lock, kFlightRotationWait, [&] { return !state->has_thread_; }))
      state->self_ = state;
  }

 private:
  bool Await(std::unique_lock<std::mutex>& lock, int64_t wait_ns, absl::FunctionRef<bool()> holds) {
    return changed_.wait_for(lock, std::chrono::nanoseconds(wait_ns), holds);
  }

  bool AwaitEnd(std::unique_lock<std::mutex>& lock) {
    is_ending_ = true;
    changed_.notify_all();
    return Await(lock, kFlightCutWait, [&] { return !is_running_; });
  }

  // Under `strict`, it refuses a start that is still under way.
  void Complain(const Status& status) {
    if (status.ok()) return;
    const std::lock_guard lock(mutex_);
    if (is_strict_ && may_refuse_) return refusal_.Update(OfJfrSync(status));
    log_.Write(is_strict_ ? LogLevel::kError : LogLevel::kWarn, OfJfrSync(status).message());
  }

  // Waits, so that the program's first events are not missed.
  void Launch() {
    std::unique_lock lock(mutex_);
    if (is_ending_) return;
    Status status = thread_.Start("prof-flight", Descriptors::kShared, [this] { Run(); });
    has_thread_ = is_running_ = status.ok();
    if (!Await(lock, kFlightStartWait, [&] { return has_begun_ || !is_running_; }))
      log_.Warn("jfrsync: the JVM is slow to start its recorder, so its first events are missing");
    lock.unlock();
    Complain(status);
  }

  void Run() {
    const auto announce = [this](bool& flag) {
      const std::lock_guard lock(mutex_);
      flag = false;
      changed_.notify_all();
    };
    const absl::Cleanup end = [&] {
      announce(is_running_);
      announce(has_thread_);
    };
    jvm_.WithJni([&](jvmtiEnv&, JNIEnv& jni) {
      JavaRecording recording(jni);
      Status status;
      WithSamplingSignals([&] { status = Begin(recording); });
      Complain(status);
      if (status.ok()) Follow(recording);
      if (folder_) folder_->Remove();
      announce(is_running_);
    });
  }

  Status Begin(JavaRecording& recording) {
    if (Status status = recording.FindRecorder(); !status.ok()) return status;
    for (const JavaRecording::Unknown& event : recording.UnknownEvents(settings_)) {
      if (absl::StartsWith(event.name, "jdk.")) Complain(NoSuchEvent(event));
    }
    std::vector<std::string> left_out = settings_.duplicates;
    left_out.insert(left_out.end(), settings_.secrets.begin(), settings_.secrets.end());
    const std::string parent = recording.TemporaryFolder();
    {
      const std::lock_guard lock(mutex_);
      folder_.emplace(parent, std::move(left_out));
    }
    if (Status status = folder_->Create(); !status.ok()) return status;
    return recording.Start(settings_, folder_->exit_path());
  }

  void Follow(JavaRecording& recording) {
    int64_t cut_ns = MonotonicNanos() + longest_uncut_ns_;
    const int64_t registered_ns = MonotonicNanos() + kRegistrationWait;
    std::unique_lock lock(mutex_);
    has_begun_ = true;
    changed_.notify_all();
    while (true) {
      Await(lock, kFlightLookPeriod, [&] { return is_ending_ || cuts_done_ < cuts_wanted_; });
      if (is_ending_) break;
      const uint64_t ticket = cuts_wanted_;
      const bool is_asked = cuts_done_ < ticket;
      lock.unlock();
      if (!MayGoOn(recording)) return End(recording);
      if (is_asked || MonotonicNanos() >= cut_ns || recording.FinishedBytes() >= kMostUncutBytes) {
        Status status = folder_->Create();
        if (status.ok()) status = recording.Cut(folder_->cut_path());
        Deliver(status, folder_->cut_path());
        cut_ns = MonotonicNanos() + longest_uncut_ns_;
      }
      if (MonotonicNanos() >= registered_ns) CheckProgramsEvents(recording);
      lock.lock();
      cuts_done_ = ticket;
      changed_.notify_all();
    }
    lock.unlock();
    End(recording);
  }

  bool MayGoOn(JavaRecording& recording) {
    if (recording.IsClosed()) {
      if (!recording.IsJvmExiting())
        Complain(
            Failure("someone has stopped the JVM's recording \"libprof\"; its events end here"));
      return false;
    }
    const Status harmless = recording.CheckHarmless();
    Complain(harmless);
    return harmless.ok();
  }

  void End(JavaRecording& recording) {
    Deliver(recording.End(folder_->cut_path()), folder_->cut_path());
    Deliver(OkStatus(), folder_->exit_path());
    CheckProgramsEvents(recording);
  }

  void CheckProgramsEvents(JavaRecording& recording) {
    if (std::exchange(has_checked_events_, true)) return;
    for (const JavaRecording::Unknown& event : recording.UnknownEvents(settings_)) {
      if (!absl::StartsWith(event.name, "jdk.")) Complain(NoSuchEvent(event));
    }
  }

  // `status` is that of writing the file.
  void Deliver(Status status, const std::string& path) {
    auto chunks = std::make_shared<JvmChunks>();
    status.Update(folder_->Take(path, *chunks));
    if (!status.ok() && !std::exchange(has_warned_of_loss_, true))
      log_.Warn("jfrsync: some of the JVM's own events are lost: " + status.message());
    const std::lock_guard lock(mutex_);
    if (!chunks->all.empty()) ready_ = JoinJvmChunks(ready_, chunks);
  }

  const FlightSettings settings_;
  const bool is_strict_;
  const int64_t longest_uncut_ns_;
  Jvm& jvm_;
  Log& log_;
  bool owes_no_jvm_ = false;
  bool has_checked_events_ = false;  // These two are the thread's.
  bool has_warned_of_loss_ = false;

  std::mutex mutex_;  // Guards the rest. The thread uses the folder without it, once that is set.
  std::condition_variable changed_;
  std::optional<ChunkFolder> folder_;
  bool may_refuse_ = true;
  Status refusal_;
  bool has_thread_ = false;
  bool is_running_ = false;  // More chunks may come.
  bool has_begun_ = false;
  bool is_ending_ = false;
  uint64_t cuts_wanted_ = 0;
  uint64_t cuts_done_ = 0;
  std::shared_ptr<const JvmChunks> ready_;
  std::shared_ptr<State> self_;
  OwnThread thread_;
};

FlightRecorder::FlightRecorder(const Config& config, Jvm& jvm, Log& log)
    : state_(config.jfr.sync ? std::make_shared<State>(config, jvm, log) : nullptr) {}

FlightRecorder::~FlightRecorder() {
  if (state_ != nullptr) State::Release(state_);
}

Status FlightRecorder::Start(bool in_jvm, bool on_probation) {
  return state_ != nullptr ? State::Start(state_, in_jvm, on_probation) : OkStatus();
}

void FlightRecorder::AddTo(Batch& batch, Cut cut) {
  if (state_ != nullptr) batch.jvm_chunks = state_->Take(cut);
}

void FlightRecorder::Stop() {
  if (state_ != nullptr) state_->Stop();
}

}  // namespace prof
