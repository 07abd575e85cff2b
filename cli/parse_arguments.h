// Parses a command's flags and operands. Context: allocates; never in a signal handler.
#pragma once

#include <string>
#include <vector>

#include "base/status.h"
#include "cli/command.h"

namespace prof {

// Every command takes these too.
inline constexpr Flag kUniversalFlags[] = {
    {"help", 'h', "", "Show this help"},
    {"version", 'v', "", "Show the version"},
};

// `words` are those after the command's name.
StatusOr<Arguments> ParseArguments(const Command& command, std::vector<std::string> words);

}  // namespace prof
