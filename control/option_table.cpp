#include "control/option_table.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>

#include "base/text.h"
#include "base/units.h"
#include "control/engine_options.h"
#include "control/jfr_options.h"
#include "control/option_values.h"
#include "control/page_options.h"
#include "control/push_options.h"
#include "control/retention_options.h"
#include "control/trace_options.h"
#include "control/trigger_options.h"
#include "control/window_options.h"

namespace prof {
namespace {

// The help below states these limits, and a test holds it to them.
constexpr int64_t kShortestLoop = 10 * kMillisecond;
constexpr uint32_t kDeepestStack = 16384;
constexpr uint64_t kLeastMemory = uint64_t{16} << 20;

template <typename T>
struct Choice {
  absl::string_view name;
  T value;
};

constexpr Choice<NativeStacks> kNativeStacks[] = {
    {"dwarf", NativeStacks::kUnwindTables},
    {"vm", NativeStacks::kUnwindTables},
    {"vmx", NativeStacks::kEverywhere},
    {"fp", NativeStacks::kFramePointers},
    {"no", NativeStacks::kNone},
};
constexpr Choice<LogLevel> kLogLevels[] = {
    {"debug", LogLevel::kDebug}, {"info", LogLevel::kInfo}, {"warn", LogLevel::kWarn},
    {"error", LogLevel::kError}, {"none", LogLevel::kNone},
};
constexpr Choice<bool Config::*> kFeatures[] = {
    {"vtable", &Config::show_receivers},  {"comptask", &Config::show_compile_tasks},
    {"pcaddr", &Config::show_pc},         {"agct", &Config::force_agct},
    {"crosscheck", &Config::cross_check},
};
constexpr AbsentOption kAbsentFeatures[] = {
    {"stats", Absence::kNeedless, "every profile states its own cost"},
    {"mixed", Absence::kNeedless, "cstack=vmx gives native frames between Java's"}};

Status RefuseWord(absl::string_view word, std::span<const absl::string_view> words) {
  return Failure(absl::StrCat("unknown value \"", Excerpt(word), "\"; ", SuggestWord(word, words)));
}

Applied WithoutValue(absl::string_view value) {
  if (value.empty()) return "";
  return Failure("takes no value; write its name alone");
}

template <Action kAction>
Applied SetAction(absl::string_view value, Draft& draft) {
  if (draft.config.action != Action::kNone && draft.config.action != kAction) {
    draft.warnings.emplace_back("several actions were given, and only the last one counts");
  }
  draft.config.action = kAction;
  return WithoutValue(value);
}

template <const absl::string_view& kFormat>
Applied SetFormat(absl::string_view value, Draft& draft) {
  draft.config.format = std::string(kFormat);
  return WithoutValue(value);
}
constexpr absl::string_view kJfr = "jfr";
constexpr absl::string_view kCollapsed = "collapsed";
constexpr absl::string_view kPprof = "pprof";
constexpr absl::string_view kOtlp = "otlp";
constexpr absl::string_view kReport = "text";

// Without a number, there is no limit.
template <std::optional<uint32_t> Config::* kField>
Applied AddToReport(absl::string_view value, Draft& draft) {
  const StatusOr<uint32_t> rows = value.empty() ? UINT32_MAX : ParseCount(value, 0, INT32_MAX);
  if (!rows.ok()) return rows.status();
  draft.config.format = std::string(kReport);
  draft.config.*kField = *rows;
  return value.empty() ? "" : absl::StrCat(*rows);
}
constexpr absl::string_view kFlameGraph = "flamegraph";
constexpr absl::string_view kTree = "tree";

template <bool Config::* kField, bool kWhenOn = true>
Applied SetSwitch(absl::string_view value, Draft& draft) {
  const StatusOr<bool> on = ParseSwitch(value);
  if (!on.ok()) return on.status();
  draft.config.*kField = *on == kWhenOn;
  return *on ? "" : "false";
}

template <std::string Config::* kField>
Applied SetText(absl::string_view value, Draft& draft) {
  return draft.config.*kField = std::string(value);
}

template <std::vector<std::string> Config::* kField>
Applied AddText(absl::string_view value, Draft& draft) {
  return (draft.config.*kField).emplace_back(value);
}

template <auto kField, const auto& kChoices>
Applied SetChoice(absl::string_view value, Draft& draft) {
  const auto* choice = FindRow(kChoices, absl::AsciiStrToLower(value));
  if (choice == nullptr) return RefuseWord(value, NamesOf(kChoices));
  draft.config.*kField = choice->value;
  return std::string(choice->name);
}

// Where zero is allowed, it means never.
template <std::optional<Deadline> Config::* kField, int64_t kShortest>
Applied SetDeadline(absl::string_view value, Draft& draft) {
  const StatusOr<Deadline> deadline = ParseDeadline(value, kShortest);
  if (!deadline.ok()) return deadline.status();
  draft.config.*kField = *deadline == Deadline{} ? std::nullopt : std::optional(*deadline);
  return FormatDeadline(*deadline);
}

template <const absl::string_view& kEvent>
Applied AddEvent(absl::string_view value, Draft& draft) {
  return AddEventWithRate(kEvent, value, draft);
}
constexpr absl::string_view kCpu = "cpu";
constexpr absl::string_view kWall = "wall";
constexpr absl::string_view kAlloc = "alloc";
constexpr absl::string_view kLock = "lock";
constexpr absl::string_view kNativeMem = "nativemem";
constexpr absl::string_view kNativeLock = "nativelock";

// In N/M, M is the signal for wall-clock sampling, which is checked and otherwise unused.
Applied SetSignal(absl::string_view value, Draft& draft) {
  std::vector<int> signals;
  for (const absl::string_view part : absl::StrSplit(value, absl::MaxSplits('/', 1))) {
    const StatusOr<int> signal = ParseSignal(part);
    if (!signal.ok()) return signal.status();
    signals.push_back(*signal);
  }
  draft.config.signal = signals.front();
  return absl::StrJoin(signals, "/");
}

template <Action kAction>
Applied SetThreadAction(absl::string_view value, Draft& draft) {
  if (!value.empty() && !absl::SimpleAtoi(value, &draft.config.java_thread_id))
    return Failure("must be the id of a Java thread");
  const Applied action = SetAction<kAction>("", draft);
  return action.ok() ? Applied(std::string(value)) : action;
}

Applied SetSpanThreshold(absl::string_view value, Draft& draft) {
  const StatusOr<int64_t> nanos = ParseDuration(value, 1);
  if (!nanos.ok()) return nanos.status();
  draft.config.span_ns = *nanos;
  return FormatDuration(*nanos);
}

Applied SetTargetCpu(absl::string_view value, Draft& draft) {
  const StatusOr<uint32_t> cpu = ParseCount(value, 0, INT16_MAX);
  if (!cpu.ok()) return cpu.status();
  draft.config.target_cpu = *cpu;
  return absl::StrCat(*cpu);
}

Applied SetPerfLender(absl::string_view value, Draft& draft) {
  return draft.config.perf_lender.emplace(value);
}

Applied SetMemoryLimit(absl::string_view value, Draft& draft) {
  const StatusOr<uint64_t> bytes = ParseSize(value);
  if (!bytes.ok()) return bytes.status();
  if (*bytes < kLeastMemory) {
    return Failure(absl::StrCat("must be at least ", FormatSize(kLeastMemory)));
  }
  draft.config.memory_limit = *bytes;
  return FormatSize(*bytes);
}

Applied SetDepth(absl::string_view value, Draft& draft) {
  const std::vector<absl::string_view> parts = absl::StrSplit(value, absl::MaxSplits('/', 1));
  const StatusOr<uint32_t> most = ParseCount(parts.front(), 1, kDeepestStack);
  if (!most.ok()) return most.status();
  const StatusOr<uint32_t> kept = ParseCount(parts.back(), 1, *most);
  if (!kept.ok()) {
    return Failure(absl::StrCat("M in N/M ", kept.status().message()));
  }
  draft.config.max_depth = *most;
  draft.config.kept_depth = *kept;
  return *kept == *most ? absl::StrCat(*most) : absl::StrCat(*most, "/", *kept);
}

Applied SetNativeStacks(absl::string_view value, Draft& draft) {
  if (absl::AsciiStrToLower(value) == "lbr") {
    draft.warnings.emplace_back("cstack=lbr is retired, and means dwarf here");
    value = "dwarf";
  }
  return SetChoice<&Config::native_stacks, kNativeStacks>(value, draft);
}

Applied AddFeatures(absl::string_view value, Draft& draft) {
  const std::vector<std::string> names = SplitList(value);
  for (const std::string& name : names) {
    if (const auto* feature = FindRow(kFeatures, name)) {
      draft.config.*feature->value = true;
    } else if (const AbsentOption* absent = FindRow(kAbsentFeatures, name)) {
      draft.warnings.push_back(absl::StrCat("features=", name, " has no effect: ", absent->why));
    } else {
      return RefuseWord(name, NamesOf(kFeatures));
    }
  }
  return absl::StrJoin(names, "+");
}

Applied SetVersion(absl::string_view value, Draft& draft) {
  if (value.empty()) return SetAction<Action::kVersion>(value, draft);
  return draft.config.labels["version"] = std::string(value);
}

Applied SetSamples(absl::string_view value, Draft& draft) {
  Applied normal = SetSwitch<&Config::total, false>(value, draft);
  draft.config.page.by_samples = !draft.config.total;
  return normal;
}

using enum OptionGroup;

constexpr OptionSpec kOptions[] = {
    {kAction, "start", "", SetAction<Action::kStart>,
     "Start recording, and discard earlier samples"},
    {kAction, "resume", "", SetAction<Action::kResume>,
     "Start recording, and keep earlier samples"},
    {kAction, "stop", "", SetAction<Action::kStop>, "Stop recording, and write the profile"},
    {kAction, "dump", "", SetAction<Action::kDump>,
     "Write the profile so far. A format or `file` with no action does the same"},
    {kAction, "status", "", SetAction<Action::kStatus>, "Say whether a recording is running"},
    {kAction, "json", "", SetSwitch<&Config::json>, "Give `status` as JSON"},
    {kAction, "metrics", "", SetAction<Action::kMetrics>,
     "Give samples, drops, memory, files and errors as Prometheus text"},
    {kAction, "threaddump", "", SetAction<Action::kThreadDump>,
     "Give every thread's stack and state"},
    {kAction, "addthread", "[=ID]", SetThreadAction<Action::kAddThread>,
     "For a bare `filter`: choose the calling thread, or the Java thread of this id"},
    {kAction, "removethread", "[=ID]", SetThreadAction<Action::kRemoveThread>, "Undo that"},
    {kAction, "list", "", SetAction<Action::kList>, "List the events for this process"},
    {kAction, "listen", "", SetSwitch<&Config::listen>,
     "Open the control socket for `prof`. A start does that too, except under a seccomp filter of "
     "the program's own"},
    {kAction, "nolisten", "", SetSwitch<&Config::no_listen>,
     "With `start`, leave the control socket closed"},
    {kAction, "version", "[=TEXT]", SetVersion,
     "Give the version of libprof. With a value it is no action, and records the version of the "
     "service; by default `service.version` in `OTEL_RESOURCE_ATTRIBUTES`"},
    {kAction, "help", "", SetAction<Action::kHelp>, "List the options"},

    {kSampling, "event", "=NAME", AddEvents,
     "What to sample: one of the events below, a perf event, a native function, or a Java method "
     "as "
     "`pkg.Class.method`. Repeat it, or join names with `+`",
     "cpu"},
    {kSampling, "interval", "=RATE", SetInterval,
     "The rate of the first `event`, as under its own name below. A bare number is nanoseconds, "
     "bytes or events"},
    {kSampling, kCpu, "[=TIME]", AddEvent<kCpu>,
     "Add `cpu`, with this CPU time between samples: at least 100us, and 10ms by default"},
    {kSampling, kWall, "[=TIME]", AddEvent<kWall>,
     "Add `wall`, with this time between samples: at least 1ms, and 50ms by default"},
    {kSampling, kAlloc, "[=SIZE]", AddEvent<kAlloc>,
     "Add `alloc`, with this many bytes between samples on average: at most 1g, and 512k by "
     "default or for 0"},
    {kSampling, kLock, "[=TIME]", AddEvent<kLock>,
     "Add `lock`. Waits this long, 10us by default, are all recorded, and shorter ones are "
     "sampled"},
    {kSampling, kNativeMem, "[=SIZE]", AddEvent<kNativeMem>,
     "Add `nativemem`, at a rate as for `alloc`; 0 records every call"},
    {kSampling, kNativeLock, "[=TIME]", AddEvent<kNativeLock>,
     "Add `nativelock`, with a threshold as for `lock`"},
    {kSampling, "proc", "[=TIME]", SetNeighbourPeriod,
     "Add statistics of the machine's busiest processes to JFR files, with this time between "
     "looks: at least 1s, and 30s by default"},
    {kSampling, "all", "", AddEveryEvent, "Add all seven of these, and `live`"},
    {kSampling, "trace", "=METHOD[:TIME]", AddTracedMethod,
     "Record each call of a Java method, as `pkg.Class.method`, that takes this long or longer. "
     "Repeatable; `*` stands for any text"},
    {kSampling, "tlab", "", SetSwitch<&Config::force_tlab>,
     "For `alloc`, sample where the JVM refills a thread's buffer, rather than through JVMTI"},
    {kSampling, "live", "", SetSwitch<&Config::live>,
     "Show the sampled allocations that are still alive, to find leaks. Implies `alloc` if there "
     "is no `nativemem`"},
    {kSampling, "nofree", "", SetSwitch<&Config::no_free>,
     "Leave the frees of native blocks out of JFR files"},
    {kSampling, "filter", "[=THREADS]", AddThreadFilter,
     "Sample only these threads for `wall`: ids, ranges as `120-127`, or names with `*`. Repeat "
     "it, or join them with `+`. With no value, those that the program chooses"},
    {kSampling, "span", "=TIME", SetSpanThreshold,
     "Record every span of the program's that takes this long, and a sample of the shorter ones",
     "1ms"},
    {kSampling, "alluser", "", SetSwitch<&Config::user_only>,
     "For `cpu` and perf events, count user mode alone; this takes perf, and fewer rights"},
    {kSampling, "target-cpu", "=N", SetTargetCpu,
     "For `cpu` and perf events, count only what happens on this CPU; this takes perf"},
    {kSampling, "record-cpu", "", SetSwitch<&Config::record_cpu>,
     "For `cpu` and perf events, give each CPU a root frame, as `[CPU-1]`"},
    {kSampling, "sched", "", SetSwitch<&Config::record_policy>,
     "For `cpu` and perf events, give each scheduling policy a root frame, as `[SCHED_BATCH]`"},
    {kSampling, "fdtransfer", "[=SOCKET]", SetPerfLender,
     "Borrow perf events from a privileged `prof`, as `prof --fdtransfer` arranges"},
    {kSampling, "ratelimit", "=EVENT:N", SetRateLimits,
     "Record at most N samples of that event a second, and count the rest as dropped. Join "
     "several with `;` or `+`"},
    {kSampling, "signal", "=SIGNAL", SetSignal,
     "The signal for CPU timers, as `27`, `SIGPROF` or `SIGRTMIN+3`; 0 picks a free one", "0"},
    {kSampling, "only", "=PATTERN", AddText<&Config::only>,
     "When preloaded, profile only programs with such a name. Repeatable; `*` stands for any text"},
    {kSampling, "nofork", "", SetSwitch<&Config::no_fork>,
     "Leave the forked children of a native process unprofiled"},
    {kSampling, "memlimit", "=SIZE", SetMemoryLimit,
     "The most memory for the profiler to use, symbol tables aside; at least 16m", "64m"},
    {kSampling, "budget", "=PERCENT", SetBudget,
     "Lower the rates while the profiler costs more than this share of the CPU time; from 0.1% to "
     "100%",
     "0"},

    {kTiming, "loop", "=WHEN", SetDeadline<&Config::loop, kShortestLoop>,
     "Finish a file and begin the next after each such duration, at least 10ms, or daily at "
     "hh:mm:ss"},
    {kTiming, "timeout", "=WHEN", SetDeadline<&Config::timeout, 0>,
     "Stop after this duration, or at hh:mm:ss; 0 is never", "0"},
    {kTiming, "begin", "=FUNCTION", SetBeginFunction,
     "Take samples only after a call of this native function"},
    {kTiming, "end", "=FUNCTION", SetEndFunction,
     "Take no samples from a call of this one until the next of `begin`"},
    {kTiming, "ttsp", "", SetTimeToSafepoint,
     "Set `begin` and `end` to the time that the JVM takes to reach a safepoint"},
    {kTiming, "nostop", "", SetNoStop, "Only mark those windows, and take samples all the time"},
    {kTiming, "trigger", "=CONDITION", AddTrigger,
     "Keep the latest samples in memory, and write them only while `cpu>80%`, `rss>2g`, `heap>1g` "
     "or `gc>200ms` holds. Repeatable"},
    {kTiming, "lookback", "=TIME", SetLookback,
     "How much of the time before a trigger is kept: from 1s to 1h, and 30s by default"},

    {kStacks, "jstackdepth", "=N[/M]", SetDepth,
     "The most frames in a stack, Java or native, from 1 to 16384. A deeper stack keeps its top M, "
     "or N",
     "2048"},
    {kStacks, "cstack", "=MODE", SetNativeStacks,
     "Native frames: `dwarf` or `vm` by unwind tables, `vmx` also between and below Java frames, "
     "`fp` by frame pointers, `no` for none",
     "dwarf"},
    {kStacks, "features", "=A+B", AddFeatures,
     "`vtable` puts the receiver's class above a dispatch stub, `comptask` names the method that a "
     "compiler thread works on, and `pcaddr` puts the address of the sampled instruction on top. "
     "`agct` walks Java stacks with AsyncGetCallTrace, and `crosscheck` adds its frames above "
     "ours"},

    {kOutput, "file", "=PATTERN", SetText<&Config::file>,
     "Where to write, with `%p` pid, `%t` time, `%n` sequence, `%e` program, `%h` host and "
     "`%{NAME}` "
     "from the environment. The suffix picks the format"},
    {kOutput, "keep", "=N", SetKeep,
     "Delete all but the newest N windows of the pattern, earlier runs' too; from 1 to 1000000"},
    {kOutput, "maxsize", "=SIZE", SetMaxSize,
     "Delete the pattern's oldest windows when its files take more than this, at least 1k. "
     "Replaces the default folder's cap of 1g"},
    {kOutput, "maxage", "=TIME", SetMaxAge,
     "Delete the pattern's windows when they are older than this, as in `7d`; at least 1s"},
    {kOutput, kJfr, "", SetFormat<kJfr>, "Write JFR, whatever the suffix"},
    {kOutput, kCollapsed, "", SetFormat<kCollapsed>, "Write collapsed stacks, whatever the suffix"},
    {kOutput, kPprof, "", SetFormat<kPprof>, "Write pprof, whatever the suffix"},
    {kOutput, kOtlp, "", SetFormat<kOtlp>, "Write OpenTelemetry profiles, whatever the suffix"},
    {kOutput, "flat", "[=N]", AddToReport<&Config::flat>,
     "Write a text report of the N hottest functions, or of all"},
    {kOutput, "traces", "[=N]", AddToReport<&Config::traces>,
     "Write a text report of the N largest stacks, or of all. With `flat`, it has both"},
    {kOutput, kReport, "", SetFormat<kReport>,
     "Write a text report as for `flat=200,traces=200`, whatever the suffix"},
    {kOutput, kFlameGraph, "", SetFormat<kFlameGraph>,
     "Write the HTML report, whatever the suffix"},
    {kOutput, kTree, "", SetFormat<kTree>, "Write the HTML report, opening on its call tree"},
    {kOutput, "service", "=NAME", SetService,
     "Record the name of the service; by default `OTEL_SERVICE_NAME`, or `service.name` in "
     "`OTEL_RESOURCE_ATTRIBUTES`"},
    {kOutput, "label", "=KEY:VALUE", AddLabel,
     "Give all of the process's samples this label; may be repeated"},
    {kOutput, "commit", "=ID", SetCommit,
     "Record the commit that the service was built from; by default `vcs.ref.head.revision` in "
     "`OTEL_RESOURCE_ATTRIBUTES`"},
    {kOutput, "cmdline", "", SetSwitch<&Config::record_command_line>,
     "Record the command line, which may hold secrets"},

    {kJfrFiles, "jfrsync", "[=SETTINGS]", SetJfrSync,
     "Add the JVM's own Flight Recorder events: by `default`, `profile`, a .jfc file, or as "
     "`+Event+Event`"},
    {kJfrFiles, "chunksize", "=SIZE", SetChunkSize,
     "Begin a new chunk of the file after about this size", "100m"},
    {kJfrFiles, "chunktime", "=TIME", SetChunkTime,
     "Begin a new chunk after this time, in which a bare number is seconds", "1h"},
    {kJfrFiles, "clock", "=CLOCK", SetJfrClock,
     "With `monotonic`, ticks are the values of `System.nanoTime`"},
    {kJfrFiles, "nobatch", "", SetNoBatch, "Write each wall sample as a `jdk.ExecutionSample`"},

    {kText, "samples", "", SetSamples, "Count samples, as all but the HTML report do by default"},
    {kText, "total", "", SetSwitch<&Config::total>, "Count weight instead: nanoseconds or bytes"},
    {kText, "threads", "", SetSwitch<&Config::threads>, "Give each thread a root frame of its own"},
    {kText, "holders", "", SetSwitch<&Config::holders>,
     "For locks, show the stacks that held them, not those that waited"},
    {kText, "foldidle", "", SetSwitch<&Config::fold_idle>,
     "For wall time, fold threads that wait for work into one `[idle]` stack"},
    {kText, "simple", "", SetSwitch<&Config::simple>, "Leave packages out of class names"},
    {kText, "dot", "", SetSwitch<&Config::dotted>, "Write packages with dots, not slashes"},
    {kText, "norm", "", SetSwitch<&Config::normalize>,
     "Drop the parts of lambda and hidden class names that differ between runs"},
    {kText, "langnames", "", SetSwitch<&Config::language_names>,
     "Spell Kotlin's, Scala's and Ballerina's generated names as in their source"},
    {kText, "sig", "", SetSwitch<&Config::signatures>, "Add method signatures"},
    {kText, "ann", "", SetSwitch<&Config::annotate>,
     "Mark Java frames: `_[0]` interpreted, `_[1]` C1, `_[j]` compiled, `_[i]` inlined"},
    {kText, "lib", "", SetSwitch<&Config::libraries>, "Put the library before each native symbol"},
    {kText, "include", "=FRAME", AddText<&Config::include>,
     "Keep only stacks with such a frame. Repeatable; `*` may stand at either end"},
    {kText, "exclude", "=FRAME", AddText<&Config::exclude>,
     "Drop stacks with such a frame. Repeatable; `*` may stand at either end"},

    {kPage, "title", "=TEXT", SetTitle, "The heading; by default the service or the program"},
    {kPage, "minwidth", "=PERCENT", SetMinWidth, "Do not draw frames narrower than this", "0"},
    {kPage, "reverse", "", SetReverse,
     "Merge stacks from the leaf, and draw them from the top down"},
    {kPage, "inverted", "", SetInverted, "Draw the flame graph the other way up"},
    {kPage, "source", "=URL", SetSourceUrl,
     "Link frames to their source: an http or https address with `{file}`, and perhaps `{line}` "
     "and `{commit}`"},

    {kPush, "push", "=BACKEND+URL", SetPush,
     "Send each window to `pyroscope`, `parca`, `datadog` or `otlp`, as in "
     "`pyroscope+https://HOST`. Implies `loop=10s` if there is no `file`"},
    {kPush, "pushtoken", "=SECRET", SetPushToken, "A bearer token, as `file:PATH` or `env:NAME`"},
    {kPush, "pushuser", "=NAME", SetPushUser, "The user for basic authentication"},
    {kPush, "pushpassword", "=SECRET", SetPushPassword,
     "That user's password, as `file:PATH` or `env:NAME`"},
    {kPush, "pushtenant", "=ID", SetPushTenant, "The tenant, for the header `X-Scope-OrgID`"},
    {kPush, "pushheader", "=NAME:VALUE", AddPushHeader,
     "A further header, whose value may be `file:PATH` or `env:NAME`; may be repeated"},
    {kPush, "pushca", "=PATH", SetPushAuthority,
     "Trust the certificates in this PEM file, not the system's"},
    {kPush, "pushproxy", "=URL", SetPushProxy,
     "A proxy, or `none`; by default as `HTTPS_PROXY`, `HTTP_PROXY` and `NO_PROXY` say"},
    {kPush, "pushtimeout", "=TIME", SetPushTimeout,
     "How long one request may take: 1ms to 10m, and 10s by default"},
    {kPush, "pushbacklog", "=N", SetPushBacklog,
     "The most windows that wait for the backend, from 1 to 1000000; the oldest is dropped",
     "1000"},

    {kMessages, "log", "=PATH", SetText<&Config::log_file>, "Write messages here, not to stderr"},
    {kMessages, "loglevel", "=LEVEL", SetChoice<&Config::log_level, kLogLevels>,
     "The least that is shown: `debug`, `info` (the default), `warn`, `error` or `none`"},
    {kMessages, "quiet", "", SetSwitch<&Config::quiet>,
     "Leave out the line that announces a start"},
    {kMessages, "strict", "", SetSwitch<&Config::strict>,
     "Treat warnings about options as errors, and let an error stop the host from starting"},
};

using enum Absence;

constexpr AbsentOption kAbsentOptions[] = {
    {"jfropts", kNeedless, "the open window is kept on disk, so that a crash loses little"},
    {"mcache", kNeedless, "names are kept for as long as they are needed"},
    {"framebuf", kRetired},
    {"width", kRetired},
    {"allkernel", kRetired},
    {"safemode", kRetired},
};

}  // namespace

std::span<const OptionSpec> OptionSpecs() { return kOptions; }
std::span<const AbsentOption> AbsentOptions() { return kAbsentOptions; }

}  // namespace prof
