// Finds a function's entry (FDE) in .eh_frame, together with the part that it shares (CIE).
// Context: safe in a signal handler, given the fault guard. The tables may be corrupt or unmapped.
#pragma once

#include <absl/functional/function_ref.h>

#include <cstdint>
#include <optional>

#include "base/address_range.h"

namespace prof {

struct Fde {
  AddressRange function;
  AddressRange common_instructions;
  AddressRange instructions;
  uint64_t code_alignment = 0;
  int64_t data_alignment = 0;
  uint8_t return_address_register = 0;
  uint8_t pointer_encoding = 0;
  bool is_signal_frame = false;
  uintptr_t bias = 0;  // To add to an address in the instructions.
};

// The entry that covers `pc`. `eh_frame_hdr` may be 0.
std::optional<Fde> FindFde(uintptr_t eh_frame_hdr, uintptr_t pc) noexcept;

// The entry at `address` in a copy of a .debug_frame section, with the file's own addresses.
std::optional<Fde> ReadDebugFde(AddressRange section, uintptr_t address) noexcept;

// The stretch of `code` around `pc` that no entry covers, for a `pc` that has none.
AddressRange FindUncoveredCode(uintptr_t eh_frame_hdr, AddressRange code, uintptr_t pc) noexcept;

// Visits the extent of each function in a copy of an .eh_frame section that belongs at `address`.
void ForEachFunction(AddressRange copy, uintptr_t address,
                     absl::FunctionRef<void(AddressRange)> visit);

}  // namespace prof
