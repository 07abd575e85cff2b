#include "binary/class_constructor.h"

#include <algorithm>
#include <optional>
#include <set>
#include <utility>

namespace prof {
namespace {

// By opcode, sixteen to a row: 4 more than the slots by which the stack grows. A ? depends on the
// operands, or ends the path.
constexpr absl::string_view kStackChanges =
    "4555555556655566"
    "5555656565555566"
    "6655556666555534"
    "3433333232333332"
    "2223333222233331"
    "0101111325556664"
    "3232323232323232"
    "3232444433333332"
    "3232454533445534"
    "3444133113333332"
    "22222224??33????"
    "???????????5444?"
    "4433??334?";

// Which places hold the uninitialised object. The first path to an instruction tells all: the
// verifier forbids the use of a place on which paths disagree.
struct ThisPlaces {
  bool is_initialized = false;
  std::set<uint32_t> locals;
  std::vector<bool> stack;

  // Nothing that leaves a result takes the uninitialised object, so the top need not be cleared.
  bool Grow(int64_t slots) {
    if (std::ssize(stack) + slots < 0) return false;
    stack.resize(stack.size() + slots);
    return true;
  }

  // Copies the top `count` slots to below `under` more.
  bool Duplicate(int count, int under) {
    if (std::ssize(stack) < count + under) return false;
    const std::vector<bool> top(stack.end() - count, stack.end());
    stack.insert(stack.end() - count - under, top.begin(), top.end());
    return true;
  }
};

uint32_t LocalOperand(const JavaInstruction& instruction) {
  ClassReader reader(instruction.operands);
  return instruction.is_wide ? reader.U2() : reader.U1();
}

std::optional<uint32_t> LocalStoredBy(const JavaInstruction& instruction) {
  using enum JavaInstruction::Opcode;
  if (instruction.opcode < kIstore || instruction.opcode > kAstore3) return std::nullopt;
  return instruction.opcode <= kAstore ? LocalOperand(instruction)
                                       : (instruction.opcode - kIstore0) % 4;
}

bool StepOverMember(const ClassFile& file, const JavaInstruction& instruction, ThisPlaces& places) {
  using enum JavaInstruction::Opcode;
  const uint8_t opcode = instruction.opcode;
  const ClassFile::Member member = file.MemberAt(ClassReader(instruction.operands).U2());
  if (opcode <= kPutField) {
    const int64_t value = SlotsOf(member.descriptor);
    return places.Grow((opcode == kGetStatic || opcode == kGetField ? value : -value) -
                       (opcode >= kGetField ? 1 : 0));
  }
  const std::vector<absl::string_view> types = TypesOfDescriptor(member.descriptor);
  if (types.empty()) return false;
  int64_t taken = opcode == kInvokeStatic || opcode == kInvokeDynamic ? 0 : 1;
  for (size_t i = 0; i + 1 < types.size(); ++i) taken += SlotsOf(types[i]);
  if (std::ssize(places.stack) < taken) return false;
  places.is_initialized = opcode == kInvokeSpecial && member.name == "<init>" &&
                          places.stack[places.stack.size() - taken];
  return places.Grow(-taken) && places.Grow(SlotsOf(types.back()));
}

// False for what cannot be followed.
bool StepOver(const ClassFile& file, const JavaInstruction& instruction, ThisPlaces& places) {
  using enum JavaInstruction::Opcode;
  const uint8_t opcode = instruction.opcode;
  if (opcode == kAthrow) return true;
  if (opcode >= kGetStatic && opcode <= kInvokeDynamic)
    return StepOverMember(file, instruction, places);
  if (opcode == kMultiNewArray)
    return places.Grow(1 - ClassReader(instruction.operands.substr(2)).U1());
  if (opcode >= kDup && opcode <= kDup2X2)
    return places.Duplicate(1 + (opcode - kDup) / 3, (opcode - kDup) % 3);
  if (opcode == kSwap) return places.Duplicate(1, 1) && places.Grow(-1);
  if (opcode == kAload || (opcode >= kAload0 && opcode <= kAload3)) {
    places.stack.push_back(
        places.locals.contains(opcode == kAload ? LocalOperand(instruction) : opcode - kAload0));
    return true;
  }
  if (const std::optional<uint32_t> local = LocalStoredBy(instruction)) {
    // A handler needs to know of one variable that holds it throughout.
    if (*local == 0 || places.stack.empty()) return false;
    places.locals.erase(*local);
    if (places.stack.back()) places.locals.insert(*local);
  }
  return kStackChanges[opcode] != '?' && places.Grow(kStackChanges[opcode] - '4');
}

}  // namespace

bool StartsUninitialized(const ClassFile& file, const ClassMethod& method) {
  return method.name == "<init>" && file.name() != "java/lang/Object";
}

StatusOr<std::vector<ThisState>> FollowThis(const ClassFile& file, const MethodCode& code) {
  std::vector<ThisState> states(code.instructions.size(), ThisState::kUnreached);
  std::vector<std::pair<uint32_t, ThisPlaces>> pending;
  const auto reach = [&](uint32_t index, const ThisPlaces& places) {
    if (index == states.size() || states[index] != ThisState::kUnreached) return;
    states[index] = places.is_initialized ? ThisState::kInitialized : ThisState::kUninitialized;
    pending.emplace_back(index, places);
  };
  reach(0, {.locals = {0}});
  while (!pending.empty()) {
    const uint32_t index = pending.back().first;
    ThisPlaces places = std::move(pending.back().second);
    pending.pop_back();
    const JavaInstruction& instruction = code.instructions[index];
    for (const MethodCode::Handler& handler : code.handlers) {
      if (index >= handler.begin && index < handler.end)
        reach(handler.target, {places.is_initialized, places.locals, {false}});
    }
    if (!places.is_initialized) {
      if (!StepOver(file, instruction, places) || places.stack.size() > code.max_stack)
        return Failure("its code before super() is of an unusual kind");
      if (places.is_initialized) states[index] = ThisState::kInitializing;
    }
    for (const uint32_t target : instruction.targets) reach(target, places);
    if (instruction.falls_through()) reach(index + 1, places);
  }
  return states;
}

}  // namespace prof
