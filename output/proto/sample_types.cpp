#include "output/proto/sample_types.h"

#include <absl/strings/str_cat.h>

#include <algorithm>
#include <cmath>

namespace prof {
namespace {

const KindTypes* TypesOf(EventKind kind) {
  for (const KindTypes& types : kKindTypes) {
    if (types.kind == kind || types.native_kind == kind) return &types;
  }
  return nullptr;
}

const EngineInfo* EngineOf(const Profile& profile, EventKind kind) {
  for (const EngineInfo& engine : profile.engines()) {
    if (engine.kind == SpecOf(kind).engine) return &engine;
  }
  return nullptr;
}

uint64_t IntervalOf(const Profile& profile, EventKind kind) {
  const EngineInfo* engine = EngineOf(profile, kind);
  return engine == nullptr ? 0 : engine->interval;
}

absl::string_view UnitOfWeight(EventKind kind) {
  return SpecOf(kind).unit == WeightUnit::kEvents ? "count" : NameOf(SpecOf(kind).unit);
}

bool LacksWeights(const Profile& profile, EventKind kind) {
  if (IntervalOf(profile, kind) != 0) return false;
  bool has_rows = false;
  for (const Profile::Row& row : profile.Rows()) {
    if (row.key.kind != kind) continue;
    if (row.weight != 0) return false;
    has_rows = true;
  }
  return has_rows;
}

}  // namespace

uint64_t SampleType::ValueOf(const Profile::Row& row) const {
  if (row.key.kind != kind) return 0;
  if (measure == SampleMeasure::kOccurrences)
    return std::llround(std::min(row.occurrences, 0x1p62));
  return std::min<uint64_t>(measure == SampleMeasure::kCount ? row.count : row.weight, INT64_MAX);
}

std::vector<EventKind> KindsOf(const EngineInfo& engine) {
  if (engine.kind == EventKind::kLock || engine.kind == EventKind::kNativeLock) {
    return {HolderKindOf(engine.kind), engine.kind};
  }
  if (engine.live) return {engine.kind, LiveKindOf(engine.kind)};
  return {engine.kind};
}

std::vector<EventKind> KindsOf(const Profile& profile) {
  std::vector<EventKind> kinds;
  for (const EngineInfo& engine : profile.engines()) {
    if (engine.name.empty()) continue;
    for (const EventKind kind : KindsOf(engine)) kinds.push_back(kind);
  }
  return kinds;
}

std::vector<SampleType> SampleTypesOf(const Profile& profile, EventKind kind) {
  const KindTypes* types = TypesOf(kind);
  if (types == nullptr) return {};
  const bool needs_prefix = kind != types->kind && EngineOf(profile, types->kind) != nullptr;
  std::vector<SampleType> list;
  for (const SampleMeasure measure : kMeasures) {
    const absl::string_view name = types->names[static_cast<size_t>(measure)];
    if (name.empty()) continue;
    list.push_back({kind, measure, absl::StrCat(needs_prefix ? kNativeTypePrefix : "", name),
                    measure == SampleMeasure::kWeight ? UnitOfWeight(kind) : "count"});
  }
  if (LacksWeights(profile, kind)) list.erase(list.begin() + 1, list.end());
  return list;
}

std::vector<SampleType> SampleTypesOf(const Profile& profile, std::span<const EventKind> kinds) {
  std::vector<SampleType> list;
  for (const EventKind kind : kinds) {
    for (SampleType& type : SampleTypesOf(profile, kind)) list.push_back(std::move(type));
  }
  return list;
}

Period PeriodOf(const Profile& profile, EventKind kind) {
  const KindTypes* types = TypesOf(kind);
  if (types == nullptr) return {};
  // Waits are already scaled, calls are not sampled, and a threshold is not a period.
  if (SpecOf(types->kind).engine == EventKind::kLock || kind == EventKind::kTrace) {
    return {types->period_type, "count", 1};
  }
  return {types->period_type, UnitOfWeight(kind), IntervalOf(profile, kind)};
}

}  // namespace prof
