#include "stacks/hotspot/metadata.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>

#include <algorithm>

#include "base/safe_memory.h"
#include "base/text.h"

namespace prof {
namespace {

constexpr uint16_t kMethodModifiers = 0x1dff;
constexpr size_t kMaxInlineDepth = 1024;
constexpr size_t kMaxLoaders = 1 << 20;

// HotSpot's variable-length numbers: base 64, ended by a byte below 192 or by the fifth.
class NumberStream {
 public:
  NumberStream(const VmLayout& vm, uintptr_t address) : bias_(vm.number_bias), at_(address) {}

  uint8_t Byte() { return SafeLoad<uint8_t>(at_++); }
  uint32_t Unsigned() {
    uint32_t value = 0;
    for (int shift = 0; shift <= 24; shift += 6) {
      const uint8_t byte = Byte();
      value += static_cast<uint32_t>(byte - bias_) << shift;
      if (byte < 192) break;
    }
    return value;
  }
  // In two's complement.
  uint32_t Signed() {
    const uint32_t zigzag = Unsigned();
    return zigzag >> 1 ^ -(zigzag & 1);
  }

 private:
  int bias_;
  uintptr_t at_;
};

// Loads through a pointer that may be null, without the cost of a fault.
uintptr_t Follow(uintptr_t object, int offset) {
  return object == 0 ? 0 : SafeLoad(object + offset);
}

std::string ReadSymbol(const VmLayout& vm, uintptr_t symbol) {
  if (symbol == 0) return {};
  std::string text(SafeLoad<uint16_t>(symbol + vm.symbol.length), '\0');
  // Modified UTF-8 has no zero bytes.
  if (!SafeCopy(text.data(), symbol + vm.symbol.body, text.size()) ||
      text.find('\0') != std::string::npos) {
    return {};
  }
  return ToValidUtf8(text);
}

// The record of the first described address at or after `offset`, or 0.
uint32_t FindScope(const VmLayout& vm, AddressRange table, int64_t offset) {
  if (table.end <= table.begin) return 0;
  const size_t count = (table.end - table.begin) / vm.pc_desc.size;
  const auto field = [&](size_t index, int at) {
    return SafeLoad<int32_t>(table.begin + index * vm.pc_desc.size + at);
  };
  size_t low = 0;
  for (size_t high = count; low < high;) {
    const size_t middle = (low + high) / 2;
    if (field(middle, vm.pc_desc.pc) < offset) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low < count ? field(low, vm.pc_desc.scope) : 0;
}

}  // namespace

std::string ClassName(absl::string_view internal_name) {
  std::string name(internal_name);
  const size_t mark = name.find_last_of("+.");
  if (mark != std::string::npos && name.size() >= mark + 11 &&
      name.compare(mark + 1, 2, "0x") == 0 &&
      std::all_of(name.data() + mark + 3, name.data() + name.size(), absl::ascii_isxdigit)) {
    name[mark] = '/';
  }
  return name;
}

std::string ReadClassName(const VmLayout& vm, uintptr_t klass) {
  return ClassName(ReadSymbol(vm, Follow(klass, vm.klass.name)));
}

std::optional<Function> ReadMethod(const VmLayout& vm, uintptr_t method) {
  const uintptr_t const_method = Follow(method, vm.method.const_method);
  const uintptr_t pool = Follow(const_method, vm.const_method.pool);
  if (pool == 0) return std::nullopt;
  const auto pooled = [&](int index_field) {
    const auto index = SafeLoad<uint16_t>(const_method + index_field);
    return ReadSymbol(vm, SafeLoad(pool + vm.pool.size + index * kWord));
  };
  Function function = {
      .kind = FunctionKind::kJava,
      .owner = ReadClassName(vm, Follow(pool, vm.pool.holder)),
      .name = pooled(vm.const_method.name_index),
      .signature = pooled(vm.const_method.signature_index),
  };
  function.modifiers = SafeLoad<uint16_t>(method + vm.method.access_flags) & kMethodModifiers;
  if (function.owner.empty() || function.name.empty() ||
      !absl::StartsWith(function.signature, "(")) {
    return std::nullopt;
  }
  return function;
}

uint32_t ReadLine(const VmLayout& vm, uintptr_t method, uint16_t bci) {
  constexpr uint8_t kHasLines = 1;
  constexpr uint8_t kLongEntry = 255;
  const uintptr_t const_method = Follow(method, vm.method.const_method);
  if (const_method == 0 ||
      (SafeLoad<uint8_t>(const_method + vm.const_method.flags) & kHasLines) == 0) {
    return 0;
  }
  NumberStream table(vm, const_method + vm.const_method.size +
                             SafeLoad<uint16_t>(const_method + vm.const_method.code_size));
  struct Entry {
    uint32_t bci = 0;
    uint32_t line = 0;
  } entry, best;
  // Entries are differences, in no particular order.
  for (int i = 0; i <= UINT16_MAX; ++i) {
    const uint8_t byte = table.Byte();
    if (byte == 0) break;
    entry.bci += byte == kLongEntry ? table.Signed() : byte >> 3;
    entry.line += byte == kLongEntry ? table.Signed() : byte & 7;
    if (entry.bci == bci) return entry.line;
    if (entry.bci < bci && entry.bci >= best.bci) best = entry;
  }
  return best.line;
}

std::vector<Scope> ReadScopes(const VmLayout& vm, const Blob& blob, uintptr_t pc) {
  const auto& layout = vm.nmethod;
  const uintptr_t base =
      layout.immutable_data >= 0 ? blob.Field(layout.immutable_data) : blob.range().begin;
  const auto from_base = [&](int field) { return base + blob.Field<int32_t>(field); };
  const uintptr_t records =
      layout.scopes.is_pointer ? blob.At(layout.scopes) : from_base(layout.scopes.field);
  const uintptr_t methods = layout.metadata >= 0 ? blob.At({layout.metadata, false})
                                                 : blob.Field(layout.mutable_data) +
                                                       blob.Field<int32_t>(layout.relocation_size);

  std::vector<Scope> scopes;
  uint32_t record = FindScope(vm, {from_base(layout.pc_descs), from_base(layout.pc_descs_end)},
                              static_cast<int64_t>(pc - blob.code()));
  while (record != 0) {
    NumberStream numbers(vm, records + record);
    record = numbers.Unsigned();
    const uint32_t index = numbers.Unsigned();
    const uint32_t bci_plus_one = numbers.Unsigned();  // 0 at the method's entry.
    if (index == 0 || scopes.size() == kMaxInlineDepth) return {};
    scopes.push_back({SafeLoad(methods + (index - 1) * kWord),
                      static_cast<uint16_t>(std::max(bci_plus_one, 1U) - 1)});
  }
  return scopes;
}

void LoadedClasses::ListLoaders(const VmLayout& vm) {
  uintptr_t loader = SafeLoad(vm.loader.first);
  for (size_t i = 0; i < kMaxLoaders && loader != 0; ++i) {
    loaders_.insert(loader);
    loader = Follow(loader, vm.loader.next);
  }
}

bool LoadedClasses::HoldMethod(const VmLayout& vm, uintptr_t method) {
  const uintptr_t pool = Follow(Follow(method, vm.method.const_method), vm.const_method.pool);
  return HoldClass(vm, Follow(pool, vm.pool.holder));
}

bool LoadedClasses::HoldClass(const VmLayout& vm, uintptr_t wanted) {
  const uintptr_t loader = Follow(wanted, vm.klass.loader);
  // Twice, since the list may change under a reading.
  for (int i = 0; i < 2 && !loaders_.contains(loader); ++i) ListLoaders(vm);
  if (!loaders_.contains(loader)) return false;
  if (vm.loader.classes < 0 || vm.klass.next < 0) return true;

  // A new loader may have the old one's address, but it has had no time to load many classes.
  constexpr int kManyClasses = 64;
  uintptr_t klass = Follow(loader, vm.loader.classes);
  for (int i = 0; i < kManyClasses && klass != 0 && klass != wanted; ++i) {
    klass = Follow(klass, vm.klass.next);
  }
  return klass != 0;
}

}  // namespace prof
