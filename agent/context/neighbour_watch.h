// Looks at the machine's processes now and then, for `proc`.
// Context: opens files, so only on a thread with private descriptors; never in a signal handler.
// When full: only the first kMostProcesses are looked at, and the kMostKept busiest are kept.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <vector>

#include "base/hash_map.h"
#include "profile/vitals.h"

namespace prof {

class NeighbourWatch {
 public:
  static constexpr size_t kMostProcesses = 10000;
  static constexpr size_t kMostKept = 50;

  NeighbourWatch(int64_t period_ns, bool with_command_lines)
      : period_ns_(period_ns), with_command_lines_(with_command_lines) {}

  // Does a little of a look, if one is due. Adds to `found`, with times on the monotonic clock,
  // when it ends one. Returns when it next wants to run.
  int64_t Tend(int64_t now_ns, std::vector<Neighbour>& found);

 private:
  struct Seen {
    int64_t born_ticks = 0;
    int64_t cpu_ticks = 0;
    int64_t time_ns = 0;
  };

  void LookAt(pid_t pid);
  void Keep(std::vector<Neighbour>& found);

  const int64_t period_ns_;
  const bool with_command_lines_;
  int64_t next_look_ns_ = 0;
  bool has_looked_ = false;
  uint64_t machine_bytes_ = 0;
  std::vector<pid_t> to_look_at_;
  HashMap<pid_t, Seen> before_;
  HashMap<pid_t, Seen> seen_;
  std::vector<Neighbour> notable_;
};

}  // namespace prof
