// A copy of a .debug_frame section, where code that was built without unwind tables may have its
// rules. Context: Find() is safe in a signal handler; the rest allocates.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "binary/eh_frame.h"

namespace prof {

class DebugFrame {
 public:
  // The section may be corrupt. `bias` is where its file is loaded.
  DebugFrame(std::string section, uintptr_t bias);
  DebugFrame(const DebugFrame&) = delete;
  DebugFrame& operator=(const DebugFrame&) = delete;

  // The entry that covers `pc`.
  std::optional<Fde> Find(uintptr_t pc) const noexcept;

  bool empty() const { return rows_.empty(); }
  size_t bytes() const { return section_.size() + rows_.capacity() * sizeof(Row); }

 private:
  struct Row {
    uintptr_t start;
    uintptr_t entry;
  };

  AddressRange range() const noexcept;

  const std::string section_;
  const uintptr_t bias_;
  std::vector<Row> rows_;
};

}  // namespace prof
