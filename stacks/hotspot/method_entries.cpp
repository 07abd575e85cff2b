#include <algorithm>
#include <array>
#include <string_view>

#include "base/safe_memory.h"
#include "stacks/hotspot/machine.h"

namespace prof {
namespace {

bool IsMethodEntry(const VmLayout& vm, uintptr_t codelet) noexcept {
  std::array<char, 8> text{};
  const uintptr_t description = SafeLoad(codelet + vm.interpreter.codelet_description);
  if (description == 0 || !SafeCopy(text.data(), description, text.size())) return false;
  const std::string_view prefix(text.data(), text.size());
#ifdef __aarch64__
  if (prefix == "native m") return true;  // Later releases name those of native methods apart.
#endif
  return prefix == "method e";
}

// The interpreter is a run of codelets, each of which starts with its size.
uintptr_t NextCodelet(const VmLayout& vm, uintptr_t codelet) noexcept {
  const auto size = SafeLoad<uint32_t>(codelet + vm.interpreter.codelet_size);
  return size == 0 ? UINTPTR_MAX : codelet + size;
}

}  // namespace

AddressRange MethodEntries::Find(const CodeCache& code, uintptr_t pc) const noexcept {
  const VmLayout& vm = code.vm();
  if (end_ == 0) {
    // The interpreter is running, so it is complete, and racing threads find the same answer.
    const uintptr_t start = code.interpreter().begin;
    const uintptr_t end =
        start + SafeLoad<uint32_t>(SafeLoad(vm.interpreter.queue) + vm.interpreter.used);
    AddressRange all = {end, start};
    for (uintptr_t codelet = start; codelet < end; codelet = NextCodelet(vm, codelet)) {
      if (!IsMethodEntry(vm, codelet)) continue;
      all = {std::min(all.begin, codelet), std::min(end, NextCodelet(vm, codelet))};
    }
    begin_ = all.begin;
    end_ = all.end;
  }
  if (pc < begin_ || pc >= end_) return {};
  AddressRange codelet = {0, begin_};
  while (codelet.end <= pc) codelet = {codelet.end, NextCodelet(vm, codelet.end)};
  return IsMethodEntry(vm, codelet.begin) ? codelet : AddressRange{};
}

}  // namespace prof
