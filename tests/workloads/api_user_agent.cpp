// A JVMTI agent that fails to load unless prof.h finds the library.

#include "include/prof.h"

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" [[gnu::visibility("default")]] int Agent_OnLoad() { return prof_available() ? 0 : 1; }
