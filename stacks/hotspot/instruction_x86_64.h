// Splits an x86-64 instruction into its fields. It covers what HotSpot generates: the general, x87,
// SSE, AVX and AVX-512 encodings. Context: safe in a signal handler.
#pragma once

#include <array>
#include <cstdint>

namespace prof {

// Registers are numbered as instructions encode them, not as DWARF does.
struct Instruction {
  static constexpr int kTwoByte = 0x100;  // Added to an opcode that follows 0F.
  static constexpr int kOther = 0x200;    // Any three-byte, VEX or EVEX opcode.
  static constexpr int kNoRegister = -1;

  int length = 0;  // 0 if the bytes are not understood.
  int opcode = 0;
  bool wide = false;    // 64-bit operands.
  bool direct = false;  // `base` is the operand itself, not part of an address.
  int reg = 0;          // ModRM's register, or opcode extension.
  // ModRM's other register, or the one in the opcode. kNoRegister for an address that is anything
  // but base + displacement.
  int base = kNoRegister;
  int32_t displacement = 0;
  int64_t immediate = 0;
};

// Longer than any run of fields that the decoder reads.
using InstructionBytes = std::array<uint8_t, 24>;

Instruction DecodeInstruction(const InstructionBytes& bytes) noexcept;

}  // namespace prof
