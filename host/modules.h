// The program and libraries that are loaded, as a snapshot that signal handlers can search.
// Context: FindCode() is safe in a signal handler; nothing else is. Threads: any.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/address_range.h"

namespace prof {

struct Module {
  uint32_t id = 0;     // From 1; never reused, so a library that is loaded again gets a new one.
  uintptr_t bias = 0;  // Address in memory minus address in the file.
  AddressRange code;
  std::string path;
  std::string build_id;  // Hex; empty if it has none.
};

struct ModuleCode {
  AddressRange code;
  uintptr_t eh_frame_hdr = 0;  // 0 if it has none.
  uint32_t module_id = 0;      // 0 if it was loaded after the last Refresh().
};

class Modules {
 public:
  Modules();
  ~Modules();

  // Catches up with the loader; true if anything changed. Cheap when nothing did. Opens no file.
  bool Refresh();

  std::optional<ModuleCode> FindCode(uintptr_t pc) const noexcept;

  std::vector<std::shared_ptr<const Module>> Loaded() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace prof
