#include "cli/live/live_run.h"

#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <utility>
#include <vector>

#include "base/clock.h"
#include "base/text.h"
#include "cli/attach/other_process.h"
#include "cli/input/scratch_file.h"
#include "cli/live/connection.h"
#include "cli/live/countdown.h"
#include "cli/live/loan_terms.h"
#include "cli/save_profile.h"
#include "control/jfr_options.h"
#include "control/option_syntax.h"
#include "control/option_table.h"
#include "control/option_values.h"
#include "control/parse_options.h"
#include "output/file_pattern.h"

namespace prof {
namespace {

constexpr Deadline kDefaultDuration{60 * kSecond};
constexpr char kNotActive[] = "Profiler is not active";

bool NeverEnds(size_t /*bytes*/) { return false; }

// Those that say what to record, as against where and how to write it.
std::string RecordingOptions(absl::string_view options) {
  std::vector<std::string> kept;
  for (const OptionItem& item : SplitOptions(options)) {
    const OptionSpec* const spec = FindRow(OptionSpecs(), item.name);
    const bool is_kept =
        spec == nullptr || item.name == "cmdline" || item.name == "strict" ||
        spec->group == OptionGroup::kSampling || spec->group == OptionGroup::kTiming ||
        spec->group == OptionGroup::kStacks || spec->group == OptionGroup::kJfrFiles;
    if (is_kept) kept.push_back(JoinOption(item.name, item.value.value_or("")));
  }
  return absl::StrJoin(kept, ",");
}

// Drops `jfrsync` if it has no effect. Its file is read by the process, which is in another folder.
std::string SettleJfrSync(absl::string_view options, const Config& config) {
  if (!absl::StrContains(options, "jfrsync")) return std::string(options);
  std::vector<std::string> kept;
  for (const OptionItem& item : SplitOptions(options)) {
    if (item.name != "jfrsync") kept.push_back(JoinOption(item.name, item.value.value_or("")));
  }
  if (const std::optional<std::string>& settings = config.jfr.sync)
    kept.push_back(
        JoinOption("jfrsync", NamesJfcFile(*settings) ? AbsolutePath(*settings) : *settings));
  return absl::StrJoin(kept, ",");
}

Surroundings SurroundingsOf(const Target& target) {
  utsname system{};
  uname(&system);
  Surroundings surroundings{.pid = static_cast<uint32_t>(target.pid),
                            .program = std::string(BaseNameOf(target.name)),
                            .host = system.nodename,
                            .time_zone = absl::LocalTimeZone()};
  for (char** entry = environ; *entry != nullptr; ++entry) {
    surroundings.environment.insert(absl::StrSplit(*entry, absl::MaxSplits('=', 1)));
  }
  return surroundings;
}

// False if that cannot be told.
bool AreDifferentFiles(const std::string& one, const std::string& other) {
  struct stat first{};
  struct stat second{};
  return stat(one.c_str(), &first) == 0 && stat(other.c_str(), &second) == 0 &&
         (first.st_dev != second.st_dev || first.st_ino != second.st_ino);
}

bool HasOwnFiles(const Target& target) {
  return AreDifferentFiles(ProcPath(target.pid, "root"), "/");
}

std::string PrintableLines(absl::string_view text) {
  return absl::StrJoin(absl::StrSplit(text, '\n'), "\n",
                       [](std::string* out, absl::string_view line) { *out += ToPrintable(line); });
}

}  // namespace

ExitCode LiveRun::Run(absl::string_view action, const Arguments& arguments, Terminal& terminal) {
  if (arguments.operands.size() != 1) {
    return Fail(
        terminal, ExitCode::kUsage,
        absl::StrCat(arguments.operands.empty() ? "name a process" : "name just one process",
                     ": a pid, a program, a main class, or jps for the only JVM\nsee: prof help ",
                     action));
  }
  // As in asprof.
  for (const char* flag : {"loop", "timeout", "trigger", "lookback"}) {
    if (action == "collect" && arguments.Has(flag)) action = "start";
  }
  LiveRun run(arguments.Has("version") ? "version" : action, arguments, terminal);
  if (const Status status = run.ReadOptions(); !status.ok()) {
    return Fail(terminal, ExitCode::kUsage, status.message());
  }
  StatusOr<Target> target = FindTarget(arguments.operands.front());
  if (!target.ok()) return Fail(terminal, ExitCode::kNoTarget, target.status().message());
  run.target_ = *std::move(target);
  return run.Act();
}

Status LiveRun::ReadOptions() {
  // By themselves, since they are checked strictly, and other flags may get a mere warning.
  Arguments formats = arguments_;
  std::erase_if(formats.flags, [](const auto& given) { return given.flag->name != "output"; });
  if (const auto checked = OutputSettingsFrom(formats); !checked.ok()) return checked.status();
  options_ = arguments_.Options();
  if (const std::optional<std::string> duration = arguments_.Last("duration")) {
    const StatusOr<Deadline> deadline = ParseDeadline(*duration, kMillisecond);
    if (!deadline.ok()) {
      return Failure(absl::StrCat("-d ", Excerpt(*duration), ": ", deadline.status().message()));
    }
    absl::StrAppend(&options_, ",timeout=", FormatDeadline(*deadline));
  }
  ParsedOptions parsed = ParseOptions(absl::StrCat("start,", options_));
  if (!parsed.status.ok()) return parsed.status;
  config_ = std::move(parsed.config);
  options_ = SettleJfrSync(options_, config_);
  if (config_.action != Action::kStart)
    return Failure("an action is a command, as in: prof stop PID");
  if (action_ == "collect" && config_.push.backend)
    return Failure("push is for: prof start --push BACKEND+URL");
  if (action_ == "collect" && config_.lookback_ns)
    return Failure("trigger and lookback are for: prof start");
  if (action_ == "collect" && config_.loop) return Failure("loop is for: prof start --loop WHEN");
  Status status = log_.Configure(config_.log_level, config_.log_file);
  for (const std::string& warning : parsed.warnings) log_.Warn(warning);
  return status;
}

ExitCode LiveRun::Act() {
  if (action_ == "collect") return Collect();
  if (action_ == "start" || action_ == "resume") return Start();
  if (action_ == "stop" || action_ == "dump") return Fetch();
  if (action_ == "threads") return Command(absl::StrCat("threaddump,", RecordingOptions(options_)));
  return Ask();
}

ExitCode LiveRun::Collect() {
  const StatusOr<OutputSettings> output = Destination();
  if (!output.ok()) return Conclude(output.status());
  if (config_.jfr.sync && output->file.empty() && output->format.empty()) {
    log_.Warn("jfrsync has no effect: only JFR holds the JVM's own events; add -f profile.jfr");
    config_.jfr.sync.reset();
    options_ = SettleJfrSync(options_, config_);
  }
  if (const Status lent = Lend(); !lent.ok()) return Conclude(lent);
  StatusOr<Channel> channel = Connect();
  if (!channel.ok()) return ExitCode::kCannotAttach;
  const Deadline duration = config_.timeout.value_or(kDefaultDuration);
  const std::string options =
      absl::StrCat("start,", RecordingOptions(options_), ",timeout=", FormatDeadline(duration));
  Countdown countdown(Describe(target_), duration, terminal_);
  const Replies replies = Request(*channel, MessageType::kCollect, options, log_,
                                  [&](size_t bytes) { return countdown.Tick(bytes); });
  return Save(*output, replies);
}

ExitCode LiveRun::Start() {
  if (config_.file.empty() && !config_.loop) {
    if (!config_.format.empty()) log_.Warn("with no file to write, -o counts only at stop or dump");
    options_ = RecordingOptions(options_);
    if (const auto level = arguments_.Last("loglevel"))
      options_ += "," + JoinOption("loglevel", *level);
  } else if (!config_.file.empty()) {
    // The process writes it, and is in another folder.
    const std::string folder = config_.file[0] == '/' ? "" : EscapePattern(AbsolutePath(""));
    absl::StrAppend(&options_, ",", JoinOption("file", folder + config_.file));
    if (HasOwnFiles(target_)) {
      log_.Warn(
          "the process has a file system of its own, and writes there; to get a file here, "
          "give -f to stop or dump");
    }
  }
  if (!config_.log_file.empty()) {
    absl::StrAppend(&options_, ",", JoinOption("log", AbsolutePath(config_.log_file)));
  }
  if (const Status lent = Lend(); !lent.ok()) return Conclude(lent);
  const ExitCode code = Command(absl::StrCat(action_, ",", options_));
  if (code != ExitCode::kOk) return code;
  lender_.Leave();
  terminal_.Out("Profiling started\n");
  return code;
}

Status LiveRun::Lend() {
  if (!arguments_.Has("fdtransfer")) return OkStatus();
  if (!LoanTerms::TakesPerf(config_)) {
    log_.Warn("--fdtransfer has no effect: only cpu, cpu-clock and perf events need it");
    return OkStatus();
  }
  const StatusOr<std::string> name = lender_.Start(target_, config_, action_ != "collect");
  if (!name.ok()) return Failure(absl::StrCat("--fdtransfer: ", name.status().message()));
  absl::StrAppend(&options_, ",", JoinOption("fdtransfer", *name));
  return OkStatus();
}

ExitCode LiveRun::Fetch() {
  const StatusOr<OutputSettings> output = Destination();
  if (!output.ok()) return Conclude(output.status());
  if (!HasAgent(target_)) return Conclude(Failure(kNotActive));
  StatusOr<Channel> channel = Connect();
  if (!channel.ok()) return ExitCode::kCannotAttach;
  const Replies replies = Request(*channel, MessageType::kFetch, action_, log_, NeverEnds);
  if (!replies.text.empty())
    log_.Info(absl::StrCat("The process wrote ", ToPrintable(replies.text)));
  return IsWrittenAlready(*output, replies.text) ? Conclude(replies.status)
                                                 : Save(*output, replies);
}

ExitCode LiveRun::Ask() {
  // A mere question about recordings is no reason to load the library.
  if ((action_ == "status" || action_ == "metrics") && !HasAgent(target_)) {
    if (action_ == "metrics") return Conclude(Failure(kNotActive));
    terminal_.Out(config_.json ? R"({"version": 1, "running": false})" : kNotActive);
    terminal_.Out("\n");
    return ExitCode::kOk;
  }
  return Command(absl::StrCat(action_, config_.json ? ",json" : ""));
}

StatusOr<OutputSettings> LiveRun::Destination() {
  OutputSettings output = OutputSettingsFor(config_);
  if (!output.file.empty()) {
    const StatusOr<FileName> name =
        ExpandPattern(output.file, SurroundingsOf(target_), {.time_ns = EpochNanos()});
    if (!name.ok())
      return Failure(absl::StrCat(ToPrintable(output.file), ": ", name.status().message()));
    output.file = name->path;
  }
  if (Status status = CheckDestination(output, terminal_); !status.ok()) return status;
  return output;
}

// asprof's users give the same -f to start and to stop, and the process holds that file's lock.
bool LiveRun::IsWrittenAlready(const OutputSettings& output, const std::string& agents_file) const {
  return !output.file.empty() && !agents_file.empty() && !HasOwnFiles(target_) &&
         access(output.file.c_str(), F_OK) == 0 && access(agents_file.c_str(), F_OK) == 0 &&
         !AreDifferentFiles(output.file, agents_file);
}

ExitCode LiveRun::Save(const OutputSettings& output, const Replies& replies) {
  if (replies.profile.empty()) {
    if (!replies.status.ok()) return Conclude(replies.status);
    return Fail(terminal_, ExitCode::kNoSamples, "nothing has been recorded yet");
  }
  const bool has_ended = replies.status.error() == EPIPE;
  if (has_ended) log_.Warn("the process has ended; its last second of samples may be missing");
  uint64_t samples = 0;
  const auto read = [&](BatchSink sink) {
    const auto count = [&](Batch& batch) {
      samples += batch.samples.size();
      sink(batch);
    };
    const Status status = ReadProfile(replies.profile, "", count, log_, JvmEvents::kKept);
    if (status.ok()) return ExitCode::kOk;
    return Fail(terminal_, ExitCode::kFailure,
                absl::StrCat("the process sent a bad profile: ", status.message()));
  };
  const ExitCode code = SaveProfile(output, read, terminal_);
  if (code != ExitCode::kOk) return code;
  if (samples == 0 && action_ == "collect" && !config_.wall) {
    log_.Warn(
        config_.window.begin.empty() || config_.window.only_marks
            ? "there were no samples; if the process is idle, -e wall shows where it waits"
            : "there were no samples; windows may be rare or short, which -i can make up for");
  }
  return Conclude(has_ended ? OkStatus() : replies.status);
}

ExitCode LiveRun::Command(const std::string& options) {
  StatusOr<Channel> channel = Connect();
  if (!channel.ok()) return ExitCode::kCannotAttach;
  const Replies replies = Request(*channel, MessageType::kCommand, options, log_, NeverEnds);
  terminal_.Out(PrintableLines(replies.text));
  return Conclude(replies.status);
}

StatusOr<Channel> LiveRun::Connect() {
  StatusOr<Channel> channel =
      ConnectToAgent(target_, arguments_.Last("libpath").value_or(""), log_);
  if (!channel.ok()) terminal_.Error(channel.status().message());
  return channel;
}

ExitCode LiveRun::Conclude(const Status& status) {
  if (status.ok()) return log_.has_errors() ? ExitCode::kFailure : ExitCode::kOk;
  if (status.error() != EPIPE) return Fail(terminal_, ExitCode::kFailure, status.message());
  return Fail(terminal_, ExitCode::kFailure,
              absl::StrCat("process ", Describe(target_), " ended before it could answer"));
}

}  // namespace prof
