// One profile within a page's data: its description, its stacks, and each event's rows and times.
// Context: allocates; never in a signal handler.
#pragma once

#include "output/html/data_stream.h"
#include "output/html/page.h"
#include "output/settings.h"

namespace prof {

// Leaves out the stacks that include= and exclude= drop, and the names that only they use.
void WriteSide(const PageSide& side, const TextStyle& style, DataStream& out);

}  // namespace prof
