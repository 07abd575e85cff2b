// The inlined calls and source lines in a file's DWARF, read with elfutils' libdw, which is loaded
// on first need. Context: allocates and reads the file; never in a signal handler. Threads: one.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "base/status.h"

namespace prof {

struct SourceFrame {
  std::string symbol;  // Mangled, if it has such a name.
  std::string file;
  uint32_t line = 0;
};

class DebugInfo {
 public:
  // The error names the cause, such as that libdw is not installed.
  static StatusOr<std::unique_ptr<DebugInfo>> Open(const std::string& path);
  ~DebugInfo();

  // Innermost first, and last the function that the others are inlined in. Empty if the file does
  // not describe `address`, which is its own.
  std::vector<SourceFrame> FramesAt(uint64_t address);

 private:
  struct State;
  explicit DebugInfo(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

}  // namespace prof
