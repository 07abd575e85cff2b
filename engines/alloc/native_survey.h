// Finds out which allocators the process has, and which of them hooks can reach.
// Context: takes the loader's lock; never in a signal handler or hook. Threads: any.
#pragma once

#include <bitset>
#include <string>

#include "engines/alloc/native_functions.h"

namespace prof {

struct AllocatorSurvey {
  bool has_malloc = false;
  // The program then calls malloc and free directly, and only libraries' calls can be hooked.
  bool malloc_is_in_program = false;
  // Indexed as kNativeFunctions: hooking these counts each allocation once.
  std::bitset<kNativeFunctions.size()> to_hook;
  // Words for the user on the first allocator that those hooks miss, wholly or in part; or empty.
  std::string missed;
};

AllocatorSurvey SurveyAllocators();

}  // namespace prof
