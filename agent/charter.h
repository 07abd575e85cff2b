// What it takes to begin a recording again: in a forked child, or in this process after our threads
// have had to end. It never changes, so a child finds it whole. Context: never in a signal handler.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>

#include "control/config.h"
#include "output/push/endpoint.h"
#include "output/settings.h"

namespace prof {

struct Charter {
  // The options for a recording that begins at `now_ns`; empty if `timeout` has run out by then.
  std::optional<Config> ConfigAt(int64_t now_ns) const;
  // For a process other than `name_holder`, the file's name always has the pid in it.
  OutputSettings OutputFor(pid_t pid) const;

  Config config;
  OutputSettings output;             // Resolved.
  std::optional<Endpoint> endpoint;  // For push.
  Surroundings surroundings;
  int64_t end_ns = INT64_MAX;  // When `timeout` runs out, on the monotonic clock.
  pid_t name_holder = 0;
  std::string confinement;  // See DescribeConfinement().
  bool wants_forks = false;
  bool follows_forks = false;
};

}  // namespace prof
