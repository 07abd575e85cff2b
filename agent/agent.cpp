#include "agent/agent.h"

#include <absl/strings/str_cat.h>

#include <chrono>
#include <utility>

#include "agent/settings.h"
#include "base/text.h"
#include "control/parse_options.h"
#include "host/fault_guard.h"
#include "host/thread_hook.h"

namespace prof {
namespace {

constexpr int64_t kCommandWait = 30 * kSecond;
constexpr int64_t kExitWait = 5 * kSecond;

// Tools that drive async-profiler look for these two messages, to the letter.
Status NotActive() { return Failure("Profiler is not active"); }
Status AlreadyStarted() { return Failure("Profiler already started"); }

Status NoAnswer() { return Failure("the last window is still being written; try again later"); }

std::string Absolute(const std::string& path) {
  return path[0] == '/' ? path : absl::StrCat(CurrentFolder(), "/", path);
}

Status WithFiles(absl::FunctionRef<Status()> work) {
  Status status = Failure("cannot start a thread");
  WithPrivateDescriptors([&] { status = work(); });
  return status;
}

bool AsksForOutput(const Config& config) { return !config.file.empty() || !config.format.empty(); }

}  // namespace

bool Agent::Enter(Entry entry, absl::string_view options, JavaVM* vm) {
  if (getpid() != pid_) return false;
  const ParsedOptions parsed = ParseOptions(options);
  const Config& config = parsed.config;
  if (config.log_level) log_.SetLevel(*config.log_level);
  if (!config.log_file.empty()) log_.SetFile(Absolute(config.log_file));
  const bool is_silent = entry == Entry::kNativeAttach;
  for (const std::string& warning : parsed.warnings) {
    if (!is_silent) log_.Warn(warning);
  }

  Status status = parsed.status;
  if (status.ok()) {
    const std::lock_guard lock(mutex_);
    if (vm != nullptr) vm_ = vm;
    const StatusOr<std::string> reply = Execute(config, entry);
    status = reply.ok() ? Reply(config, *reply) : reply.status();
  }
  if (!status.ok() && !is_silent) log_.Error(status.message());
  log_.Flush();
  return status.ok() || (entry < Entry::kJvmAttach && !config.strict);
}

StatusOr<std::string> Agent::Execute(const Config& config, Entry entry) {
  Status status;
  switch (config.action) {
    case Action::kNone:
    case Action::kListen:
      break;
    case Action::kMetrics:
    case Action::kList:
      return Failure("that action is not supported yet");
    case Action::kStart:
      status = StartRecording(config, entry, /*keep_data=*/false);
      break;
    case Action::kResume:
      status = Resume(config, entry);
      break;
    case Action::kStop:
      status = Stop();
      if (status.ok() && AsksForOutput(config)) return Dump(config);
      break;
    case Action::kDump:
      return Dump(config);
    case Action::kStatus:
      return DescribeState();
    case Action::kVersion:
      return "libprof " PROF_VERSION "\n";
    case Action::kHelp:
      return OptionHelp();
  }
  if (!status.ok()) return status;
  return "";
}

Status Agent::Reply(const Config& config, const std::string& text) {
  if (text.empty()) return OkStatus();
  if (config.file.empty()) {
    log_.WriteReply(text);
    return OkStatus();
  }
  return ErrnoToStatus(WriteTextFile(config.file, text, /*append=*/false),
                       absl::StrCat("file=", config.file));
}

Status Agent::Resume(Config config, Entry entry) {
  if (recording_ == nullptr) return StartRecording(config, entry, /*keep_data=*/false);
  const Config& earlier = recording_->config();
  if (config.text == "resume") config = earlier;
  if (config.file.empty()) config.file = earlier.file;
  if (config.file != earlier.file) {
    return Failure("resume goes on with the same file=; use start for a new one, or dump");
  }
  return StartRecording(config, entry, /*keep_data=*/true);
}

Status Agent::StartRecording(const Config& config, Entry entry, bool keep_data) {
  if (running()) return AlreadyStarted();
  if (exited_) return Failure("the process is exiting");
  if (recording_ != nullptr && !recording_->engines_stopped()) {
    return Failure("the last recording is still waiting for a suspended Java thread");
  }
  if (writer_ != nullptr && !writer_->Finish(MonotonicNanos() + kCommandWait)) return NoAnswer();
  if (vm_ != nullptr) {
    if (const Status status = ConnectJvm(vm_); !status.ok()) log_.Warn(status.message());
  }

  const bool on_probation = entry == Entry::kPreload;
  if (entry == Entry::kPreload) in_java_launcher_ = WatchJavaLauncher(*this);
  const bool in_jvm = vm_ != nullptr || in_java_launcher_;
  OutputSettings output = output_;
  std::unique_ptr<WriterThread> writer;
  std::unique_ptr<Recording> recording;
  Status status = WithFiles([&] {
    const Surroundings surroundings = CaptureSurroundings();
    if (!keep_data) {
      StatusOr<OutputSettings> resolved = ResolveOutput(OutputSettingsFor(config), surroundings);
      if (!resolved.ok()) return resolved.status();
      output = *std::move(resolved);
      writer = std::make_unique<WriterThread>(
          std::make_unique<WindowWriter>(output, surroundings,
                                         MemoryShares(config.memory_limit).window, log_),
          on_probation, log_);
    }
    recording = std::make_unique<Recording>(
        Recording::Plan{config, DescribeProcess(config, surroundings), output,
                        surroundings.time_zone, on_probation, in_jvm},
        host_, log_);
    return recording->MakeEngines();
  });
  if (!status.ok()) return status;

  PrepareHost();
  status = recording->Start(keep_data ? *writer_ : *writer);
  if (!status.ok()) return status;
  recording_ = std::move(recording);
  if (!keep_data) writer_ = std::move(writer);
  output_ = std::move(output);
  return OkStatus();
}

Status Agent::Stop() {
  if (!running()) return NotActive();
  const bool stopped = recording_->Stop(MonotonicNanos() + kCommandWait, /*at_exit=*/false);
  return stopped ? OkStatus() : NoAnswer();
}

StatusOr<std::string> Agent::Dump(const Config& request) {
  if (recording_ == nullptr) return NotActive();
  const int64_t deadline_ns = MonotonicNanos() + kCommandWait;
  if (!recording_->Flush(deadline_ns)) return NoAnswer();
  if (!AsksForOutput(request) && !output_.file.empty()) {
    writer_->Publish();
    if (!writer_->Finish(deadline_ns)) return NoAnswer();
    return "";
  }
  StatusOr<OutputSettings> output;
  const Status status = WithFiles([&] {
    OutputSettings wanted = OutputSettingsFor(request);
    wanted.rotates = false;
    output = ResolveOutput(std::move(wanted), CaptureSurroundings());
    return output.status();
  });
  if (!status.ok()) return status;
  return writer_->Dump(*std::move(output), deadline_ns);
}

std::string Agent::DescribeState() {
  if (!running()) return absl::StrCat(NotActive().message(), "\n");
  recording_->Flush(MonotonicNanos() + kSecond);
  std::string text = absl::StrCat("Profiling is running for ", recording_->elapsed_ns() / kSecond,
                                  " seconds\n", "engines: ", recording_->DescribeEngines(), "\n");
  const Tallies tallies = recording_->tallies();
  for (size_t kind = 0; kind < kEventKindCount; ++kind) {
    const Tally& tally = tallies[kind];
    if (tally.taken == 0) continue;
    absl::StrAppend(&text, kKindSpecs[kind].name, " samples: ", tally.taken, " taken, ",
                    tally.dropped, " dropped, ", tally.broken, " broken\n");
  }
  absl::StrAppend(&text, "symbol tables: ", recording_->symbol_bytes() >> 10, " KiB\n");
  if (!output_.file.empty()) {
    absl::StrAppend(&text, "files: ", writer_->files_written(), " written as ",
                    ToPrintable(output_.file), "\n");
  }
  return text;
}

// Put off until the first start, so that a library that is merely loaded changes nothing.
void Agent::PrepareHost() {
  if (std::exchange(host_prepared_, true)) return;
  InstallFaultGuard();
  if (const Status status = HookThreadCreation(host_.threads); !status.ok()) {
    log_.Warn(absl::StrCat(status.message(), "; new threads may go unsampled for up to a second"));
  }
}

Status Agent::ConnectJvm(JavaVM* vm) {
  host_.modules.Refresh();
  host_.jvm.OnDeath([this] { OnExit(); });
  return host_.jvm.Connect(vm);
}

void Agent::BeforeVmStarts() noexcept {
  host_.modules.Refresh();
  host_.jvm.Discover();
}

void Agent::AfterVmStarts(JavaVM* vm) noexcept {
  const std::lock_guard lock(mutex_);
  vm_ = vm;
  if (const Status status = ConnectJvm(vm); !status.ok()) log_.Warn(status.message());
}

void Agent::OnExit() noexcept {
  // A forked child has our memory but none of our threads, and the files are its parent's.
  if (getpid() != pid_) return;
  const int64_t deadline_ns = MonotonicNanos() + kExitWait;
  const std::unique_lock lock(mutex_, std::chrono::nanoseconds(kExitWait));
  if (!lock || std::exchange(exited_, true)) return;
  if (running()) recording_->Stop(deadline_ns, /*at_exit=*/true);
}

}  // namespace prof
