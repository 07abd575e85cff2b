#include "stacks/native/frame_search.h"

#include <algorithm>

#include "base/safe_memory.h"
#include "binary/eh_frame.h"
#include "binary/machine_code.h"
#include "stacks/native/function_code.h"

namespace prof {
namespace {

constexpr uintptr_t kWordBytes = sizeof(uintptr_t);
constexpr uintptr_t kStackAlignment = 16;
constexpr uintptr_t kMaxSearch = 256 << 10;
constexpr uintptr_t kMostPushedArguments = 128;

std::optional<AddressRange> FunctionAt(uintptr_t pc, const Modules& modules) noexcept {
  const std::optional<ModuleCode> module = modules.FindCode(pc);
  const std::optional<Fde> fde = module ? FindFde(module->eh_frame_hdr, pc) : std::nullopt;
  return fde ? std::optional(fde->function) : std::nullopt;
}

// Whether a call of `target` can end up in `function`: at once, by a tail call, or in a cold part.
bool LeadsInto(uintptr_t target, AddressRange function, const Modules& modules) noexcept {
  if (function.Contains(target)) return true;
  const std::optional<AddressRange> called = FunctionAt(target, modules);
  return called && JumpsInto(*called, function);
}

// The address after the call in `function` that most likely led into `callee`; 0 if none can have.
uintptr_t FindCallOf(AddressRange callee, AddressRange function, const Modules& modules) noexcept {
  constexpr uintptr_t kStep = 4;  // Processors with a link register have instructions of one size.
  constexpr uintptr_t kMaxCode = 64 << 10;
  const auto is_code = [&](uintptr_t address) { return modules.FindCode(address).has_value(); };
  const uintptr_t end = std::min(function.end, function.begin + kMaxCode);
  uintptr_t indirect = 0;
  for (uintptr_t address = function.begin + kStep; address <= end; address += kStep) {
    if (!FollowsCall(address)) continue;
    const std::optional<uintptr_t> target = CallTargetBefore(address, is_code);
    if (target && LeadsInto(*target, callee, modules)) return address;
    if (!target) indirect = address;
  }
  return indirect;
}

}  // namespace

// A frame's unused space holds old return addresses. The function's code says how much of it to
// skip, and a return address is the more believable if it follows a call that can have led here.
std::optional<uintptr_t> SearchFramePointer(AddressRange function, uintptr_t pc, uintptr_t sp,
                                            const Modules& modules,
                                            AddressRange foreign_code) noexcept {
  const auto is_code = [&](uintptr_t address) {
    return foreign_code.Contains(address) || modules.FindCode(address).has_value();
  };
  const FrameSize size = ReadFrameSize(function, pc);
  const uintptr_t first = (sp + size.bytes + kWordBytes) & ~(kStackAlignment - 1);
  uintptr_t last = first + kMaxSearch;
  std::optional<uintptr_t> unproven;
  for (uintptr_t fp = first, address = 0;
       fp <= last && SafeCopy(&address, fp + kWordBytes, kWordBytes); fp += kStackAlignment) {
    address = PlainAddress(address);
    if (!is_code(address) || !FollowsCall(address)) continue;
    const std::optional<uintptr_t> target = CallTargetBefore(address, is_code);
    const bool is_expected = size.is_exact && fp == first;
    if (target ? LeadsInto(*target, function, modules) : is_expected) return fp;
    if (!unproven && (is_expected || !target)) unproven = fp;
    // Most likely a tail call that we cannot follow. Further up there may be an outer recursion.
    if (is_expected) last = first + kMostPushedArguments;
  }
  return unproven;
}

// The caller has saved its own return address, and the call before that says which function it is.
// That is believed if the function's frame has the size that was found, and if it calls the leaf.
std::optional<LostCaller> SearchCaller(AddressRange leaf, uintptr_t caller_sp,
                                       const Modules& modules, AddressRange foreign_code) noexcept {
  constexpr uintptr_t kReach = 4 << 10;
  const auto is_code = [&](uintptr_t address) {
    return foreign_code.Contains(address) || modules.FindCode(address).has_value();
  };
  for (uintptr_t fp = caller_sp; fp - caller_sp < kReach; fp += kStackAlignment) {
    const uintptr_t address = PlainAddress(SafeLoad(fp + kWordBytes));
    if (!is_code(address) || !FollowsCall(address)) continue;
    const std::optional<uintptr_t> target = CallTargetBefore(address, is_code);
    const std::optional<AddressRange> caller = target ? FunctionAt(*target, modules) : std::nullopt;
    const FrameSize size = caller ? ReadFrameSize(*caller, caller->end) : FrameSize{};
    if (caller && (size.is_exact ? size.bytes == fp - caller_sp : size.bytes <= fp - caller_sp)) {
      // A loose size and a call through a pointer would fit almost any leftover.
      const uintptr_t pc = FindCallOf(leaf, *caller, modules);
      if (pc != 0 && (size.is_exact || CallTargetBefore(pc, is_code))) return LostCaller{fp, pc};
    }
    // The call was through a pointer, or went on by a jump. GCC keeps the pair at the very bottom.
    if (!size.is_exact && fp == caller_sp && SafeLoad(fp) > fp && SafeLoad(fp) - fp < kMaxSearch) {
      return LostCaller{fp, 0};
    }
  }
  return std::nullopt;
}

}  // namespace prof
