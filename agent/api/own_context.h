// The calling thread's context, as the C and Java APIs change it.
// Context: not for a signal handler, since a thread's first change may allocate.
#pragma once

#include <cstdint>

#include "profile/contexts.h"

namespace prof {

// `virtual_id` is that of the calling virtual thread, or 0 for the platform thread.
ThreadContext OwnContext(int64_t virtual_id) noexcept;
void SetOwnContext(int64_t virtual_id, const ThreadContext& context) noexcept;

// Returns the label that it replaces.
LabelId SetOwnLabel(int64_t virtual_id, LabelId label) noexcept;
// Puts `earlier`, which may be 0, in the place of the label that has the key of `label`.
void RestoreOwnLabel(int64_t virtual_id, LabelId label, LabelId earlier) noexcept;

// For a span that ends now.
void ReportOwnSpan(int64_t virtual_id, LabelId name, int64_t length_ns) noexcept;

}  // namespace prof
