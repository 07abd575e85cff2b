// The program and libraries that are loaded, as a snapshot that signal handlers can search.
// Context: the noexcept functions are safe in a signal handler, given the fault guard; nothing else
// is. Threads: any. When full: modules beyond kMaxLoaded are left out of the snapshot, and found as
// new ones are.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/address_range.h"

namespace prof {

class DebugFrame;

struct Module {
  uint32_t id = 0;     // From 1; never reused, so a library that is loaded again gets a new one.
  uintptr_t bias = 0;  // Address in memory minus address in the file.
  AddressRange code;
  std::string path;
  std::string build_id;  // Hex; empty if it has none.
  bool is_program = false;
};

struct ModuleCode {
  AddressRange code;
  uintptr_t eh_frame_hdr = 0;  // 0 if it has none.
  uint32_t module_id = 0;      // 0 if it was loaded after the last Refresh().
  // What a frame records for Identify(): the id, or else a digest of the module's identity.
  uint32_t tag = 0;
};

class Modules {
 public:
  static constexpr size_t kMaxLoaded = 8192;
  static constexpr size_t kMaxUnloaded = 256;

  Modules();
  ~Modules();

  // Catches up with the loader; true if anything changed. Cheap when nothing did. Opens no file.
  bool Refresh();

  // The module that is at `pc` now, even if the snapshot is out of date. One loaded since the last
  // Refresh() is found only with glibc 2.35 or later.
  std::optional<ModuleCode> FindCode(uintptr_t pc) const noexcept;

  // The module for which FindCode(pc) gave `tag`, or with a tag of 0 the one loaded at `pc`. Null
  // if no Refresh() saw it, or kMaxUnloaded others have been unloaded since it was.
  std::shared_ptr<const Module> Identify(uintptr_t pc, uint32_t tag) const;

  // Rules that are not in the module's memory. They are kept for good; those beyond 64 modules or
  // 64 MiB are not taken.
  void AddRules(uint32_t module_id, std::unique_ptr<const DebugFrame> rules);
  const DebugFrame* RulesOf(uint32_t module_id) const noexcept;

  // In the loader's order, the program first.
  std::vector<std::shared_ptr<const Module>> Loaded() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace prof
