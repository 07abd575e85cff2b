#include "engines/window/jump_sites_x86_64.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/safe_memory.h"

namespace prof {
namespace {

constexpr int kTwo = Instruction::kTwoByte;
constexpr size_t kMostBytesToSite = 256;
constexpr size_t kMostBytesToScan = 1 << 20;
constexpr int64_t kEasyReach = int64_t{3} << 29;

JumpSite ReadSite(uintptr_t address) {
  JumpSite site{.address = address};
  for (size_t i = 0; i < site.bytes.size(); ++i) site.bytes[i] = SafeLoad<uint8_t>(address + i);
  site.instruction = DecodeInstruction(site.bytes);
  site.room = site.instruction.length;
  return site;
}

bool IsConditional(const Instruction& it) {
  return (it.opcode & ~0xf) == 0x70 || (it.opcode & ~0xf) == kTwo + 0x80;
}
bool IsDirectJump(const Instruction& it) { return it.opcode == 0xe9 || it.opcode == 0xeb; }
bool IsGroup5(const Instruction& it, int first, int last) {
  return it.opcode == 0xff && (it.reg & 7) >= first && (it.reg & 7) <= last;
}
bool NeverGoesOn(const Instruction& it) {
  return IsDirectJump(it) || it.opcode == 0xc2 || it.opcode == 0xc3 || IsGroup5(it, 4, 4);
}

// Indirect and far calls, loops, transactions, system calls and traps all depend on their address.
bool IsBoundToItsPlace(const Instruction& it) {
  return IsGroup5(it, 2, 3) || IsGroup5(it, 5, 5) || (it.opcode & ~3) == 0xe0 ||
         ((it.opcode == 0xc6 || it.opcode == 0xc7) && (it.reg & 7) != 0) ||
         (it.opcode >= 0xca && it.opcode <= 0xcf) || (it.opcode == 0xe8 && it.length != 5) ||
         (it.opcode >= kTwo && it.opcode <= kTwo + 0x0b);
}

uintptr_t NextOf(const JumpSite& site) { return site.address + site.instruction.length; }
uintptr_t TargetOf(const JumpSite& site) { return NextOf(site) + site.instruction.immediate; }

// False if it must stay where it is. An operand relative to the pc moves only in the plainest form.
bool FindRelativeField(JumpSite& site) {
  const Instruction& it = site.instruction;
  if (it.opcode == kTwo + 0x1e) return false;  // endbr64
  if (it.base != Instruction::kNoRegister) return true;
  const int opcode_at = (site.bytes[0] & 0xf0) == 0x40 ? 1 : 0;
  site.relative_field = opcode_at + 2;
  return site.bytes[opcode_at] == it.opcode && (site.bytes[opcode_at + 1] & 0xc7) == 0x05;
}

// The bytes that only serve to align the next function.
int PaddingAt(uintptr_t end) {
  const uintptr_t aligned = (end + 15) & ~uintptr_t{15};
  uintptr_t at = end;
  while (at < aligned) {
    const JumpSite filler = ReadSite(at);
    const bool is_nop = filler.instruction.opcode == kTwo + 0x1f || filler.bytes[0] == 0x90 ||
                        (filler.bytes[0] == 0x66 && filler.bytes[1] == 0x90);
    if (!is_nop && filler.bytes[0] != 0xcc) return 0;
    at += std::max(filler.instruction.length, 1);
  }
  return at == aligned ? static_cast<int>(aligned - end) : 0;
}

// What lies from there on may run more than once in a call.
uintptr_t FirstBranchTarget(uintptr_t function, size_t size) {
  uintptr_t first = function + size;
  for (uintptr_t at = function; at < function + std::min(size, kMostBytesToScan);) {
    const JumpSite site = ReadSite(at);
    if (site.instruction.length == 0) break;
    const bool branches = IsConditional(site.instruction) || IsDirectJump(site.instruction);
    if (branches && TargetOf(site) > function) first = std::min(first, TargetOf(site));
    at = NextOf(site);
  }
  return first;
}

template <typename T>
std::string BytesOf(T value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

std::string FarJump(uintptr_t target) {
  return std::string("\xff\x25\0\0\0\0", 6) + BytesOf(target);
}

// Of a short site's displacement, the low bits that are ours to choose.
uint32_t FreeBits(const JumpSite& site) { return (1U << 8 * (site.room - 1)) - 1; }

}  // namespace

int64_t JumpSite::lowest_target() const {
  const auto from = static_cast<int64_t>(address + kJumpSize);
  if (!is_short()) return from - kEasyReach;
  uint32_t displacement = 0;
  memcpy(&displacement, &bytes[1], sizeof displacement);
  return from + static_cast<int32_t>(displacement & ~FreeBits(*this));
}

int64_t JumpSite::highest_target() const {
  return lowest_target() + (is_short() ? FreeBits(*this) : 2 * kEasyReach);
}

std::string JumpSite::JumpTo(uintptr_t target) const {
  std::string jump = is_call() ? "\xe8" : "\xe9";
  jump += BytesOf(static_cast<uint32_t>(target - (address + kJumpSize)));
  if (instruction.length > kJumpSize) jump.resize(instruction.length, '\x90');
  return jump;
}

std::optional<std::string> JumpSite::MovedTo(uintptr_t at) const {
  if (is_call() || IsDirectJump(instruction)) return FarJump(TargetOf(*this));
  const std::string going_on = FarJump(NextOf(*this));
  if (IsConditional(instruction)) {
    const std::string over = {static_cast<char>(0x70 | (instruction.opcode & 0xf)),
                              static_cast<char>(going_on.size())};
    return over + going_on + FarJump(TargetOf(*this));
  }
  std::string moved(bytes.begin(), bytes.begin() + instruction.length);
  if (relative_field != 0) {
    const int64_t displacement = instruction.displacement + static_cast<int64_t>(address - at);
    if (!std::in_range<int32_t>(displacement)) return std::nullopt;
    moved.replace(relative_field, sizeof(int32_t), BytesOf(static_cast<int32_t>(displacement)));
  }
  return moved + going_on;
}

std::vector<JumpSite> FindJumpSites(uintptr_t function, size_t size) {
  const uintptr_t end = function + size;
  const uintptr_t limit = std::min(FirstBranchTarget(function, size), function + kMostBytesToSite);
  std::vector<JumpSite> sites;
  for (uintptr_t at = function; at < limit;) {
    JumpSite site = ReadSite(at);
    const Instruction& it = site.instruction;
    if (it.length == 0 || IsBoundToItsPlace(it)) break;
    at = NextOf(site);
    if (NeverGoesOn(it) && at == end) site.room += PaddingAt(end);
    const bool fits = !site.is_short() || site.address + JumpSite::kJumpSize <= end;
    if (fits && FindRelativeField(site)) sites.push_back(site);
    if (NeverGoesOn(it) || IsConditional(it) || site.is_call()) break;
  }
  std::ranges::stable_partition(sites, [](const JumpSite& site) { return !site.is_short(); });
  return sites;
}

}  // namespace prof
