// Walks the frames of HotSpot's generated code: interpreted and compiled methods, and stubs.
// Context: safe in a signal handler, given the fault guard. One object serves one stack.
#pragma once

#include <array>
#include <cstdint>

#include "base/address_range.h"
#include "base/registers.h"
#include "host/virtual_threads.h"
#include "profile/raw_frame.h"
#include "stacks/hotspot/code_cache.h"
#include "stacks/hotspot/machine.h"

namespace prof {

// A frame that is stopped at a call. There is none if sp is 0.
struct JavaFrame {
  uintptr_t pc = 0;
  uintptr_t sp = 0;
  uintptr_t fp = 0;
};

struct JavaWalkEnd {
  enum Kind : uint8_t {
    kEntry,   // Native code called this run of Java frames. The next run starts at `older`.
    kNative,  // There was only a stub, which native code called.
    kLast,    // Nothing more can be added, and the list says why.
    kBroken,
  };
  Kind kind;
  const char* reason = nullptr;  // If broken: a literal for FrameList::EndBroken.
  JavaFrame native_caller;       // For kEntry, where known.
  JavaFrame older;
};

class JavaWalker {
 public:
  // `sp` is the innermost stack pointer.
  JavaWalker(const CodeCache& code, uintptr_t sp, FrameList& frames,
             const VirtualLayout* virtual_layout = nullptr) noexcept;

  // Takes `java_thread` as the stack's owner, if it is that and none is known yet.
  void OfferThread(uintptr_t java_thread) noexcept;

  // Whether the thread has noted where it left Java code, as it does for all but leaf calls.
  bool HasAnchor() const noexcept;

  // Adds the innermost run of Java frames. `top` holds the registers of the innermost frame in
  // generated code, and for kNative gets its caller's. Without it only the anchor is used, which
  // also serves for a thread that is blocked.
  JavaWalkEnd WalkInnermost(Registers* top, const MethodEntries& entries) noexcept;

  // Adds `frame` and its callers, to the end of their run.
  JavaWalkEnd WalkFrom(JavaFrame frame, uintptr_t live_bcp = 0) noexcept;

 private:
  // As far as it bears on a virtual thread's frames in the heap.
  enum class Activity : uint8_t { kInVm, kInJava, kThawing };

  // What a frame further up turned out to be. Deep stacks repeat themselves, and while a frame is
  // on the stack its code and its method stay.
  struct KnownCode {
    uintptr_t pc = 0;
    Blob blob;
  };
  struct KnownCall {
    uintptr_t bcp;
    RawFrame frame;
  };
  static constexpr int kKnownBits = 3;

  static size_t PlaceOf(uintptr_t key) noexcept {
    return key * 0x9e3779b97f4a7c15 >> (64 - kKnownBits);
  }
  RawFrame InterpretedAt(uintptr_t fp, uintptr_t live_bcp) noexcept;
  JavaWalkEnd WalkFromRegisters(Registers& registers, const MethodEntries& entries) noexcept;
  JavaWalkEnd WalkDeoptimizing(uintptr_t record) noexcept;
  JavaWalkEnd LeaveCallStub(const JavaFrame& frame) const noexcept;
  JavaWalkEnd LeaveUpcall(const Blob& blob, const JavaFrame& frame) const noexcept;
  JavaWalkEnd WalkFrozen() noexcept;
  bool AddChunk(uintptr_t chunk) noexcept;
  JavaFrame ReadAnchor(uintptr_t anchor) const noexcept;
  uintptr_t OriginalPc(const Blob& blob, uintptr_t pc, uintptr_t sp) const noexcept;
  RawFrame Interpreted(uintptr_t method, uintptr_t saved_bcp, uintptr_t live_bcp) const noexcept;

  const CodeCache& code_;
  const VmLayout& vm_;
  const FrameSlots slots_;
  const VirtualLayout* const virtual_;
  FrameList& frames_;
  size_t first_ = 0;  // Where the innermost run starts in the list.
  Activity activity_ = Activity::kInVm;
  uintptr_t sp_;
  AddressRange stack_;
  uintptr_t thread_ = 0;
  std::array<KnownCode, 1 << kKnownBits> known_code_;
  std::array<KnownCall, 1 << kKnownBits> known_calls_{};
};

}  // namespace prof
