// What went on around the samples: the process's vital signs, pauses, and its neighbours.
// docs/context.md says where each figure comes from. Context: allocates; never in a signal handler.
#pragma once

#include <array>
#include <cstdint>
#include <string>

#include "profile/definitions.h"
#include "profile/event.h"

namespace prof {

inline constexpr int64_t kNotKnown = -1;

// Of one period of about a second.
struct Vitals {
  int64_t start_ns = 0;  // Since the epoch.
  int64_t end_ns = 0;
  // CPU time in the period. A capacity is the most that there could have been.
  int64_t user_ns = kNotKnown;
  int64_t system_ns = kNotKnown;
  int64_t capacity_ns = kNotKnown;  // By the process's affinity and its cgroup's quota.
  int64_t machine_busy_ns = kNotKnown;
  int64_t machine_capacity_ns = kNotKnown;
  // The part of the period whose scheduling periods ended with the cgroup's quota used up.
  int64_t throttled_ns = kNotKnown;
  // At the end of the period.
  int64_t resident_bytes = kNotKnown;
  int64_t heap_used_bytes = kNotKnown;
  int64_t heap_committed_bytes = kNotKnown;

  friend bool operator==(const Vitals&, const Vitals&) = default;
};

struct VitalSign {
  const char* name;  // Stored in files.
  int64_t Vitals::* value;
  WeightUnit unit;
};
inline constexpr std::array kVitalSigns = {
    VitalSign{"user", &Vitals::user_ns, WeightUnit::kNanoseconds},
    VitalSign{"system", &Vitals::system_ns, WeightUnit::kNanoseconds},
    VitalSign{"capacity", &Vitals::capacity_ns, WeightUnit::kNanoseconds},
    VitalSign{"machineBusy", &Vitals::machine_busy_ns, WeightUnit::kNanoseconds},
    VitalSign{"machineCapacity", &Vitals::machine_capacity_ns, WeightUnit::kNanoseconds},
    VitalSign{"throttled", &Vitals::throttled_ns, WeightUnit::kNanoseconds},
    VitalSign{"resident", &Vitals::resident_bytes, WeightUnit::kBytes},
    VitalSign{"heapUsed", &Vitals::heap_used_bytes, WeightUnit::kBytes},
    VitalSign{"heapCommitted", &Vitals::heap_committed_bytes, WeightUnit::kBytes}};

struct Episode {
  EpisodeKind kind = EpisodeKind::kGcPause;
  int64_t end_ns = 0;  // Since the epoch.
  int64_t length_ns = 0;
  ThreadId thread = kNoThread;  // For a window, the one that ended it.
  std::string condition;        // For a trigger, as "cpu>80%".

  friend bool operator==(const Episode&, const Episode&) = default;
};

// Another process on the machine, or this one, as `proc` saw it.
struct Neighbour {
  int64_t time_ns = 0;  // These two since the epoch.
  int64_t born_ns = 0;
  std::string name;
  std::string command_line;  // Empty unless asked for, since it may hold secrets.
  uint32_t pid = 0;
  uint32_t parent = 0;
  uint32_t uid = 0;
  char state = '?';
  uint32_t threads = 0;
  float user_seconds = 0;  // These two since its birth.
  float system_seconds = 0;
  float cores = 0;  // Kept busy since the last look.
  uint64_t virtual_bytes = 0;
  uint64_t resident_bytes = 0;
  uint64_t anonymous_bytes = 0;
  uint64_t file_bytes = 0;
  uint64_t shared_bytes = 0;
  uint64_t minor_faults = 0;
  uint64_t major_faults = 0;
  uint64_t read_bytes = 0;  // These two from storage; 0 without the right to know.
  uint64_t written_bytes = 0;

  friend bool operator==(const Neighbour&, const Neighbour&) = default;
};

}  // namespace prof
