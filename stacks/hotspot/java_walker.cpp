#include "stacks/hotspot/java_walker.h"

#include "base/safe_memory.h"
#include "stacks/hotspot/java_frames.h"

namespace prof {
namespace {

// Stands in for the stack's bounds while its thread is not known.
constexpr uintptr_t kLargestStack = uintptr_t{1} << 30;
// How far below sp a dry run may push.
constexpr uintptr_t kRoomToGrow = uintptr_t{64} << 10;
// Stubs call stubs, but not deeply.
constexpr int kMaxTopFrames = 6;

constexpr char kUnknownCode[] = "[broken: unknown generated code]";
constexpr char kBadInterpretedFrame[] = "[broken: bad interpreted frame]";
constexpr char kBadCompiledFrame[] = "[broken: bad compiled frame]";
constexpr char kBadStubFrame[] = "[broken: no way out of stub]";
constexpr char kBadEntryFrame[] = "[broken: bad entry frame]";

JavaWalkEnd Broken(const char* reason) noexcept { return {JavaWalkEnd::kBroken, reason}; }
JavaWalkEnd Last() noexcept { return {JavaWalkEnd::kLast}; }

JavaFrame FrameOf(const Registers& registers) noexcept {
  return {registers.pc(), registers.sp(), registers.fp()};
}

// The caller of a frame that ends at `end` with the saved frame pointer and the return address.
JavaFrame CallerAbove(uintptr_t end) noexcept {
  return {PlainAddress(SafeLoad(end - kWord)), end, SafeLoad(end - 2 * kWord)};
}

}  // namespace

JavaWalker::JavaWalker(const CodeCache& code, uintptr_t sp, FrameList& frames,
                       const VirtualLayout* virtual_layout) noexcept
    : code_(code),
      vm_(code.vm()),
      slots_(FrameSlotsOf(vm_)),
      virtual_(virtual_layout),
      frames_(frames),
      sp_(sp),
      stack_{sp - kRoomToGrow, sp + kLargestStack} {}

void JavaWalker::OfferThread(uintptr_t java_thread) noexcept {
  if (thread_ != 0 || java_thread == 0 || java_thread % kWord != 0) return;
  const uintptr_t base = SafeLoad(java_thread + vm_.thread.stack_base);
  const uintptr_t size = SafeLoad(java_thread + vm_.thread.stack_size);
  if (size > base || size > kLargestStack || !AddressRange{base - size, base}.Contains(sp_)) return;
  thread_ = java_thread;
  stack_ = {base - size, base};
}

bool JavaWalker::HasAnchor() const noexcept {
  return thread_ != 0 && stack_.Contains(SafeLoad(thread_ + vm_.thread.anchor + vm_.anchor.sp));
}

JavaFrame JavaWalker::ReadAnchor(uintptr_t anchor) const noexcept {
  JavaFrame frame = {SafeLoad(anchor + vm_.anchor.pc), SafeLoad(anchor + vm_.anchor.sp),
                     SafeLoad(anchor + vm_.anchor.fp)};
  if (frame.pc == 0 && stack_.Contains(frame.sp)) frame.pc = SafeLoad(frame.sp - kWord);
  frame.pc = PlainAddress(frame.pc);
  return frame;
}

JavaWalkEnd JavaWalker::WalkInnermost(Registers* top, const MethodEntries& entries) noexcept {
  first_ = frames_.size();
  JavaWalkEnd end = Broken(kUnknownCode);
  const auto attempt = [&](auto walk) {
    frames_.RewindTo(first_);
    activity_ = Activity::kInVm;
    end = walk();
    return end.kind != JavaWalkEnd::kBroken;
  };
  const uintptr_t anchor = thread_ + vm_.thread.anchor;
  const auto from_anchor = [&] { return WalkFrom(ReadAnchor(anchor)); };

  // One of the VM's own threads can pass for a Java thread, but has other data in this place.
  if (const uintptr_t record = thread_ == 0 ? 0 : SafeLoad(thread_ + vm_.thread.deoptimization);
      record != 0 && stack_.Contains(SafeLoad(record + vm_.deoptimization.original))) {
    return WalkDeoptimizing(record);
  }
  // An anchor may leave its pc to be found on the stack, where it is only during the call.
  const bool in_call = top == nullptr || !top->interrupted();
  if (in_call && HasAnchor() && attempt(from_anchor)) return end;
  if (top != nullptr && attempt([&] { return WalkFromRegisters(*top, entries); })) return end;
  if (!in_call && HasAnchor() && SafeLoad(anchor + vm_.anchor.pc) != 0) attempt(from_anchor);
  return end;
}

// The VM is replacing a compiled frame with interpreted ones, so the top of the stack is not to be
// trusted. Its record of the work holds the old frame and that frame's caller.
JavaWalkEnd JavaWalker::WalkDeoptimizing(uintptr_t record) noexcept {
  // A `frame` object starts with sp and pc.
  const uintptr_t original = record + vm_.deoptimization.original;
  const uintptr_t caller = record + vm_.deoptimization.caller;
  const uintptr_t fp_at = caller + FpInFrameObject(vm_, caller - original);
  const uintptr_t pc = SafeLoad(original + kWord);
  const Blob blob = code_.Find(pc);
  if (!blob.is_method()) return Broken("[broken: deoptimizing]");
  if (!frames_.Add(CompiledFrame(blob, pc, CompiledPc::kReturnAddress))) return Last();
  return WalkFrom({SafeLoad(caller + kWord), SafeLoad(fp_at + kWord), SafeLoad(fp_at)});
}

JavaWalkEnd JavaWalker::WalkFromRegisters(Registers& registers,
                                          const MethodEntries& entries) noexcept {
  const TopFrameUnwinder unwinder(code_, stack_);
  for (int i = 0; i < kMaxTopFrames; ++i) {
    const JavaFrame frame = FrameOf(registers);
    const bool interrupted = registers.interrupted();
    if (!code_.range().Contains(frame.pc)) return {JavaWalkEnd::kNative};
    if (frame.pc == code_.call_stub_return() && !interrupted) return WalkFrom(frame);

    if (code_.interpreter().Contains(frame.pc)) {
      if (interrupted) activity_ = Activity::kInJava;
      uintptr_t method = 0;
      const TopFrame top =
          unwinder.LeaveInterpreter(entries.Find(code_, frame.pc), registers, method);
      if (top == TopFrame::kUnknown) return Broken(kBadInterpretedFrame);
      if (top == TopFrame::kWhole) return WalkFrom(frame, BytecodeRegister(registers));
      if (top == TopFrame::kAbsent) continue;
      const RawFrame entering = Interpreted(method, 0, 0);
      if (entering.address == 0) return Broken(kBadInterpretedFrame);
      return frames_.Add(entering) ? WalkFrom(FrameOf(registers)) : Last();
    }

    const Blob blob = code_.Find(frame.pc);
    if (!blob) return Broken(kUnknownCode);
    if (!blob.is_method()) {
      const bool moves_frames = blob.IsContinuationStub();
      // A frame that only returns into such a stub is not running it.
      if ((i == 0 || !moves_frames) && !frames_.Add(StubFrame(blob, frame.pc))) return Last();
      if (moves_frames && i == 0) activity_ = Activity::kThawing;
      if (moves_frames) return WalkFrom(frame);
      if (!unwinder.LeaveStub(blob, registers)) return Broken(kBadStubFrame);
      continue;
    }

    // Level 0 is the wrapper of a native method, such as the one that yields.
    if (interrupted && blob.Field<uint8_t>(vm_.nmethod.level) > 0) activity_ = Activity::kInJava;
    if (blob.IsDeoptHandler(frame.pc)) return WalkFrom(frame);
    const TopFrame top = unwinder.LeaveCompiled(blob, registers);
    if (top == TopFrame::kAbsent) continue;
    CompiledPc meaning = interrupted ? CompiledPc::kInterrupted : CompiledPc::kReturnAddress;
    if (top == TopFrame::kPartial) meaning = CompiledPc::kOutsideBody;
    if (!frames_.Add(CompiledFrame(blob, frame.pc, meaning))) return Last();
    return top == TopFrame::kUnknown ? Broken(kBadCompiledFrame) : WalkFrom(FrameOf(registers));
  }
  return Broken(kBadStubFrame);
}

JavaWalkEnd JavaWalker::WalkFrom(JavaFrame frame, uintptr_t live_bcp) noexcept {
  // Each turn adds a frame, so the list's size bounds the loop.
  for (;; live_bcp = 0) {
    if (frame.sp % kWord != 0 || !stack_.Contains(frame.sp)) {
      return Broken("[broken: Java frame outside the stack]");
    }
    if (frame.pc == code_.call_stub_return()) return LeaveCallStub(frame);

    if (code_.interpreter().Contains(frame.pc)) {
      const uintptr_t fp = frame.fp;
      if (fp % kWord != 0 || fp < frame.sp || fp >= stack_.end) return Broken(kBadInterpretedFrame);
      const RawFrame interpreted = InterpretedAt(fp, live_bcp);
      const uintptr_t pc = PlainAddress(SafeLoad(fp + kWord));
      frame = {pc, CallerSp(code_, fp, pc, SafeLoad(fp + slots_.caller_sp)), SafeLoad(fp)};
      if (interpreted.address == 0 || frame.sp <= fp) return Broken(kBadInterpretedFrame);
      if (!frames_.Add(interpreted)) return Last();
      continue;
    }

    KnownCode& known = known_code_[PlaceOf(frame.pc)];
    if (known.pc != frame.pc || !known.blob) known = {frame.pc, code_.Find(frame.pc)};
    const Blob& blob = known.blob;
    if (!blob) return Broken(kUnknownCode);
    if (const intptr_t size = blob.frame_bytes(); size > 0) {
      const RawFrame added = blob.is_method()
                                 ? CompiledFrame(blob, OriginalPc(blob, frame.pc, frame.sp),
                                                 CompiledPc::kReturnAddress)
                                 : StubFrame(blob, frame.pc);
      if (!frames_.Add(added)) return Last();
      if (frame.sp + size > stack_.end) return Broken(kBadCompiledFrame);
      frame = CallerAbove(frame.sp + size);
    } else if (blob.IsContinuationStub()) {
      // The return barrier: the virtual thread's older frames are still in the heap.
      return WalkFrozen();
    } else {
      return LeaveUpcall(blob, frame);
    }
  }
}

RawFrame JavaWalker::InterpretedAt(uintptr_t fp, uintptr_t live_bcp) noexcept {
  const uintptr_t method = SafeLoad(fp + slots_.method);
  const uintptr_t saved_bcp = SafeLoad(fp + slots_.bcp);
  if (live_bcp != 0) return Interpreted(method, saved_bcp, live_bcp);
  KnownCall& known = known_calls_[PlaceOf(saved_bcp)];
  if (known.frame.address != method || known.bcp != saved_bcp)
    known = {saved_bcp, Interpreted(method, saved_bcp, 0)};
  return known.frame;
}

JavaWalkEnd JavaWalker::LeaveCallStub(const JavaFrame& frame) const noexcept {
  const AddressRange above = {frame.sp, stack_.end};
  if (!above.Contains(frame.fp)) return Broken(kBadEntryFrame);
  // The wrapper is a local of the stub's caller, and starts with its thread.
  const uintptr_t wrapper = SafeLoad(frame.fp + slots_.call_wrapper);
  if (wrapper <= frame.fp || wrapper >= stack_.end ||
      (thread_ != 0 && SafeLoad(wrapper) != thread_)) {
    return Broken(kBadEntryFrame);
  }
  const JavaFrame older = ReadAnchor(wrapper + vm_.anchor.in_call_wrapper);
  if (older.sp != 0 && older.sp <= wrapper) return Broken(kBadEntryFrame);
  return {JavaWalkEnd::kEntry, nullptr, CallerAbove(frame.fp + 2 * kWord), older};
}

JavaWalkEnd JavaWalker::LeaveUpcall(const Blob& blob, const JavaFrame& frame) const noexcept {
  if (vm_.blob.upcall_frame_data < 0 ||
      !(blob.NameStartsWith("upcall_stub") || blob.NameStartsWith("UpcallStub"))) {
    return Broken(kBadStubFrame);
  }
  const uintptr_t anchor = frame.sp + blob.Field<uint32_t>(vm_.blob.upcall_frame_data);
  if (!stack_.Contains(anchor)) return Broken(kBadEntryFrame);
  const JavaFrame older = ReadAnchor(anchor);
  if (older.sp != 0 && older.sp <= anchor) return Broken(kBadEntryFrame);
  const bool has_fp = AddressRange{anchor, stack_.end}.Contains(frame.fp);
  return {JavaWalkEnd::kEntry, nullptr, has_fp ? CallerAbove(frame.fp + 2 * kWord) : JavaFrame{},
          older};
}

uintptr_t JavaWalker::OriginalPc(const Blob& blob, uintptr_t pc, uintptr_t sp) const noexcept {
  if (!blob.IsDeoptHandler(pc)) return pc;
  const uintptr_t original = SafeLoad(sp + blob.Field<int32_t>(vm_.nmethod.original_pc));
  return blob.range().Contains(original) ? original : pc;
}

// The address is 0 if the values make no sense. The interpreter saves its bytecode pointer only at
// calls, so the register is better where there is one.
RawFrame JavaWalker::Interpreted(uintptr_t method, uintptr_t saved_bcp,
                                 uintptr_t live_bcp) const noexcept {
  if (method == 0 || method % kWord != 0) return {};
  const uintptr_t const_method = SafeLoad(method + vm_.method.const_method);
  const uint16_t fingerprint = const_method == 0 ? 0 : MethodFingerprint(vm_, const_method);
  if (fingerprint == 0) return {};
  const uintptr_t bytecodes = const_method + vm_.const_method.size;
  const auto size = SafeLoad<uint16_t>(const_method + vm_.const_method.code_size);
  // The last is an index already: 0 in a native method, and any during one of JDK 8's collections.
  for (const uintptr_t bci : {live_bcp - bytecodes, saved_bcp - bytecodes, saved_bcp}) {
    if (bci < size || bci == 0) return InterpretedFrame(method, fingerprint, bci);
  }
  return {};
}

}  // namespace prof
