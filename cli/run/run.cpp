#include "cli/run/run.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>
#include <sys/utsname.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <filesystem>

#include "base/clock.h"
#include "base/text.h"
#include "cli/attach/load_agent.h"
#include "cli/common_flags.h"
#include "cli/input/scratch_file.h"
#include "cli/inputs.h"
#include "cli/run/child.h"
#include "cli/run/preloading.h"
#include "cli/save_profile.h"
#include "cli/standard_terminal.h"
#include "control/option_syntax.h"

#include "output/file_pattern.h"
#include "output/formats.h"

namespace prof {
namespace {

// As in a shell.
constexpr auto kCannotExecute = static_cast<ExitCode>(126);
constexpr auto kCommandNotFound = static_cast<ExitCode>(127);

// After an interrupt a script ends at once, while the JVM that it started is still shutting down.
constexpr int64_t kPatienceAfterInterrupt = 3 * kSecond;
constexpr int64_t kPatience = 300 * kMillisecond;

// Where each process writes its own recording. Only this user can enter it.
class RawFolder {
 public:
  RawFolder() = default;
  RawFolder(const RawFolder&) = delete;
  RawFolder& operator=(const RawFolder&) = delete;
  ~RawFolder() {
    std::error_code ignored;
    if (!path_.empty() && !is_kept_) std::filesystem::remove_all(path_, ignored);
  }

  // A minimal container may have no temporary folder, or none that can be written.
  Status Create(const std::string& fallback) {
    Status status;
    for (const std::string& place : {TemporaryFolder(), fallback}) {
      std::string path = place + "/prof-run-XXXXXX";
      if (mkdtemp(path.data()) != nullptr) {
        path_ = std::move(path);
        return OkStatus();
      }
      status.Update(FileError("create a folder in", place));
    }
    return status;
  }
  const std::string& path() const { return path_; }
  void Keep() { is_kept_ = true; }

 private:
  std::string path_;
  bool is_kept_ = false;
};

// Passes on warnings. That there is nothing to read gets a message that suits a run.
class WarningsOnly final : public Log {
 public:
  explicit WarningsOnly(Log& log) : log_(log) {}
  void Write(LogLevel level, absl::string_view message) override {
    if (level == LogLevel::kWarn) log_.Warn(message);
  }

 private:
  Log& log_;
};

// LD_PRELOAD has no way to quote its separators.
StatusOr<std::string> PreloadablePath(const std::string& library, const RawFolder& raw) {
  const auto is_plain = [](const std::string& path) {
    return path.find_first_of(" :$") == path.npos;
  };
  if (is_plain(library)) return library;
  std::string link = raw.path() + "/libprof.so";
  if (is_plain(link) && symlink(library.c_str(), link.c_str()) == 0) return link;
  return Failure(absl::StrCat("cannot preload ", ToPrintable(library),
                              ": its path has a space, a colon or a $; move it"));
}

std::string OptionsForChild(const Arguments& arguments, const RawFolder& raw) {
  const std::vector<absl::string_view> formats = FormatOptions();
  std::vector<std::string> options = {"start", "quiet"};
  for (const OptionItem& item : SplitOptions(arguments.Options())) {
    if (item.name == "file" || std::count(formats.begin(), formats.end(), item.name) > 0) continue;
    options.push_back(JoinOption(item.name, item.value.value_or("")));
  }
  options.push_back(JoinOption("file", EscapePattern(raw.path()) + "/%e-%p-%t.jfr"));
  return absl::StrJoin(options, ",");
}

StatusOr<std::string> ExpandFile(const std::string& pattern, const std::string& program, pid_t pid,
                                 int64_t start_ns) {
  utsname system{};
  uname(&system);
  const Surroundings surroundings{.pid = static_cast<uint32_t>(pid),
                                  .program = std::string(BaseNameOf(program)),
                                  .host = system.nodename,
                                  .environment = CopyEnvironment(),
                                  .time_zone = absl::LocalTimeZone()};
  const StatusOr<FileName> name = ExpandPattern(pattern, surroundings, {.time_ns = start_ns});
  if (name.ok()) return name->path;
  return Failure(absl::StrCat(ToPrintable(pattern), ": ", name.status().message()));
}

std::string WhyNoSamples(const Child& child, bool had_obstacle, const TextStyle& style) {
  if (had_obstacle) return "";
  if (!style.include.empty() || !style.exclude.empty()) return " that pass --include and --exclude";
  if (child.fatal_signal() != 0) return "; a process that a signal kills loses its last second";
  return "; it may have been too short or idle: try -i 1ms, or -e wall";
}

// kNoSamples comes with no message.
ExitCode Report(const OutputSettings& output, const RawFolder& raw, Terminal& terminal) {
  const auto read = [&](BatchSink sink) {
    std::error_code error;
    const std::filesystem::directory_iterator entries(raw.path(), error);
    if (std::all_of(begin(entries), end(entries), [](auto& entry) { return entry.is_symlink(); })) {
      return ExitCode::kNoSamples;
    }
    WarningsOnly log(terminal);
    StatusOr<Inputs> inputs = Inputs::Find({raw.path()}, log);
    const bool has_samples =
        inputs.ok() && inputs->Read({.style = output.style}, sink, log) == ExitCode::kOk;
    return has_samples ? ExitCode::kOk : ExitCode::kNoSamples;
  };
  return SaveProfile(output, read, terminal);
}

// Returns the command's status, or a failure of ours where that would be success.
ExitCode RunChild(const Arguments& arguments, OutputSettings output, const std::string& library,
                  Child& child, Terminal& terminal) {
  const std::string& program = arguments.operands.front();
  RawFolder raw;
  const Status created = raw.Create(FolderOf(AbsolutePath(output.file)));
  const StatusOr<std::string> preload = created.ok() ? PreloadablePath(library, raw) : created;
  if (!preload.ok()) return Fail(terminal, ExitCode::kFailure, preload.status().message());
  const std::string obstacle = ObstacleToPreloading(program);
  if (!obstacle.empty()) {
    terminal.Warn(absl::StrCat(Excerpt(program), " ", obstacle,
                               ", so the profiler cannot be loaded into it"));
  }

  const int64_t start_ns = EpochNanos();
  const Status started = child.Start(
      arguments.operands, PreloadingEnvironment(*preload, OptionsForChild(arguments, raw)));
  if (!started.ok()) {
    return Fail(terminal, started.error() == ENOENT ? kCommandNotFound : kCannotExecute,
                started.message());
  }
  child.Wait();
  const bool was_stopped = child.was_interrupted() || child.fatal_signal() != 0;
  if (!child.AwaitDescendants(was_stopped ? kPatienceAfterInterrupt : kPatience)) {
    raw.Keep();
    terminal.Warn(
        absl::StrCat("processes that the command started are still running; the report "
                     "ends now, and they go on recording into ",
                     ToPrintable(raw.path())));
  }

  output.file = ExpandFile(output.file, program, child.pid(), start_ns).value_or(output.file);
  const ExitCode reported = Report(output, raw, terminal);
  if (reported == ExitCode::kNoSamples) {
    terminal.Warn(absl::StrCat("there is no report, as the command left no samples",
                               WhyNoSamples(child, !obstacle.empty(), output.style)));
  } else if (reported != ExitCode::kOk) {
    raw.Keep();
    terminal.Warn(absl::StrCat("the recordings are kept; try: prof convert ",
                               ToPrintable(raw.path()), " -f FILE"));
    if (child.exit_status() == 0) return reported;
  }
  return static_cast<ExitCode>(child.exit_status());
}

ExitCode Run(const Arguments& arguments, Terminal& terminal) {
  if (arguments.operands.empty()) {
    return Fail(terminal, ExitCode::kUsage,
                "name the command, as in: prof run -- java -jar app.jar");
  }
  const StatusOr<OutputSettings> output = OutputSettingsFrom(arguments);
  if (!output.ok()) return Fail(terminal, ExitCode::kUsage, output.status().message());
  const StatusOr<std::string> file = ExpandFile(output->file, arguments.operands.front(), 0, 0);
  if (!file.ok()) return Fail(terminal, ExitCode::kUsage, file.status().message());
  if (file->empty() && !output->format.empty() && !(*FormatNamed(output->format))->is_text) {
    return Fail(terminal, ExitCode::kUsage, absl::StrCat(output->format, " needs a file; add -f"));
  }

  // Stdout is the command's, unless -f asks for it.
  StandardTerminal on_stderr(stderr);
  Terminal& reporter = file->empty() ? on_stderr : terminal;
  OutputSettings expanded = *output;
  expanded.file = *file;
  const Status writable = CheckDestination(expanded, reporter);
  const StatusOr<std::string> library =
      writable.ok() ? FindLibrary(arguments.Last("libpath").value_or("")) : writable;
  if (!library.ok()) return Fail(terminal, ExitCode::kFailure, library.status().message());

  Child child;
  const ExitCode code = RunChild(arguments, *output, *library, child, reporter);
  child.ShareItsFate();
  return code;
}

constexpr Flag kRunFlags[] = {
    {"duration", 'd', "TIME", "Record only this much of each process's life, in seconds if no unit",
     "timeout"},
    {"libpath", 0, "FILE", "The libprof.so to load, if not the one beside prof"},
};

constexpr FlagGroup kGroups[] = {
    {"Output", kOutputFlags},
    {"Recording", kRecordingFlags},
    {"Running", kRunFlags},
    {"Stacks and names", kStyleFlags},
};

constexpr Example kExamples[] = {
    {"prof run -- java -jar app.jar", "List the hottest functions when it ends"},
    {"prof run -e cpu,alloc -f build.html -- make -j8", "One page for all that a build runs"},
};

}  // namespace

constexpr Command kRunCommand{
    .name = "run",
    .operands = "-- COMMAND [ARGUMENT...]",
    .summary = "Run a command, and profile it and its children until it ends",
    .description =
        "The command is Java or any dynamically linked program. It keeps its stdin, stdout and "
        "terminal, and gets the signals that prof gets. When it ends, also by Ctrl+C, prof writes "
        "the report and ends as the command did.\n\n"
        "Without -f the report goes to stderr: the table of prof top, or the format that -o names.",
    .groups = kGroups,
    .examples = kExamples,
    .run = Run,
    .operands_end_flags = true};

}  // namespace prof
