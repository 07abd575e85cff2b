#include "binary/debug_frame.h"

#include <algorithm>
#include <utility>

#include "base/safe_memory.h"

namespace prof {

DebugFrame::DebugFrame(std::string section, uintptr_t bias)
    : section_(std::move(section)), bias_(bias) {
  const AddressRange all = range();
  for (uintptr_t at = all.begin; at + 4 <= all.end; at += uint64_t{4} + SafeLoad<uint32_t>(at)) {
    // The linker leaves the entries of discarded functions, at address 0.
    const std::optional<Fde> fde = ReadDebugFde(all, at);
    if (fde && fde->function.begin != 0) rows_.push_back({fde->function.begin + bias, at});
  }
  std::ranges::sort(rows_, {}, &Row::start);
  rows_.shrink_to_fit();
}

AddressRange DebugFrame::range() const noexcept {
  const auto begin = reinterpret_cast<uintptr_t>(section_.data());
  return {begin, begin + section_.size()};
}

std::optional<Fde> DebugFrame::Find(uintptr_t pc) const noexcept {
  const auto after = std::ranges::upper_bound(rows_, pc, {}, &Row::start);
  if (after == rows_.begin()) return std::nullopt;
  std::optional<Fde> fde = ReadDebugFde(range(), std::prev(after)->entry);
  if (!fde || !fde->function.Contains(pc - bias_)) return std::nullopt;
  fde->function = {fde->function.begin + bias_, fde->function.end + bias_};
  fde->bias = bias_;
  return fde;
}

}  // namespace prof
