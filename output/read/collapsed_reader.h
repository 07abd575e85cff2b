// Reads collapsed stacks, in UTF-8 or UTF-16. The contract is in output/read/reader.h.
// Context: allocates; never in a signal handler.
#pragma once

#include <absl/strings/string_view.h>

#include "base/log.h"
#include "base/status.h"
#include "output/read/reader.h"

namespace prof {

// Whether it is text, with a stack and a count or a "# EVENT" among its first lines.
bool LooksLikeCollapsed(absl::string_view bytes);

// The event is that of the last "# EVENT" line, or of `name` as in out.alloc.collapsed, or cpu.
Status ReadCollapsed(absl::string_view bytes, absl::string_view name, BatchSink sink, Log& log);

}  // namespace prof
