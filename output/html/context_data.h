// What a page is told about vital signs and episodes. docs/report-data.md has the layout.
// Context: allocates; never in a signal handler.
#pragma once

#include <absl/functional/function_ref.h>

#include "output/html/json_text.h"
#include "profile/vitals_track.h"

namespace prof {

// Times count from `start_ns`, rounded down to a millisecond.
JsonText DescribeContext(const VitalsTrack& track, int64_t start_ns,
                         absl::FunctionRef<bool(uint32_t process)> is_wanted);

}  // namespace prof
