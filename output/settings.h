// How and where a profile is written. Context: allocates; never in a signal handler.
#pragma once

#include <absl/time/time.h>
#include <unistd.h>

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/environment.h"
#include "control/config.h"
#include "profile/event.h"

namespace prof {

// How text formats spell frames, and which stacks they keep. JFR is always written whole.
struct TextStyle {
  EventKind event = EventKind::kCpu;
  bool total = false;  // Weights rather than sample counts.
  bool threads = false;
  bool simple = false;
  bool signatures = false;
  bool annotate = false;
  bool libraries = false;
  bool dotted = false;
  bool normalize = false;
  std::vector<std::string> include;
  std::vector<std::string> exclude;
  bool holders = false;    // For locks, the stacks of those who held them.
  bool fold_idle = false;  // For wall time, pool workers that wait for work become one stack.
  // The most functions and stacks in a text report.
  std::optional<uint32_t> flat;
  std::optional<uint32_t> traces;
  PageOptions page;
  std::map<std::string, std::string> labels;  // For the page: they replace each process's own.
  bool language_names = false;
};

// What file patterns expand from. Captured at start, since a host may change its directory, name
// and environment later, and reading the environment would race with it.
struct Surroundings {
  uint32_t pid = 0;
  std::string program;
  std::string host;
  std::string start_folder;  // Absolute; relative patterns lie under it.
  Environment environment;
  absl::TimeZone time_zone;
  int64_t start_ns = INT64_MAX;  // When the recording began, since the epoch.
  uid_t uid = geteuid();         // Who the folder was chosen for.
};

struct OutputSettings {
  std::string file;    // A pattern. Empty: the default one if `rotates`, else no file.
  std::string format;  // Empty: by the file's suffix.
  bool rotates = false;
  TextStyle style;
  // Set by ResolveOutput, for the default pattern: the bytes that its folder may hold. 0: no limit.
  uint64_t folder_limit = 0;
  RetentionLimits retention;
  JfrOptions jfr;
};

OutputSettings OutputSettingsFor(const Config& config);

}  // namespace prof
