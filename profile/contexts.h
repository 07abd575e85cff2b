// The process's labels and its threads' contexts. They are set whether or not anything records, so
// they belong to no recording. Context: ContextsIfUsed() is safe in a signal handler.
#pragma once

#include "profile/definitions.h"
#include "profile/thread_context.h"

namespace prof {

struct Contexts {
  // Returns the label that it replaces. A label that finds no place is counted as an overflow.
  LabelId Set(ThreadContext& context, LabelId label) noexcept;
  Labels Spell(const ThreadContext& context) const;

  LabelTable labels;
  ContextDirectory directory;
};

// Null until the first call of the other, which gives null only for want of memory.
Contexts* ContextsIfUsed() noexcept;
Contexts* UseContexts() noexcept;

}  // namespace prof
