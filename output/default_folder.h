// Where files go under loop= without file=.
// Context: waits on the disk; never in a signal handler.
#pragma once

#include <cstdint>
#include <string>

#include "base/status.h"
#include "output/formats.h"
#include "output/settings.h"

namespace prof {

inline constexpr uint64_t kDefaultFolderLimit = uint64_t{1} << 30;

// An absolute pattern in the first folder that can be written. Creates nothing.
StatusOr<std::string> DefaultPattern(const Format& format, const Surroundings& surroundings);

// Whether the default pattern could give this name, for any program and format.
bool IsDefaultName(absl::string_view name);
// Whether it is also one that says libprof, as those of all formats but JFR do.
bool HasDefaultNameMark(absl::string_view name);

}  // namespace prof
