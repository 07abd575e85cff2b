// The part of JavaWalker that reads a virtual thread's older frames, which lie in the heap. There
// they have the layout that they had on the stack, but for pointers, which have become offsets.

#include <algorithm>

#include "stacks/hotspot/heap.h"
#include "stacks/hotspot/java_frames.h"
#include "stacks/hotspot/java_walker.h"

namespace prof {
namespace {

constexpr int kMaxChunks = 256;

uintptr_t FromOffsetAt(uintptr_t base, uintptr_t slot) noexcept {
  return base + SafeLoad(slot) * kWord;
}

// While frames are being frozen they are in both places. The few at the top stay behind.
bool AreInBothPlaces(std::span<const RawFrame> on_stack,
                     std::span<const RawFrame> frozen) noexcept {
  for (size_t skipped = 0; skipped < std::min<size_t>(on_stack.size(), 3); ++skipped) {
    if (std::ranges::mismatch(on_stack.subspan(skipped), frozen).in1 == on_stack.end()) return true;
  }
  return false;
}

}  // namespace

JavaWalkEnd JavaWalker::WalkFrozen() noexcept {
  const size_t gap = frames_.size();
  bool is_sound = activity_ != Activity::kThawing && virtual_ != nullptr && virtual_->bottom != 0 &&
                  thread_ != 0 && !MovesConcurrently(vm_);
  uintptr_t chunk = 0;
  if (is_sound) {
    const uintptr_t continuation =
        ReferenceIn(vm_, HandleAt(thread_ + vm_.thread.virtual_object), virtual_->continuation);
    chunk = ReferenceIn(vm_, continuation, virtual_->tail);
  }
  for (int count = 0; is_sound && chunk != 0 && !frames_.truncated(); ++count) {
    is_sound = count < kMaxChunks && AddChunk(chunk);
    chunk = ReferenceIn(vm_, chunk, virtual_->parent);
  }
  const std::span<const RawFrame> all = frames_.frames();
  if (!is_sound || all.size() == gap ||
      (activity_ == Activity::kInVm &&
       AreInBothPlaces(all.subspan(first_, gap - first_), all.subspan(gap)))) {
    frames_.RewindTo(gap);
    static_cast<void>(frames_.Add(RawFrame::Synthetic(kFrozenFrames)));
  }
  return {JavaWalkEnd::kLast};
}

bool JavaWalker::AddChunk(uintptr_t chunk) noexcept {
  const uintptr_t klass = ClassOf(vm_, chunk);
  if (klass == 0 || vm_.object.size_in_klass < 0) return false;
  // The frames follow the object's fields.
  const uintptr_t start = chunk + (SafeLoad<uint32_t>(klass + vm_.object.size_in_klass) & -kWord);
  const uintptr_t end = start + SafeLoad<uint32_t>(chunk + virtual_->bottom) * kWord;
  uintptr_t sp = start + SafeLoad<uint32_t>(chunk + virtual_->sp) * kWord;
  // Each turn adds a frame, so the list's size bounds the loop.
  for (uintptr_t own_sp = sp; sp < end;) {
    const uintptr_t pc = PlainAddress(SafeLoad(sp - kWord));
    RawFrame frame{};
    if (code_.interpreter().Contains(pc)) {
      const uintptr_t fp = FromOffsetAt(sp - 2 * kWord, sp - 2 * kWord);
      if (fp < sp || fp >= end) return false;
      frame = Interpreted(SafeLoad(fp + slots_.method), SafeLoad(fp + slots_.bcp), 0);
      own_sp = FromOffsetAt(fp, fp + slots_.caller_sp);
      sp = FromOffsetAt(fp, fp + slots_.locals) + kWord >= end ? end : fp + 2 * kWord;
    } else if (const Blob blob = code_.Find(pc); blob && blob.frame_bytes() > 0) {
      frame = blob.is_method()
                  ? CompiledFrame(blob, OriginalPc(blob, pc, own_sp), CompiledPc::kReturnAddress)
                  : StubFrame(blob, pc);
      own_sp += blob.frame_bytes();
      sp = own_sp + 2 * kWord >= end ? end : own_sp;
    }
    if (frame.address == 0) return false;
    if (!frames_.Add(frame)) break;
  }
  return true;
}

}  // namespace prof
