// The help, made from the table of commands. Context: allocates; never in a signal handler.
#pragma once

#include <absl/strings/string_view.h>

#include <string>

#include "cli/command.h"

namespace prof {

extern const Command kHelpCommand;

// Null if there is none.
const Command* FindCommand(absl::string_view name);
// The name that `word` is most likely a mistyping of, or empty.
absl::string_view NearestCommand(absl::string_view word);
// Whether its operand is a running process.
bool TakesTarget(const Command& command);

// Both are wrapped and coloured to suit `terminal`.
std::string Overview(const Terminal& terminal);
std::string HelpFor(const Command& command, const Terminal& terminal);

inline constexpr absl::string_view kTagline =
    "profile Java and native programs, and find what changed";

struct ExitCodeHelp {
  ExitCode code;
  absl::string_view meaning;
};
inline constexpr ExitCodeHelp kExitCodeHelp[] = {
    {ExitCode::kOk, "Success"},
    {ExitCode::kFailure, "Any other failure, such as a file that cannot be written"},
    {ExitCode::kUsage, "A bad command, flag or value"},
    {ExitCode::kNoTarget, "No such process, or more than one"},
    {ExitCode::kCannotAttach, "The profiler cannot be loaded into the process, or reached there"},
    {ExitCode::kNoInput, "No input could be read"},
    {ExitCode::kNoSamples, "No samples are selected"},
    {ExitCode::kRegression, "Something grew by more than --fail-above"},
};
inline constexpr absl::string_view kRunExitHelp =
    "prof run ends as its command did, or with 126 or 127 if that cannot be run or found.";

}  // namespace prof
