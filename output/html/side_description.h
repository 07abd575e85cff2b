// What a page is told about a profile's functions, processes and events.
// Context: allocates; never in a signal handler.
#pragma once

#include "output/html/json_text.h"
#include "output/settings.h"
#include "profile/profile.h"

namespace prof {

JsonText DescribeFunction(const Function& function, const TextStyle& style);
JsonText DescribeThread(const Thread& thread);
JsonText DescribeProcess(const Profile::Process& process, const TextStyle& style);

// Whether the profile has an engine for it, even one that gave no samples.
bool WasAskedFor(const Profile& profile, EventKind kind);
// `rows` are the kind's, as the page has them; they matter only for traced calls.
JsonText DescribeEvent(const Profile& profile, EventKind kind, int64_t slot_ns,
                       std::span<const Profile::Row> rows = {});

}  // namespace prof
