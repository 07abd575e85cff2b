#include "stacks/hotspot/code_cache.h"

#include <algorithm>

#include "base/safe_memory.h"

namespace prof {
namespace {

constexpr uint8_t kFreeSegment = 255;
constexpr uint8_t kMethodKind = 1;

// Eight characters, as a little-endian load sees them.
constexpr uint64_t Packed(const char* text) {
  uint64_t word = 0;
  for (int i = 7; i >= 0; --i) word = word << 8 | static_cast<uint8_t>(text[i]);
  return word;
}

}  // namespace

bool Blob::NameStartsWith(const char* prefix) const noexcept {
  for (uintptr_t text = name(); *prefix != '\0'; ++prefix, ++text) {
    if (SafeLoad<char>(text) != *prefix) return false;
  }
  return true;
}

uintptr_t Blob::frame_complete() const noexcept {
  const int field = vm_->blob.frame_complete;
  return code() +
         (vm_->blob.frame_complete_size == 2 ? Field<int16_t>(field) : Field<int32_t>(field));
}

uintptr_t Blob::verified_entry() const noexcept {
  const auto& nmethod = vm_->nmethod;
  return nmethod.verified_entry >= 0 ? Field(nmethod.verified_entry)
                                     : code() + Field<uint16_t>(nmethod.verified_entry_offset);
}

CodeCache::CodeCache(const VmLayout& vm) noexcept : vm_(vm) {
  if (vm.code_heap.only_heap != 0) {
    AddHeap(SafeLoad(vm.code_heap.only_heap));
  } else if (const uintptr_t list = SafeLoad(vm.code_heap.heap_list); list != 0) {
    const size_t count = std::min<size_t>(SafeLoad<uint32_t>(list), heaps_.size());
    const uintptr_t items = SafeLoad(list + vm.code_heap.list_data);
    for (size_t i = 0; i < count && items != 0; ++i) AddHeap(SafeLoad(items + i * kWord));
  }
  if (const uintptr_t queue = SafeLoad(vm.interpreter.queue); queue != 0) {
    interpreter_.begin = SafeLoad(queue + vm.interpreter.buffer);
    interpreter_.end = interpreter_.begin + SafeLoad<uint32_t>(queue + vm.interpreter.length);
  }
  call_stub_return_ = SafeLoad(vm.call_stub_return);
}

void CodeCache::AddHeap(uintptr_t heap) noexcept {
  if (heap == 0) return;
  const auto& layout = vm_.code_heap;
  const auto committed = [&](int space) {
    return AddressRange{SafeLoad(heap + space + layout.low), SafeLoad(heap + space + layout.high)};
  };
  const Heap added = {committed(layout.memory), committed(layout.segment_map),
                      SafeLoad<uint8_t>(heap + layout.segment_shift) & 63};
  if (added.memory.begin == 0 || added.segment_map.begin == 0) return;
  range_.begin = heap_count_ == 0 ? added.memory.begin : std::min(range_.begin, added.memory.begin);
  range_.end = std::max(range_.end, SafeLoad(heap + layout.memory + layout.limit));
  heaps_[heap_count_++] = added;
}

Blob CodeCache::Find(uintptr_t pc) const noexcept {
  for (const Heap& heap : heaps_) {
    if (heap.memory.Contains(pc)) return FindIn(heap, pc);
  }
  return {};
}

Blob CodeCache::FindIn(const Heap& heap, uintptr_t pc) const noexcept {
  // Each segment's byte says how far back to look for the start of its block.
  uintptr_t segment = (pc - heap.memory.begin) >> heap.segment_shift;
  if (!heap.segment_map.Contains(heap.segment_map.begin + segment)) return {};
  const auto* map = reinterpret_cast<const volatile uint8_t*>(heap.segment_map.begin);
  for (uint8_t step = map[segment]; step != 0; step = map[segment]) {
    if (step == kFreeSegment || step > segment) return {};
    segment -= step;
  }
  const uintptr_t block = heap.memory.begin + (segment << heap.segment_shift);
  if (*reinterpret_cast<const volatile uint8_t*>(block + vm_.code_heap.block_used) == 0) return {};

  const uintptr_t begin = block + vm_.code_heap.block_size;
  const AddressRange range = {begin, begin + SafeLoad<uint32_t>(begin + vm_.blob.size)};
  const int smallest = std::max({vm_.blob.name, vm_.blob.frame_words, vm_.blob.kind});
  if (!range.Contains(pc) || range.end > heap.memory.end || pc < begin + smallest + kWord)
    return {};

  const Blob blob(vm_, range, false);
  bool is_method = false;
  if (vm_.blob.kind >= 0) {
    is_method = blob.Field<uint8_t>(vm_.blob.kind) == kMethodKind;
  } else {
    const auto name = SafeLoad<uint64_t>(blob.name());
    is_method = name == Packed("nmethod") || name == Packed("native nmethod");
  }
  if (is_method && pc < begin + vm_.nmethod.size) return {};
  return {vm_, range, is_method};
}

}  // namespace prof
