// What will work on this machine, or in one process. None of this touches the target.
// Context: reads /proc and files; never in a signal handler.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "cli/attach/target.h"

namespace prof {

enum class Verdict : uint8_t { kWorks, kLimited, kBroken };

struct Check {
  Verdict verdict;
  std::string topic;
  std::string text;  // Printable. What was found and, after "; ", the remedy.
};

// `wanted` is as for FindLibrary().
Check CheckLibrary(const std::string& wanted);
// For a file that `prof` writes.
Check CheckOutput(const std::string& file);

// For programs that are started from here.
std::vector<Check> CheckMachine();
// `library` is empty if there is none.
std::vector<Check> CheckTarget(const Target& target, const std::string& library);

inline constexpr char kAttachTopic[] = "attach";

}  // namespace prof
