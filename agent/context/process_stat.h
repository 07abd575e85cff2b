// The fields of /proc/PID/stat. Context: allocates; never in a signal handler.
#pragma once

#include <absl/strings/string_view.h>

#include <cstdint>
#include <optional>
#include <string>

namespace prof {

struct ProcessStat {
  std::string name;
  char state = '?';
  int64_t parent = 0;
  int64_t minor_faults = 0;
  int64_t major_faults = 0;
  int64_t user_ticks = 0;
  int64_t system_ticks = 0;
  int64_t threads = 0;
  int64_t born_ticks = 0;  // Since the boot.
  int64_t virtual_bytes = 0;
  int64_t resident_pages = 0;
};

std::optional<ProcessStat> ParseProcessStat(absl::string_view text);

// Of these files, and of /proc/stat.
int64_t NanosPerStatTick();

}  // namespace prof
