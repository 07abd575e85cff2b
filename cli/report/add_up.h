// Adds up what a command reads. Context: allocates; never in a signal handler.
#pragma once

#include <absl/functional/function_ref.h>

#include "base/log.h"
#include "cli/command.h"
#include "output/read/reader.h"
#include "profile/profile.h"

namespace prof {

// Stacks beyond it count as [overflow].
inline constexpr size_t kMostProfileBytes = size_t{2} << 30;

using BatchSource = absl::FunctionRef<ExitCode(BatchSink)>;

// Calls `read`. A batch with no time that follows others is dated at their start, or together they
// would seem to begin in 1970.
ExitCode ReadDated(BatchSource read, BatchSink sink);

// ReadDated into `profile`, with a warning if that reaches kMostProfileBytes.
ExitCode AddUp(BatchSource read, Profile& profile, Log& log);

// False if some process's samples of this kind have only counts, as in collapsed stacks.
bool HasWeights(const Profile& profile, EventKind kind);

// Calls `read`, and shows on a terminal how far it has come.
ExitCode ReadWithProgress(BatchSource read, BatchSink sink, Terminal& terminal);

}  // namespace prof
