#include "binary/class_code.h"

#include <utility>

namespace prof {
namespace {

// The bytes of operands, by opcode, sixteen to a row. A switch has its own rule.
constexpr absl::string_view kOperandSizes =
    "0000000000000000"
    "1212211111000000"
    "0000000000000000"
    "0000001111100000"
    "0000000000000000"
    "0000000000000000"
    "0000000000000000"
    "0000000000000000"
    "0000200000000000"
    "0000000002222222"
    "2222222221000000"
    "0022222224421200"
    "2200032244";

using JumpDistances = std::vector<int32_t>;

JumpDistances ReadSwitchDistances(uint8_t opcode, ClassReader& reader) {
  const auto number = [&] { return static_cast<int32_t>(reader.U4()); };
  JumpDistances distances = {number()};
  int64_t count = number();
  if (opcode == JavaInstruction::kTableSwitch) count = number() - count + 1;
  if (count < 0) reader.Fail();
  for (; count > 0 && reader.ok(); --count) {
    if (opcode == JavaInstruction::kLookupSwitch) reader.U4();
    distances.push_back(number());
  }
  return distances;
}

JumpDistances ReadOperands(JavaInstruction& instruction, ClassReader& reader) {
  if (instruction.is_switch()) return ReadSwitchDistances(instruction.opcode, reader);
  if (instruction.is_near_jump()) return {static_cast<int16_t>(reader.U2())};
  if (instruction.is_far_jump()) return {static_cast<int32_t>(reader.U4())};
  const size_t size = kOperandSizes[instruction.opcode] - '0';
  reader.Bytes(instruction.is_wide ? 2 * size : size);
  return {};
}

bool CanBeWidened(uint8_t opcode) {
  using enum JavaInstruction::Opcode;
  return (opcode >= kIload && opcode <= kAload) || (opcode >= kIstore && opcode <= kAstore) ||
         opcode == kIinc || opcode == kRet;
}

}  // namespace

StatusOr<MethodCode> MethodCode::Parse(const ClassFile& file, const ClassMethod& method) {
  if (method.code().empty()) return Failure("it has no code");
  MethodCode code;
  ClassReader reader(method.code());
  code.max_stack = reader.U2();
  code.max_locals = reader.U2();
  if (!code.Decode(reader.Bytes(reader.U4()))) return Failure("its bytecode is malformed");
  for (int count = reader.U2(); count > 0 && reader.ok(); --count) {
    const std::optional<uint32_t> begin = code.IndexAt(reader.U2());
    const std::optional<uint32_t> end = code.IndexAt(reader.U2());
    const std::optional<uint32_t> target = code.IndexAt(reader.U2());
    if (!begin || !end || !target || *begin >= *end || *target == code.instructions.size())
      return Failure("its exception table is malformed");
    code.handlers.push_back({*begin, *end, *target, reader.U2()});
  }
  code.attributes = file.ReadAttributes(reader);
  if (!reader.is_done()) return Failure("its code is malformed");
  return code;
}

bool MethodCode::Decode(absl::string_view bytecode) {
  if (bytecode.empty() || bytecode.size() > UINT16_MAX) return false;
  indices_.assign(bytecode.size() + 1, -1);
  std::vector<JumpDistances> distances;
  for (ClassReader reader(bytecode); !reader.is_done();) {
    const absl::string_view start = reader.rest();
    JavaInstruction instruction{.offset = static_cast<uint32_t>(bytecode.size() - start.size()),
                                .opcode = reader.U1()};
    instruction.is_wide = instruction.opcode == JavaInstruction::kWide;
    if (instruction.is_wide) instruction.opcode = reader.U1();
    if (instruction.opcode >= kOperandSizes.size() ||
        (instruction.is_wide && !CanBeWidened(instruction.opcode))) {
      return false;
    }
    if (instruction.is_switch()) reader.Bytes(SwitchPadding(instruction.offset));
    const absl::string_view operands = reader.rest();
    distances.push_back(ReadOperands(instruction, reader));
    if (!reader.ok()) return false;
    instruction.operands = reader.Since(operands);
    instruction.bytes = reader.Since(start);
    indices_[instruction.offset] = static_cast<int32_t>(instructions.size());
    instructions.push_back(std::move(instruction));
  }
  indices_.back() = static_cast<int32_t>(instructions.size());

  for (size_t index = 0; index < instructions.size(); ++index) {
    JavaInstruction& instruction = instructions[index];
    for (const int64_t distance : distances[index]) {
      const std::optional<uint32_t> target = IndexAt(instruction.offset + distance);
      if (!target || *target == instructions.size()) return false;
      instruction.targets.push_back(*target);
    }
  }
  return true;
}

std::optional<uint32_t> MethodCode::IndexAt(int64_t offset) const {
  if (offset < 0 || offset >= std::ssize(indices_) || indices_[offset] < 0) return std::nullopt;
  return indices_[offset];
}

}  // namespace prof
