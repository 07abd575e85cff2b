// The sample types that pprof and OTLP profiles have for each kind of event.
// Context: allocates; never in a signal handler.
#pragma once

#include <absl/strings/string_view.h>

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "profile/profile.h"

namespace prof {

// The fields of a Profile::Row.
enum class SampleMeasure : uint8_t { kCount, kOccurrences, kWeight };
inline constexpr std::array kMeasures = {SampleMeasure::kCount, SampleMeasure::kOccurrences,
                                         SampleMeasure::kWeight};

struct KindTypes {
  EventKind kind;
  EventKind native_kind;                   // The same as `kind` if there is no other.
  std::array<absl::string_view, 3> names;  // By SampleMeasure; empty if the kind has no use for it.
  absl::string_view period_type;
};

// The names are stored in files, and servers tell the kind of a profile from them.
inline constexpr KindTypes kKindTypes[] = {
    {EventKind::kCpu, EventKind::kCpu, {"samples", "", "cpu"}, "cpu"},
    {EventKind::kWall, EventKind::kWall, {"wall_samples", "", "wall"}, "wall"},
    {EventKind::kAlloc,
     EventKind::kNativeAlloc,
     {"alloc_samples", "alloc_objects", "alloc_space"},
     "space"},
    {EventKind::kLive,
     EventKind::kNativeLive,
     {"inuse_samples", "inuse_objects", "inuse_space"},
     "space"},
    {EventKind::kLock,
     EventKind::kNativeLock,
     {"lock_samples", "contentions", "delay"},
     "contentions"},
    {EventKind::kLockHolder,
     EventKind::kNativeLockHolder,
     {"holder_samples", "", "holder_delay"},
     "contentions"},
    {EventKind::kCounter, EventKind::kCounter, {"event_samples", "", "events"}, "events"},
    {EventKind::kTrace, EventKind::kTrace, {"calls", "", "call_time"}, "calls"},
};
// Before a native kind's names, where the profile has its Java counterpart too.
inline constexpr absl::string_view kNativeTypePrefix = "native_";

struct SampleType {
  EventKind kind;
  SampleMeasure measure;
  std::string name;
  absl::string_view unit;

  uint64_t ValueOf(const Profile::Row& row) const;
};

struct Period {
  absl::string_view type;
  absl::string_view unit;
  uint64_t value = 0;
};

// The kinds that an engine yields, with the one that most users want last.
std::vector<EventKind> KindsOf(const EngineInfo& engine);
// Of all engines that ran.
std::vector<EventKind> KindsOf(const Profile& profile);

// In order of SampleMeasure. A kind that was read without weights has only its count.
std::vector<SampleType> SampleTypesOf(const Profile& profile, EventKind kind);
std::vector<SampleType> SampleTypesOf(const Profile& profile, std::span<const EventKind> kinds);
Period PeriodOf(const Profile& profile, EventKind kind);

}  // namespace prof
