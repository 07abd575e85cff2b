// The bytecode of one Java method, taken apart into instructions.
// Context: allocates; never in a signal handler.
#pragma once

#include <absl/strings/string_view.h>

#include <cstdint>
#include <optional>
#include <vector>

#include "base/status.h"
#include "binary/class_file.h"

namespace prof {

struct JavaInstruction {
  // Those that the code names. Ranges are given by their ends.
  enum Opcode : uint8_t {
    kLdc = 18,
    kLdcW = 19,
    kLdc2W = 20,
    kIload = 21,
    kLload = 22,
    kAload = 25,
    kLload0 = 30,
    kAload0 = 42,
    kAload3 = 45,
    kIstore = 54,
    kLstore = 55,
    kAstore = 58,
    kIstore0 = 59,
    kAstore3 = 78,
    kPop = 87,
    kDup = 89,
    kDup2X2 = 94,
    kSwap = 95,
    kLsub = 101,
    kIinc = 132,
    kLcmp = 148,
    kIfEq = 153,
    kIfLt = 155,
    kGoto = 167,
    kJsr = 168,
    kRet = 169,
    kTableSwitch = 170,
    kLookupSwitch = 171,
    kIreturn = 172,
    kLreturn = 173,
    kReturn = 177,
    kGetStatic = 178,
    kPutStatic = 179,
    kGetField = 180,
    kPutField = 181,
    kInvokeSpecial = 183,
    kInvokeStatic = 184,
    kInvokeDynamic = 186,
    kAthrow = 191,
    kWide = 196,
    kMultiNewArray = 197,
    kIfNull = 198,
    kIfNonNull = 199,
    kGotoW = 200,
    kJsrW = 201,
  };

  bool returns() const { return opcode >= kIreturn && opcode <= kReturn; }
  bool is_switch() const { return opcode == kTableSwitch || opcode == kLookupSwitch; }
  bool is_far_jump() const { return opcode == kGotoW || opcode == kJsrW; }
  bool is_near_jump() const {
    return (opcode >= kIfEq && opcode <= kJsr) || opcode == kIfNull || opcode == kIfNonNull;
  }
  bool falls_through() const {
    return !returns() && !is_switch() && opcode != kGoto && opcode != kGotoW && opcode != kRet &&
           opcode != kAthrow;
  }

  uint32_t offset = 0;
  uint8_t opcode = 0;  // After `wide`, the one that is widened.
  bool is_wide = false;
  absl::string_view bytes;
  absl::string_view operands;     // Of a switch, without the padding.
  std::vector<uint32_t> targets;  // As indices. A switch has its default first.
};

// It points into the class file's bytes.
class MethodCode {
 public:
  // With indices of instructions; `end` may be their number.
  struct Handler {
    uint32_t begin;
    uint32_t end;
    uint32_t target;
    uint16_t type;
  };

  static StatusOr<MethodCode> Parse(const ClassFile& file, const ClassMethod& method);

  // Of the instruction that starts there; for the end of the code, their number.
  std::optional<uint32_t> IndexAt(int64_t offset) const;

  uint16_t max_stack = 0;
  uint16_t max_locals = 0;
  std::vector<JavaInstruction> instructions;
  std::vector<Handler> handlers;
  std::vector<ClassAttribute> attributes;

 private:
  bool Decode(absl::string_view bytecode);

  std::vector<int32_t> indices_;  // By offset; -1 inside an instruction.
};

// The bytes between a switch's opcode at `offset` and its operands.
inline uint32_t SwitchPadding(uint32_t offset) { return 3 - offset % 4; }

}  // namespace prof
