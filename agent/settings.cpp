#include "agent/settings.h"

#include <absl/strings/str_cat.h>
#include <sched.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>

#include "agent/container.h"
#include "base/text.h"
#include "control/page_options.h"
#include "control/window_options.h"
#include "host/proc_files.h"

namespace prof {
namespace {

// Servers overwrite their arguments with a title; this is the name from before that, if we are
// early enough, and otherwise the title's first word.
absl::string_view ProgramName() {
  const absl::string_view program = absl::NullSafeStringView(program_invocation_short_name);
  return program.substr(0, program.find_first_of(" :"));
}

}  // namespace

WalkSettings WalkSettingsFor(const Config& config) {
  WalkSettings settings{.force_agct = config.force_agct,
                        .cross_check = config.cross_check,
                        .show_receivers = config.show_receivers,
                        .show_compile_tasks = config.show_compile_tasks,
                        .show_pc = config.show_pc};
  switch (config.native_stacks) {
    case NativeStacks::kUnwindTables:
      break;
    case NativeStacks::kEverywhere:
      settings.native_frames = NativeFrames::kEverywhere;
      break;
    case NativeStacks::kFramePointers:
      settings.native_frames = NativeFrames::kFramePointers;
      break;
    case NativeStacks::kNone:
      settings.native_frames = NativeFrames::kNone;
      break;
  }
  return settings;
}

CpuSettings CpuSettingsFor(const Config& config) {
  CpuSettings settings{.interval_ns = config.cpu->interval_ns,
                       .signal = config.signal,
                       .beside_wall = config.wall.has_value(),
                       .lender = config.perf_lender.value_or("")};
  switch (config.cpu->engine) {
    case CpuEngineChoice::kBest:
      break;
    case CpuEngineChoice::kPerf:
      settings.source = CpuSource::kPerf;
      break;
    case CpuEngineChoice::kThreadTimers:
      settings.source = CpuSource::kThreadTimers;
      break;
    case CpuEngineChoice::kProcessTimer:
      settings.source = CpuSource::kProcessTimer;
      break;
  }
  return settings;
}

CounterSettings CounterSettingsFor(const Config& config) {
  return {.name = config.counter ? std::optional(config.counter->name) : std::nullopt,
          .interval = config.counter ? config.counter->interval : config.cpu->interval_ns,
          .user_only = config.user_only,
          .cpu = config.target_cpu ? static_cast<int>(*config.target_cpu) : -1,
          .lender = config.perf_lender.value_or("")};
}

WindowSettings WindowSettingsFor(const Config& config, bool in_jvm) {
  const WindowConfig& window = config.window;
  return {.begin = window.begin,
          .end = window.end,
          .only_marks = window.only_marks,
          .is_safepoint = window.begin == kSafepointBegin && window.end == kSafepointReached,
          .in_jvm = in_jvm};
}

void ApplyRateLimits(const Config& config, bool in_jvm, SampleRecorder& recorder) {
  const auto limit_of = [&](const char* event) {
    const auto found = config.rate_limits.find(event);
    return found != config.rate_limits.end() ? found->second : 0;
  };
  using enum EventKind;
  const int64_t now_ns = MonotonicNanos();
  recorder.span_limiter().Limit(limit_of("span"), now_ns);
  // The frees of the blocks that are kept are all kept.
  for (const EventKind kind : {kCpu, kCounter, kWall, kAlloc, kLock, kLockHolder, kNativeAlloc,
                               kNativeLock, kNativeLockHolder, kTrace}) {
    const EventKind engine = kind == kCounter ? kCpu : SpecOf(kind).engine;
    uint32_t limit = limit_of(SpecOf(engine).name);
    if (limit == 0 && !in_jvm && engine == kNativeAlloc) limit = limit_of("alloc");
    if (limit == 0 && !in_jvm && engine == kNativeLock) limit = limit_of("lock");
    recorder.LimiterOf(kind).Limit(limit, now_ns);
  }
}

std::string CurrentFolder() {
  std::array<char, PATH_MAX> path;
  return getcwd(path.data(), path.size()) != nullptr ? path.data() : "";
}

Surroundings CaptureSurroundings() {
  utsname system{};
  uname(&system);
  return {.pid = static_cast<uint32_t>(getpid()),
          .program = std::string(ProgramName()),
          .host = system.nodename,
          .start_folder = CurrentFolder(),
          .environment = CopyEnvironment(),
          .time_zone = absl::LocalTimeZone(),
          .start_ns = EpochNanos()};
}

Source DescribeProcess(const Config& config, const Surroundings& surroundings) {
  utsname system{};
  uname(&system);
  cpu_set_t cpus{};
  sched_getaffinity(0, sizeof cpus, &cpus);
  Source source{.program = surroundings.program,
                .pid = surroundings.pid,
                .host = surroundings.host,
                .os = absl::StrCat(system.sysname, " ", system.release, " ", system.machine),
                .cpus = static_cast<uint32_t>(CPU_COUNT(&cpus)),
                .options = config.text,
                .profiler_version = PROF_VERSION,
                .labels = ServiceLabels(config, surroundings.environment)};
  AddPodLabels(surroundings, source.labels);
  if (config.push.backend) AddContainerId(source.labels);
  if (config.record_command_line) {
    source.command_line = ReadProcFile("/proc/self/cmdline").value_or("");
    source.command_line.erase(source.command_line.find_last_not_of('\0') + 1);
    std::replace(source.command_line.begin(), source.command_line.end(), '\0', ' ');
  }
  return source;
}

std::string DescribeConfinement() {
  const std::string status = ReadProcFile("/proc/self/status").value_or("");
  return absl::StrCat(StatusField(status, "Seccomp"), " ", StatusField(status, "Seccomp_filters"));
}

bool IsProgramWanted(const Config& config) {
  return config.only.empty() ||
         std::any_of(config.only.begin(), config.only.end(),
                     [](const std::string& only) { return MatchesStars(only, ProgramName()); });
}

}  // namespace prof
