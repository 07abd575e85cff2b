#include "output/html/side_description.h"

#include <absl/strings/match.h>

#include <algorithm>
#include <utility>

#include "output/cost_text.h"
#include "output/frame_spelling.h"
#include "output/traced_calls.h"
#include "profile/call_lengths.h"

namespace prof {
namespace {

// Indexed by FunctionKind.
constexpr const char* kFunctionKinds[] = {"java", "native", "kernel", "synthetic", "class"};

// "java/util/" for java/util/HashMap. A hidden class's name may have a slash of its own.
absl::string_view FolderOfClass(absl::string_view name) {
  return name.substr(0, name.substr(0, name.find('$')).rfind('/') + 1);
}

// The package, or the library.
std::string GroupOf(const Function& function) {
  if (function.kind == FunctionKind::kClass) return "";
  if (function.kind != FunctionKind::kJava) return function.owner;
  const absl::string_view folder = FolderOfClass(function.owner);
  std::string package(folder.substr(0, folder.size() - 1));
  std::replace(package.begin(), package.end(), '/', '.');
  return package;
}

// A class file names its source without the folders, if at all.
std::string SourceFileOf(const Function& function) {
  if (function.kind != FunctionKind::kJava || absl::StrContains(function.file, '/')) {
    return function.file;
  }
  if (!function.file.empty()) return absl::StrCat(FolderOfClass(function.owner), function.file);
  // The JVM makes a lambda's class itself; the lambda's body is a method of the outer class.
  if (function.owner.empty() || absl::StrContains(function.owner, "$$Lambda")) return "";
  return absl::StrCat(function.owner.substr(0, function.owner.find('$')), ".java");
}

const EngineInfo* EngineFor(const Profile& profile, EventKind kind) {
  const EngineInfo* found = nullptr;
  for (const EngineInfo& engine : profile.engines()) {
    if (engine.kind == kind) return &engine;
    if (engine.kind == SpecOf(kind).engine) found = &engine;
  }
  return found;
}

JsonText DescribeLengths(const Profile& profile, std::span<const Profile::Row> rows) {
  std::vector<JsonText> of_rows;
  bool is_pooled = false;
  for (const Profile::Row& row : rows) {
    const CallLengths lengths = profile.LengthsOf(row);
    is_pooled |= lengths.is_pooled;
    std::vector<JsonText> numbers = {lengths.timed, lengths.longest_ns};
    uint32_t previous = 0;
    for (const CallLengths::Bucket& bucket : lengths.buckets) {
      numbers.emplace_back(bucket.index - std::exchange(previous, bucket.index));
      numbers.emplace_back(bucket.calls);
    }
    of_rows.emplace_back(numbers);
  }
  return JsonText::Object(
      {{"hasThreshold", HasThreshold(profile)}, {"isPooled", is_pooled}, {"rows", of_rows}});
}

}  // namespace

JsonText DescribeFunction(const Function& function, const TextStyle& style) {
  const std::string file = SourceFileOf(function);
  return std::vector<JsonText>{SpellFunction(function, style),
                               kFunctionKinds[static_cast<size_t>(function.kind)],
                               GroupOf(function), file, !file.empty() && function.file.empty()};
}

JsonText DescribeThread(const Thread& thread) {
  return JsonText::Object({{"name", thread.java_name.empty() ? thread.os_name : thread.java_name},
                           {"tid", thread.tid},
                           {"frame", SpellThread(thread)}});
}

JsonText DescribeProcess(const Profile::Process& process, const TextStyle& style) {
  const Source& source = *process.source;
  Labels labels = style.labels;
  labels.insert(source.labels.begin(), source.labels.end());
  return JsonText::Object({{"program", source.program},
                           {"pid", source.pid},
                           {"host", source.host},
                           {"os", source.os},
                           {"cpus", source.cpus},
                           {"jvmName", source.jvm_name},
                           {"jvmVersion", source.jvm_version},
                           {"commandLine", source.command_line},
                           {"options", source.options},
                           {"profilerVersion", source.profiler_version},
                           {"labels", labels},
                           {"cost", DescribeCost(process.cost)},
                           {"snapshotMs", process.snapshot_ns.value_or(0) / kMillisecond}});
}

bool WasAskedFor(const Profile& profile, EventKind kind) {
  const EngineInfo* const engine = EngineFor(profile, kind);
  return engine != nullptr && (engine->kind == kind || (IsSnapshotKind(kind) && engine->live));
}

JsonText DescribeEvent(const Profile& profile, EventKind kind, int64_t slot_ns,
                       std::span<const Profile::Row> rows) {
  const EngineInfo* const known = EngineFor(profile, kind);
  const EngineInfo engine = known != nullptr ? *known : EngineInfo{};
  const Tally tally = profile.TallyOf(kind);
  const bool is_trace = kind == EventKind::kTrace;
  return JsonText::Object({{"kind", SpecOf(kind).name},
                           {"unit", SymbolOf(SpecOf(kind).unit)},
                           {"askedAs", engine.event},
                           {"engine", engine.name},
                           {"interval", is_trace ? LowestThreshold(profile) : engine.interval},
                           {"slowdown", profile.TotalCost().SlowdownOf(kind)},
                           {"note", engine.note},
                           {"taken", tally.taken},
                           {"dropped", tally.dropped},
                           {"broken", tally.broken},
                           {"overflowed", tally.overflowed},
                           {"slotMs", slot_ns / kMillisecond},
                           {"lengths", is_trace ? DescribeLengths(profile, rows) : JsonText()}});
}

}  // namespace prof
