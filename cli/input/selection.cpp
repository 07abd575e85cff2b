#include "cli/input/selection.h"

#include <absl/strings/str_cat.h>

#include <algorithm>

#include "base/clock.h"
#include "base/counter_name.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/input/symbol_store.h"
#include "control/option_values.h"
#include "control/parse_options.h"

namespace prof {
namespace {

using enum EventKind;

constexpr uint32_t Bits(std::initializer_list<EventKind> kinds) {
  uint32_t bits = 0;
  for (const EventKind kind : kinds) bits |= 1U << static_cast<uint32_t>(kind);
  return bits;
}

struct EventName {
  absl::string_view name;
  uint32_t kinds;
  // As when recording, the name means these in a process that has no engine of the Java kind.
  uint32_t native_kinds = 0;
  EventKind java_engine = kCpu;
};

constexpr absl::string_view kOffCpu = "offcpu";
constexpr EventName kEventNames[] = {
    {"cpu", Bits({kCpu})},
    {"wall", Bits({kWall})},
    {kOffCpu, Bits({kWall})},
    {"alloc", Bits({kAlloc}), Bits({kNativeAlloc, kNativeFree}), kAlloc},
    {"live", Bits({kLive}), Bits({kNativeLive}), kAlloc},
    {"lock", Bits({kLock, kLockHolder}), Bits({kNativeLock, kNativeLockHolder}), kLock},
    {"lockholder", Bits({kLockHolder}), Bits({kNativeLockHolder}), kLock},
    {"nativemem", Bits({kNativeAlloc, kNativeFree})},
    {"nativelive", Bits({kNativeLive})},
    {"nativelock", Bits({kNativeLock, kNativeLockHolder})},
    {"nativelockholder", Bits({kNativeLockHolder})},
    {"counter", Bits({kCounter})},
    {"trace", Bits({kTrace})},
};

StatusOr<std::vector<std::string>> ParseEvents(const std::vector<std::string>& lists) {
  std::vector<std::string> events;
  for (const std::string& list : lists) {
    for (std::string& event : SplitList(list)) {
      if (event == "cpu-clock" || event == "ctimer" || event == "itimer") event = "cpu";
      if (FindRow(NamedCounters(), event) != nullptr) event = "counter";
      if (FindRow(kEventNames, event) == nullptr) {
        return Failure(absl::StrCat("there is no event '", Excerpt(event), "'; ",
                                    SuggestWord(event, SelectableEvents())));
      }
      events.push_back(std::move(event));
    }
  }
  return events;
}

StatusOr<Labels> ParseLabels(const std::vector<std::string>& pairs) {
  Labels labels;
  for (const std::string& pair : pairs) {
    const size_t equals = pair.find('=');
    if (equals == 0 || equals == pair.npos) {
      return Failure(
          absl::StrCat("--label ", Excerpt(pair), ": write KEY=VALUE, or KEY=* for any"));
    }
    if (!labels.emplace(pair.substr(0, equals), pair.substr(equals + 1)).second) {
      return Failure(absl::StrCat("--label ", Excerpt(pair),
                                  ": a sample must have every label given, so give each key once"));
    }
  }
  return labels;
}

}  // namespace

StatusOr<Selection> ParseSelection(const Arguments& arguments, const TimeRange& covered,
                                   absl::TimeZone zone) {
  const StatusOr<std::vector<std::string>> events = ParseEvents(arguments.All("event"));
  if (!events.ok()) return events.status();
  const StatusOr<TimeRange> time = ParseTimeRange(arguments.Last("from").value_or(""),
                                                  arguments.Last("to").value_or(""), covered, zone);
  if (!time.ok()) return time.status();
  const StatusOr<Labels> labels = ParseLabels(arguments.All("label"));
  if (!labels.ok()) return labels.status();
  const ParsedOptions options = ParseOptions(arguments.Options());
  if (!options.status.ok()) return options.status;
  StatusOr<std::shared_ptr<SymbolStore>> symbols = std::shared_ptr<SymbolStore>();
  if (arguments.Has("symbols")) symbols = SymbolStore::Open(arguments.All("symbols"));
  if (!symbols.ok()) return symbols.status();
  std::optional<int64_t> slower_than_ns;
  if (const std::optional<std::string> text = arguments.Last("slower-than")) {
    const StatusOr<int64_t> nanos = ParseDuration(*text, kMillisecond);
    if (!nanos.ok())
      return Failure(
          absl::StrCat("--slower-than ", Excerpt(*text), ": write a duration such as 200ms"));
    slower_than_ns = *nanos;
  }
  return Selection{.events = *events,
                   .time = *time,
                   .threads = arguments.All("thread"),
                   .processes = arguments.All("process"),
                   .labels = *labels,
                   .style = OutputSettingsFor(options.config).style,
                   .zone = zone,
                   .symbols = *symbols,
                   .slower_than_ns = slower_than_ns,
                   .group_by = arguments.All("group-by")};
}

std::vector<absl::string_view> SelectableEvents() { return NamesOf(kEventNames); }

EventChoice::EventChoice(const std::vector<std::string>& events, const Source& source) {
  if (events.empty()) kinds_.set();
  for (const std::string& event : events) {
    const EventName* const row = FindRow(kEventNames, event);
    if (row == nullptr) continue;
    const bool has_java_engine =
        std::any_of(source.engines.begin(), source.engines.end(), [&](const EngineInfo& engine) {
          return SpecOf(engine.kind).engine == row->java_engine && !engine.name.empty();
        });
    kinds_ |= row->kinds | (has_java_engine ? 0 : row->native_kinds);
  }
  is_blocked_only_ = std::count(events.begin(), events.end(), kOffCpu) > 0 &&
                     std::count(events.begin(), events.end(), "wall") == 0;
}

std::vector<EngineInfo> EventChoice::Narrow(const std::vector<EngineInfo>& engines) const {
  std::vector<EngineInfo> chosen;
  for (EngineInfo engine : engines) {
    const bool is_lock = engine.kind == kLock || engine.kind == kNativeLock;
    engine.live = engine.live && Has(LiveKindOf(engine.kind));
    if (engine.kind == kWall && is_blocked_only_) engine.event = std::string(kOffCpu);
    if (Has(engine.kind) || engine.live || (is_lock && Has(HolderKindOf(engine.kind)))) {
      chosen.push_back(std::move(engine));
    }
  }
  return chosen;
}

}  // namespace prof
