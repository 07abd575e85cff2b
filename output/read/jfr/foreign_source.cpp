#include "output/read/jfr/foreign_source.h"

#include <absl/strings/match.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/strip.h>

#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <utility>

#include "base/clock.h"
#include "base/units.h"

namespace prof::jfr_in {
namespace {

// What async-profiler means by an interval of 0.
constexpr uint64_t kDefaultCpuInterval = 10 * kMillisecond;
constexpr uint64_t kDefaultWallInterval = 50 * kMillisecond;

// The last value of each setting of each type of event.
class Settings {
 public:
  explicit Settings(const Schema& schema) : schema_(schema) {}

  void Set(uint64_t type, std::string name, std::string value) {
    by_name_[name] = value;
    // The JDK may end a chunk with the settings of having stopped.
    std::string& known = by_type_[{type, std::move(name)}];
    if (known != "true") known = std::move(value);
  }

  absl::string_view Of(absl::string_view type, const std::string& name) const {
    const auto found = by_type_.find({schema_.Named(type).id, name});
    return found == by_type_.end() ? absl::string_view() : found->second;
  }
  bool IsEnabled(absl::string_view type) const { return Of(type, "enabled") == "true"; }
  // 0 unless it is one, such as "20 ms".
  uint64_t Duration(absl::string_view type, const std::string& name) const {
    return ParseDuration(Of(type, name), 1).value_or(0);
  }

  // async-profiler's names are distinct, and the types that it puts them on vary.
  std::optional<std::string> Text(const std::string& name) const {
    const auto found = by_name_.find(name);
    return found == by_name_.end() ? std::nullopt : std::optional(found->second);
  }
  std::optional<uint64_t> Number(const std::string& name) const {
    uint64_t number = 0;
    return absl::SimpleAtoi(Text(name).value_or(""), &number) ? std::optional(number)
                                                              : std::nullopt;
  }

 private:
  const Schema& schema_;
  std::map<std::pair<uint64_t, std::string>, std::string> by_type_;
  std::map<std::string, std::string> by_name_;
};

// The kernel's line, of the several that the JDK gives.
std::string KernelOf(absl::string_view description) {
  if (const size_t at = description.find("uname:"); at != description.npos) {
    description = absl::StripPrefix(description.substr(at + 6), " ");
  }
  return std::string(description.substr(0, description.find('\n')));
}

// The JDK gives "NAME (VERSION) for PLATFORM", and much more.
std::string VersionOf(absl::string_view description) {
  const size_t end = description.find(") for ");
  if (end == description.npos) return std::string(description);
  description = description.substr(0, end);
  return std::string(description.substr(description.rfind('(') + 1));
}

EngineInfo Engine(EventKind kind, std::string name, uint64_t interval, std::string note = "") {
  return {kind, std::move(name), interval, std::move(note), SpecOf(kind).name};
}

bool CountsCpuTime(absl::string_view event) {
  return event.empty() || event == "cpu" || event == "cpu-clock" || event == "task-clock" ||
         event == "itimer" || event == "ctimer";
}

std::vector<EngineInfo> AsyncProfilerEngines(const Chunk& chunk, const Settings& settings) {
  constexpr char kName[] = "async-profiler";
  const auto or_default = [](std::optional<uint64_t> interval, uint64_t usual) {
    return interval.value_or(0) > 0 ? *interval : usual;
  };
  std::vector<EngineInfo> engines;
  const std::string event = settings.Text("event").value_or("");
  const std::optional<uint64_t> interval = settings.Number("interval");
  std::optional<uint64_t> wall = settings.Number("wall");
  if (event == "wall") {
    if (wall.value_or(0) == 0) wall = interval.value_or(0);
  } else if (!CountsCpuTime(event)) {
    // A counter or a method: its samples are counted, and have no weight in time.
    engines.push_back(Engine(EventKind::kCpu, kName, 0));
    engines.back().event = event;
  } else if (!event.empty() || (chunk.CountOf("jdk.ExecutionSample") > 0 && !wall)) {
    engines.push_back(Engine(EventKind::kCpu, kName, or_default(interval, kDefaultCpuInterval)));
  }
  if (wall) {
    engines.push_back(Engine(EventKind::kWall, kName, or_default(wall, kDefaultWallInterval)));
  }
  for (const EventKind kind :
       {EventKind::kAlloc, EventKind::kLock, EventKind::kNativeAlloc, EventKind::kNativeLock}) {
    const std::optional<uint64_t> rate = settings.Number(SpecOf(kind).name);
    if (!rate) continue;
    EngineInfo& engine = engines.emplace_back(Engine(kind, kName, *rate));
    engine.live = kind == EventKind::kAlloc && chunk.CountOf("profiler.LiveObject") > 0;
    if (kind == EventKind::kNativeAlloc && *rate > 1) {
      engine.note = "weights are the sizes of the sampled blocks alone";
    }
  }
  if (chunk.CountOf("jdk.MethodTrace") > 0) engines.push_back(Engine(EventKind::kTrace, kName, 0));
  return engines;
}

std::vector<EngineInfo> JdkEngines(Chunk& chunk, const Settings& settings, const Source* earlier) {
  constexpr char kName[] = "jfr";
  const auto ran = [&](absl::string_view type) {
    return settings.IsEnabled(type) || chunk.CountOf(type) > 0;
  };
  std::vector<EngineInfo> engines;
  if (chunk.CountOf("jdk.CPUTimeSample") > 0) {
    uint64_t interval = settings.Duration("jdk.CPUTimeSample", "throttle");
    // Under a rate such as "500/s", only the samples tell.
    if (interval == 0) {
      chunk.ForEachRecord({"jdk.CPUTimeSample"}, [&](const Record& sample) {
        interval = chunk.NanosOf(sample.Number("samplingPeriod"));
        return false;
      });
    }
    engines.push_back(Engine(EventKind::kCpu, "jfr-cpu-time", interval));
  } else if (ran("jdk.ExecutionSample")) {
    EngineInfo& engine = engines.emplace_back(
        Engine(EventKind::kCpu, kName, settings.Duration("jdk.ExecutionSample", "period"),
               "the JDK samples only Java code, on a few threads at a time"));
    if (engine.interval == 0 && earlier != nullptr && !earlier->engines.empty() &&
        earlier->engines[0].kind == EventKind::kCpu && earlier->engines[0].name == kName) {
      engine.interval = earlier->engines[0].interval;
    }
  }
  if (ran("jdk.ObjectAllocationInNewTLAB") || ran("jdk.ObjectAllocationOutsideTLAB") ||
      ran("jdk.ObjectAllocationSample")) {
    engines.push_back(Engine(EventKind::kAlloc, kName, 0));
  }
  if (ran("jdk.JavaMonitorEnter") || ran("jdk.ThreadPark")) {
    engines.push_back(Engine(EventKind::kLock, kName,
                             std::max(settings.Duration("jdk.JavaMonitorEnter", "threshold"),
                                      settings.Duration("jdk.ThreadPark", "threshold")),
                             "waits shorter than the threshold are missing"));
  }
  if (chunk.CountOf("jdk.MethodTrace") > 0) {
    engines.push_back(
        Engine(EventKind::kTrace, kName, settings.Duration("jdk.MethodTrace", "threshold")));
  }
  return engines;
}

}  // namespace

ForeignSource ReadForeignSource(Chunk& chunk, const Source* earlier, Allowance& allowance) {
  ForeignSource foreign;
  Source& source = foreign.source;
  if (earlier != nullptr && chunk.CountOf("jdk.JVMInformation") == 0) {
    source = {.program = earlier->program,
              .pid = earlier->pid,
              .os = earlier->os,
              .cpus = earlier->cpus,
              .jvm_name = earlier->jvm_name,
              .jvm_version = earlier->jvm_version};
  }
  Settings settings(chunk.schema());
  const auto visit = [&](const Record& event) {
    const auto text = [&](absl::string_view field) {
      std::string value = event.Text(field);
      allowance.Spend(2 * value.size());
      return value;
    };
    const absl::string_view type = event.type().name;
    if (type == "jdk.ActiveSetting") {
      settings.Set(event.Number("id"), text("name"), text("value"));
    } else if (type == "jdk.OSInformation") {
      source.os = KernelOf(text("osVersion"));
    } else if (type == "jdk.CPUInformation") {
      source.cpus = static_cast<uint32_t>(event.Number("hwThreads"));
    } else {
      source.program = "java";
      source.pid = static_cast<uint32_t>(event.Number("pid"));
      source.jvm_name = text("jvmName");
      source.jvm_version = VersionOf(text("jvmVersion"));
    }
    return !allowance.IsSpent();
  };
  chunk.ForEachRecord(
      {"jdk.ActiveSetting", "jdk.OSInformation", "jdk.CPUInformation", "jdk.JVMInformation"},
      visit);

  foreign.is_async_profiler = chunk.schema().Has("profiler.Log");
  if (foreign.is_async_profiler) {
    source.profiler_version =
        absl::StrCat("async-profiler ", settings.Text("version").value_or("?").substr(0, 100));
    source.engines = AsyncProfilerEngines(chunk, settings);
  } else {
    source.profiler_version = "JDK Flight Recorder";
    source.engines = JdkEngines(chunk, settings, earlier);
  }
  return foreign;
}

}  // namespace prof::jfr_in
