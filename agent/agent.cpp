#include "agent/agent.h"

#include <absl/cleanup/cleanup.h>
#include <absl/strings/str_cat.h>

#include <utility>

#include "agent/api/java_bridge.h"
#include "agent/report.h"
#include "agent/settings.h"
#include "agent/thread_dump.h"
#include "base/text.h"
#include "control/event_list.h"
#include "control/parse_options.h"
#include "host/fault_guard.h"
#include "host/identity_calls.h"
#include "host/thread_hook.h"
#include "output/files.h"
#include "profile/contexts.h"

namespace prof {
namespace {

Status NotActive() { return Failure(kNotActive); }

Status NoSocket(const Status& cause) {
  return Failure(absl::StrCat("there is no control socket for prof: ", cause.message()));
}

Status NoAnswer() { return Failure("the last window is still being written; try again later"); }

std::string Absolute(const std::string& path) {
  return path[0] == '/' ? path : absl::StrCat(CurrentFolder(), "/", path);
}

Status WithFiles(absl::FunctionRef<Status()> work) {
  Status status = Failure("cannot start a thread");
  WithDescriptorsToRead([&] { status = work(); });
  return status;
}

bool AsksForOutput(const Config& config) { return !config.file.empty() || !config.format.empty(); }

// With push, a folder that cannot be written is no reason not to start.
StatusOr<OutputSettings> OutputFor(const Config& config, const Surroundings& surroundings,
                                   Log& log) {
  OutputSettings wanted = OutputSettingsFor(config);
  StatusOr<OutputSettings> resolved = ResolveOutput(wanted, surroundings);
  if (resolved.ok() || !config.push.backend || resolved.status().error() == 0) return resolved;
  if (!wanted.file.empty()) {
    log.Warn(absl::StrCat(resolved.status().message(), "; windows wait in memory to be pushed"));
  }
  wanted.file = wanted.format = "";
  return wanted;
}

}  // namespace

bool Agent::Enter(Entry entry, absl::string_view options, JavaVM* vm) {
  const ParsedOptions parsed = ParseOptions(options);
  const Config& config = parsed.config;
  if (entry == Entry::kPreload && !IsProgramWanted(config)) return true;
  const bool is_silent = entry == Entry::kNativeAttach;
  ConfigureLog(config);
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
  // With file= and no action, the options ask for a dump.
  if (status.message() == kNotActive && (entry == Entry::kPreload || entry == Entry::kJvmStart)) {
    status = Failure(absl::StrCat(kNotActive, "; to record, add \"start\""));
  }
  if (!status.ok() && !is_silent) log_.Error(status.message());
  log_.Flush();
  return status.ok() || (entry != Entry::kJvmAttach && !is_silent && !config.strict);
}

StatusOr<std::string> Agent::Call(absl::string_view options, JavaVM* vm) {
  const ParsedOptions parsed = ParseOptions(options);
  if (!parsed.status.ok()) return parsed.status;
  ConfigureLog(parsed.config);
  for (const std::string& warning : parsed.warnings) log_.Warn(warning);
  const absl::Cleanup flush = [this] { log_.Flush(); };
  const std::lock_guard lock(mutex_);
  if (vm != nullptr) vm_ = vm;
  StatusOr<std::string> reply = Execute(parsed.config, Entry::kCall);
  if (!reply.ok() || parsed.config.file.empty()) return reply;
  if (Status status = Reply(parsed.config, *reply); !status.ok()) return status;
  return "";
}

StatusOr<std::string> Agent::Execute(const Config& config, std::optional<Entry> entry) {
  Status status;
  switch (config.action) {
    case Action::kNone:
      // So that prof.jar can start a recording.
      if (entry == Entry::kJvmStart || entry == Entry::kJvmAttach) MeetJvm(entry);
      break;
    case Action::kThreadDump:
      MeetJvm(entry);
      InstallFaultGuard();
      return DumpThreads(host_, config, log_);
    case Action::kAddThread:
    case Action::kRemoveThread:
      MeetJvm(entry);
      status = ChooseThread(config.java_thread_id, config.action == Action::kAddThread);
      break;
    case Action::kListen:
      status = Listen(entry);
      break;
    case Action::kStart:
      status = StartRecording(config, entry, /*keep_data=*/false);
      break;
    case Action::kResume:
      status = Resume(config, entry);
      break;
    case Action::kStop:
      status = Stop();
      if (status.ok() && AsksForOutput(config)) return Dump(config, entry);
      break;
    case Action::kDump:
      return Dump(config, entry);
    case Action::kStatus:
      return config.json ? StatusJson(ReadState()) : StatusText(ReadState());
    case Action::kMetrics:
      return MetricsText(ReadState());
    case Action::kList: {
      StatusOr<std::string> list = Failure("cannot start a thread");
      WithDescriptorsToRead([&] { list = EventList(in_jvm() ? "JVM" : "native process"); });
      return list;
    }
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

Status Agent::Resume(Config config, std::optional<Entry> entry) {
  if (recording_ == nullptr) return StartRecording(config, entry, /*keep_data=*/false);
  const Config& earlier = recording_->config();
  if (config.text == "resume") config = earlier;
  if (config.file.empty()) config.file = earlier.file;
  if (config.file != earlier.file) {
    return Failure("resume goes on with the same file=; use start for a new one, or dump");
  }
  if (config.push.backend && config.push != earlier.push) {
    return Failure("resume goes on with the same push=; use start for another");
  }
  config.push = earlier.push;
  if (config.push.backend && !config.loop) config.loop = earlier.loop;
  return StartRecording(config, entry, /*keep_data=*/true);
}

Status Agent::StartRecording(const Config& config, std::optional<Entry> entry, bool keep_data,
                             std::shared_ptr<Tap> owner) {
  if (running()) return Failure(kAlreadyStarted);
  if (exited_) return Failure("the process is exiting");
  if (recording_ != nullptr && !recording_->engines_stopped()) {
    return Failure(
        "the last recording is still stopping: it waits for traced classes to be restored, or for "
        "a "
        "suspended Java thread; try again later");
  }
  if (writer_ != nullptr && !writer_->Finish(MonotonicNanos() + kCommandWait)) return NoAnswer();
  MeetJvm(entry);

  StatusOr<Charter> charter = Failure("cannot start a thread");
  WithDescriptorsToRead([&] { charter = DrawUp(config, entry, keep_data); });
  if (!charter.ok()) return charter.status();
  if (!keep_data && !EndPusher(MonotonicNanos() + kLastPushWait)) {
    return Failure("the last recording is still looking up its backend; try again later");
  }
  // On this thread, which may hold the loader's lock.
  charter->follows_forks = charter->wants_forks && MallocSurvivesFork();
  return Begin(std::make_unique<Charter>(*std::move(charter)),
               {entry == Entry::kPreload, keep_data, std::move(owner)});
}

StatusOr<Charter> Agent::DrawUp(const Config& config, std::optional<Entry> entry, bool keep_data) {
  Charter charter{.config = config,
                  .output = output_,
                  .surroundings = CaptureSurroundings(),
                  .name_holder = getpid(),
                  .confinement = DescribeConfinement()};
  if (!config.log_file.empty()) charter.config.log_file = Absolute(config.log_file);
  charter.end_ns =
      Schedule(config.timeout, charter.surroundings.time_zone, Moment::Now()).next_ns();
  OutputSettings& output = charter.output;
  if (config.push.backend) {
    StatusOr<Endpoint> endpoint = ResolveEndpoint(config.push, charter.surroundings);
    if (!endpoint.ok()) return endpoint.status();
    charter.endpoint = *std::move(endpoint);
  }
  if (!keep_data) {
    StatusOr<OutputSettings> resolved = OutputFor(config, charter.surroundings, log_);
    if (!resolved.ok()) return resolved.status();
    output = *std::move(resolved);
  }
  // With a format and no file it is printed in the host's log at the end. That is only for a user
  // who named the format, and who is not prof, which comes to fetch it.
  const bool is_printed = entry && entry != Entry::kCall && (keep_data || !config.format.empty());
  if (output.file.empty() && !is_printed) output.format.clear();
  // Whoever starts a recording in a running process will stop it there, and nowhere else.
  charter.wants_forks = entry == Entry::kPreload && !config.no_fork && !in_jvm() &&
                        (output.file.empty() ? charter.endpoint.has_value()
                                             : KindOfTarget(output.file) != TargetKind::kStream);
  return charter;
}

Status Agent::Begin(std::unique_ptr<Charter> charter, Beginning how) {
  const Config& config = charter->config;
  const Surroundings& surroundings = charter->surroundings;
  OutputSettings output = charter->OutputFor(getpid());
  std::function<void()> after_probation;
  std::shared_ptr<Pusher> pusher = how.keep_data ? pusher_ : nullptr;
  // A start that failed may have ended it.
  if (pusher) pusher->Reopen();
  if (charter->endpoint && !how.keep_data) {
    CountNetworkCallsAsOurs();
    // A forked child leaves earlier runs' windows to its parent.
    pusher = std::make_shared<Pusher>(*charter, *charter->endpoint, output, !is_forked_, log_);
  }
  std::unique_ptr<WriterThread> writer;
  std::unique_ptr<Recording> recording;
  Status status = WithFiles([&] {
    after_probation = std::bind_front(&Agent::AfterProbation, this, config, FiltersOnThisThread(),
                                      charter->wants_forks && !charter->follows_forks, pusher);
    if (!how.keep_data) {
      const MemoryShares shares(config);
      auto windows = std::make_unique<WindowWriter>(output, surroundings, shares.window, log_);
      windows->KeepTimesWithin(shares.backlog);
      if (pusher) windows->HandWindowsTo(std::bind_front(&Pusher::Add, pusher));
      writer = std::make_unique<WriterThread>(
          std::move(windows),
          WriterThread::Manner{how.on_probation, how.on_probation && writer_ == nullptr}, log_);
    }
    recording = std::make_unique<Recording>(
        Recording::Plan{config, DescribeProcess(config, surroundings), output,
                        surroundings.time_zone, how.on_probation, is_forked_, in_jvm(),
                        after_probation, pusher},
        host_, log_);
    return recording->MakeEngines();
  });
  if (status.ok() && how.owner != nullptr) status = recording->AddTap(how.owner);
  if (!status.ok()) return status;

  PrepareHost();
  status = recording->Start(how.keep_data ? *writer_ : *writer);
  if (!status.ok()) return status;
  KeepOwnThreadsInStep();
  recording_ = std::move(recording);
  if (!how.keep_data) writer_ = std::move(writer);
  output_ = std::move(output);
  pusher_ = std::move(pusher);
  if (config.listen) {
    if (const Status opened = socket_.Open(); !opened.ok()) log_.Warn(NoSocket(opened).message());
  }
  if (!how.on_probation) after_probation();
  KeepCharter(how.owner == nullptr ? std::move(charter) : nullptr);
  return OkStatus();
}

void Agent::KeepCharter(std::unique_ptr<Charter> charter) {
  charter_.store(charter.get());
  own_charter_ = std::move(charter);
}

void Agent::AfterProbation(const Config& config, int filters_at_start, bool misses_forks,
                           const std::shared_ptr<Pusher>& pusher) {
  if (!is_restarting_.load()) JoinRestarter();
  if (pusher) pusher->Start();
  if (misses_forks) {
    log_.Warn(
        "forked children are not profiled, since this program's malloc is not known to be safe in "
        "them; nofork silences this");
  }
  if (config.no_listen || config.listen) return;
  const Status status = socket_.OpenIfSafe(filters_at_start);
  // The user did not ask for it, and prof can still attach.
  if (!status.ok()) log_.Debug(NoSocket(status).message());
}

bool Agent::EndPusher(int64_t deadline_ns) {
  if (pusher_ == nullptr) return true;
  if (!pusher_->Finish(deadline_ns)) return false;
  pusher_->WarnOfUnsent();
  return true;
}

Status Agent::Stop() {
  if (!running()) return NotActive();
  KeepCharter(nullptr);
  const bool stopped = recording_->Stop(MonotonicNanos() + kCommandWait, /*at_exit=*/false);
  return stopped ? OkStatus() : NoAnswer();
}

Status Agent::ChooseThread(int64_t java_id, bool is_chosen) {
  ThreadRegistry& threads = host_.threads;
  if (java_id == 0) threads.Add(CurrentTid());
  for (uint32_t index = 1; index < threads.index_limit(); ++index) {
    ThreadRecord& thread = threads.At(index);
    const pid_t tid = thread.tid.load();
    if (java_id == 0 ? tid == CurrentTid() : tid != 0 && thread.java_id.load() == java_id)
      thread.is_chosen.store(is_chosen);
  }
  return OkStatus();
}

Status Agent::Flush() {
  return recording_->Flush(MonotonicNanos() + kCommandWait) ? OkStatus() : NoAnswer();
}

StatusOr<std::string> Agent::Dump(const Config& request, std::optional<Entry> entry) {
  if (recording_ == nullptr) return NotActive();
  const bool is_for_own_file = !AsksForOutput(request) && !output_.file.empty();
  if (is_for_own_file && recording_->config().lookback_ns) {
    if (!running()) return Failure("the recording has stopped; give the dump a file=");
    recording_->WriteHeldBack();
  }
  if (const Status status = Flush(); !status.ok()) return status;
  const int64_t deadline_ns = MonotonicNanos() + kCommandWait;
  if (is_for_own_file) {
    writer_->Publish();
    if (!writer_->Finish(deadline_ns)) return NoAnswer();
    return "";
  }
  OutputSettings wanted = OutputSettingsFor(request);
  wanted.rotates = false;
  // Unlike a log, a program can take any bytes.
  if (entry == Entry::kCall && wanted.file.empty() && !wanted.format.empty())
    return writer_->Dump(std::move(wanted), deadline_ns, recording_->HeldBack());
  StatusOr<OutputSettings> output;
  const Status status = WithFiles([&] {
    output = ResolveOutput(std::move(wanted), CaptureSurroundings());
    return output.status();
  });
  if (!status.ok()) return status;
  return writer_->Dump(*std::move(output), deadline_ns, recording_->HeldBack());
}

AgentState Agent::ReadState() {
  AgentState state{
      .pid = static_cast<uint32_t>(getpid()), .warnings = log_.warnings(), .errors = log_.errors()};
  if (const Contexts* contexts = ContextsIfUsed())
    state.label_overflows = contexts->labels.overflows();
  if (recording_ == nullptr) return state;
  recording_->Flush(MonotonicNanos() + kSecond, /*for_counts=*/true);
  state.is_running = running();
  state.elapsed_ns = state.is_running ? recording_->elapsed_ns() : 0;
  state.options = recording_->config().text;
  state.engines = recording_->engines();
  state.counts = recording_->counts();
  state.budget = recording_->config().budget;
  state.memory_limit = recording_->config().memory_limit;
  state.buffer_bytes = MemoryShares(recording_->config()).sample_buffer;
  state.backlog_bytes = writer_->waiting_bytes();
  state.file = output_.file;
  state.output = writer_->counts();
  if (pusher_ != nullptr) {
    state.destination = pusher_->destination();
    state.push = pusher_->counts();
  }
  return state;
}

void Agent::ConfigureLog(const Config& config) {
  if (config.log_level) log_.SetLevel(*config.log_level);
  if (!config.log_file.empty()) log_.SetFile(Absolute(config.log_file));
}

Status Agent::Listen(std::optional<Entry> entry) {
  // This is a thread on which the JVM can be met, and those that bring requests are not.
  MeetJvm(entry);
  const Status status = socket_.Open();
  WatchProcess();
  return status.ok() ? status : NoSocket(status);
}

void Agent::MeetJvm(std::optional<Entry> entry) {
  if (vm_ != nullptr) {
    if (const Status status = ConnectJvm(vm_); !status.ok()) log_.Warn(status.message());
  }
  if (entry == Entry::kPreload) in_java_launcher_ = WatchJavaLauncher(*this);
}

// Put off until the first start, so that a library that is merely loaded changes nothing.
void Agent::PrepareHost() {
  if (std::exchange(host_prepared_, true)) return;
  InstallFaultGuard();
  WatchProcess();
  if (const Status status = HookThreadCreation(host_.threads); !status.ok()) {
    log_.Warn(absl::StrCat(status.message(), "; new threads may go unsampled for up to a second"));
  }
}

Status Agent::ConnectJvm(JavaVM* vm) {
  host_.modules.Refresh();
  if (host_.jvm.vm() != nullptr) return OkStatus();
  host_.jvm.OnDeath([this] { OnExit(); });
  Status status = host_.jvm.Connect(vm);
  if (status.ok()) host_.jvm.OnLive(DefineJavaBridge);
  return status;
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

}  // namespace prof
