// A program or library in another process. It is read from that process's memory, since the file
// may have been replaced, or lie in another mount namespace. Context: never in a signal handler.
#pragma once

#include <absl/strings/string_view.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/address_range.h"
#include "binary/unwind_rule.h"
#include "cli/attach/native/process_memory.h"

namespace prof {

class RemoteModule {
 public:
  struct Unwinding {
    uintptr_t function = 0;  // Where it starts.
    UnwindRule rule;         // Valid while the module lives.
  };

  // Nothing unless an ELF object for this processor is loaded at `header`.
  static std::optional<RemoteModule> Read(const ProcessMemory& memory, uintptr_t header);

  AddressRange code() const { return code_; }
  bool is_program() const { return is_program_; }

  // What the module exports under that name, in its default version; empty if nothing.
  AddressRange Find(const ProcessMemory& memory, absl::string_view name) const;

  // Copies the unwind tables, unless that has been done.
  void CopyTables(const ProcessMemory& memory);
  // Needs a handler for the faults of base/safe_memory.h.
  std::optional<Unwinding> UnwindingAt(const ProcessMemory& memory, uintptr_t pc);

 private:
  void ReadDynamicSection(const ProcessMemory& memory, AddressRange section);

  uintptr_t bias_ = 0;
  AddressRange code_;
  bool is_program_ = false;
  std::vector<AddressRange> segments_;

  uintptr_t symbols_ = 0;
  uintptr_t strings_ = 0;
  uintptr_t versions_ = 0;
  uintptr_t gnu_hash_ = 0;
  uintptr_t sysv_hash_ = 0;

  uintptr_t eh_frame_hdr_ = 0;
  uintptr_t tables_address_ = 0;
  std::optional<std::string> tables_;
};

}  // namespace prof
