#include "output/proto/pprof_comments.h"

#include <absl/strings/escaping.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>

#include <algorithm>
#include <map>
#include <type_traits>

#include "base/text.h"

namespace prof {
namespace {

// Each goes on with fields, as TAB KEY=VALUE, escaped as in C.
constexpr absl::string_view kFormatMark = "#libprof.format";
constexpr absl::string_view kProcessMark = "#libprof.process";
constexpr absl::string_view kLabelKey = "label.";
constexpr char kSnapshotKey[] = "snapshot";

// These name each field once, for writing and for reading.
void VisitSource(auto& source, auto visit) {
  visit("program", source.program);
  visit("pid", source.pid);
  visit("host", source.host);
  visit("os", source.os);
  visit("cpus", source.cpus);
  visit("jvmName", source.jvm_name);
  visit("jvmVersion", source.jvm_version);
  visit("commandLine", source.command_line);
  visit("options", source.options);
  visit("profilerVersion", source.profiler_version);
}

std::string KeyOf(EventKind kind, absl::string_view field) {
  return absl::StrCat(SpecOf(kind).name, ".", field);
}

void VisitEngine(auto& engine, auto visit) {
  visit(KeyOf(engine.kind, "engine"), engine.name);
  visit(KeyOf(engine.kind, "interval"), engine.interval);
  visit(KeyOf(engine.kind, "note"), engine.note);
  visit(KeyOf(engine.kind, "requestedAs"), engine.event);
  visit(KeyOf(engine.kind, "live"), engine.live);
}

void VisitTally(EventKind kind, auto& tally, auto visit) {
  visit(KeyOf(kind, "taken"), tally.taken);
  visit(KeyOf(kind, "dropped"), tally.dropped);
  visit(KeyOf(kind, "droppedWeight"), tally.dropped_weight);
  visit(KeyOf(kind, "broken"), tally.broken);
  visit(KeyOf(kind, "overflowed"), tally.overflowed);
}

void VisitCost(auto& cost, auto visit) {
  for (const CostPart& part : kCostParts) visit(absl::StrCat("cost.", part.name), cost.*part.ns);
  visit("cost.basis", cost.basis_ns);
}

void AppendField(std::string& comment, absl::string_view key, absl::string_view value) {
  const auto escape = [](absl::string_view text) {
    return absl::Utf8SafeCEscape(ToValidUtf8(text));
  };
  absl::StrAppend(&comment, "\t", absl::StrReplaceAll(escape(key), {{"=", "\\075"}}), "=",
                  escape(value));
}

using Fields = std::map<std::string, std::string>;

std::optional<Fields> ParseFields(absl::string_view comment, absl::string_view mark) {
  if (!absl::ConsumePrefix(&comment, mark) || !absl::ConsumePrefix(&comment, "\t")) return {};
  Fields fields;
  for (const absl::string_view field : absl::StrSplit(comment, '\t')) {
    const size_t equals = field.find('=');
    std::string key;
    std::string value;
    if (equals != field.npos && absl::CUnescape(field.substr(0, equals), &key) &&
        absl::CUnescape(field.substr(equals + 1), &value)) {
      fields[key] = value;
    }
  }
  return fields;
}

template <typename T>
void Take(const Fields& fields, const std::string& key, T& value) {
  const auto found = fields.find(key);
  if (found == fields.end()) return;
  if constexpr (std::is_same_v<T, std::string>) {
    value = found->second;
  } else if (int64_t number = 0; absl::SimpleAtoi(found->second, &number) && number >= 0) {
    value = static_cast<T>(number);
  }
}

}  // namespace

std::string FormatComment() {
  std::string comment(kFormatMark);
  AppendField(comment, "version", absl::StrCat(kPprofFormatVersion));
  return comment;
}

std::optional<uint32_t> ParseFormatComment(absl::string_view comment) {
  const std::optional<Fields> fields = ParseFields(comment, kFormatMark);
  if (!fields) return {};
  uint32_t version = 0;
  Take(*fields, "version", version);
  return version;
}

std::string ProcessComment(const Profile::Process& process, std::span<const EventKind> kinds) {
  std::string comment(kProcessMark);
  const auto append = [&](absl::string_view key, const auto& value) {
    AppendField(comment, key, absl::StrCat(value));
  };
  VisitSource(*process.source, append);
  for (const auto& [key, value] : process.source->labels) {
    append(absl::StrCat(kLabelKey, key), value);
  }
  for (const EngineInfo& engine : process.source->engines) {
    const auto yields = [&](EventKind kind) { return SpecOf(kind).engine == engine.kind; };
    if (std::any_of(kinds.begin(), kinds.end(), yields)) VisitEngine(engine, append);
  }
  for (const EventKind kind : kinds) {
    VisitTally(kind, process.tallies[static_cast<size_t>(kind)], append);
  }
  if (process.cost.is_known()) VisitCost(process.cost, append);
  for (size_t kind = 0; kind < kEventKindCount; ++kind) {
    if (const uint32_t factor = process.cost.slowdowns[kind]; factor > 1)
      append(KeyOf(static_cast<EventKind>(kind), "slowdown"), factor);
  }
  if (process.snapshot_ns && std::any_of(kinds.begin(), kinds.end(), IsSnapshotKind)) {
    append(kSnapshotKey, *process.snapshot_ns);
  }
  return comment;
}

std::optional<Profile::Process> ParseProcessComment(absl::string_view comment) {
  const std::optional<Fields> fields = ParseFields(comment, kProcessMark);
  if (!fields) return {};
  const auto take = [&](const std::string& key, auto& value) { Take(*fields, key, value); };
  Profile::Process process;
  Source source;
  VisitSource(source, take);
  VisitCost(process.cost, take);
  for (const auto& [key, value] : *fields) {
    absl::string_view label = key;
    if (absl::ConsumePrefix(&label, kLabelKey)) source.labels.emplace(label, value);
  }
  for (size_t index = 0; index < kEventKindCount; ++index) {
    const auto kind = static_cast<EventKind>(index);
    VisitTally(kind, process.tallies[index], take);
    take(KeyOf(kind, "slowdown"), process.cost.slowdowns[index]);
    if (SpecOf(kind).engine != kind || !fields->contains(KeyOf(kind, "engine"))) continue;
    EngineInfo& engine = source.engines.emplace_back(EngineInfo{.kind = kind});
    VisitEngine(engine, take);
    engine.live = engine.live && SpecOf(LiveKindOf(kind)).engine == kind;
  }
  if (fields->contains(kSnapshotKey)) take(kSnapshotKey, process.snapshot_ns.emplace());
  process.source = std::make_shared<Source>(std::move(source));
  return process;
}

}  // namespace prof
