// One profile within a page's data: its description, its stacks, and each event's rows and times.
// Context: allocates; never in a signal handler.
#pragma once

#include "output/html/data_stream.h"
#include "output/html/page.h"
#include "output/settings.h"

namespace prof {

// Leaves out the stacks that include= and exclude= drop, and the names that only they use.
void WriteSide(const PageSide& side, const TextStyle& style, DataStream& out);

// These are for a side that is not made from a Profile.
inline constexpr uint8_t kRowIsBlocked = 1;
inline constexpr uint8_t kRowIsIdle = 2;
void WriteDrops(const std::vector<Profile::Process>& processes, EventKind kind, DataStream& out);
// `rows` are the timeline's numbers for the rows as they were written. Nothing if it has no slots.
void WriteCells(const Timeline& timeline, EventKind kind, const std::vector<uint32_t>& rows,
                int64_t start_ns, int64_t end_ns, DataStream& out);

}  // namespace prof
