// Finds out whether a seccomp filter kills for asking for perf, by having a child process ask.
// For events that cannot do without perf. Context: reads /proc; never in a signal handler.
#pragma once

#include <string>

namespace prof {

// Empty if asking is harmless. Makes no child unless there is a filter.
std::string WhyAskingForPerfIsFatal();
// The same for asking a lender.
std::string WhyBorrowingPerfIsFatal();

}  // namespace prof
