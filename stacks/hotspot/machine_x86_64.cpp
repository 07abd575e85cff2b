#include <algorithm>
#include <optional>

#include "base/safe_memory.h"
#include "stacks/hotspot/dry_run_x86_64.h"
#include "stacks/hotspot/machine.h"

namespace prof {
namespace {

using Step = DryRun::Step;
using Caller = std::optional<Registers>;

constexpr int kRax = 0;
constexpr int kRsi = 4;
constexpr uintptr_t kFrameAlignment = 16;

// How many instructions to look ahead.
constexpr int kEpilogueSteps = 8;
constexpr int kBodySteps = 12;
constexpr int kSlowPathSteps = 128;
constexpr int kStubSteps = 256;
constexpr int kLongStubSteps = 4096;

bool FollowsCall(uintptr_t pc) noexcept {
  return SafeLoad<uint8_t>(pc - 5) == 0xe8 ||                // call rel32
         (SafeLoad<uint16_t>(pc - 2) & 0xf8ff) == 0xd0ff ||  // call reg
         (SafeLoad<uint16_t>(pc - 6) & 0xf8ff) == 0x90ff;    // call [reg + disp32]
}

bool IsReturnAddress(const CodeCache& code, uintptr_t pc) noexcept {
  if (code.interpreter().Contains(pc) || (pc != 0 && pc == code.call_stub_return())) return true;
  const Blob blob = code.Find(pc);
  if (!blob) return false;
  return FollowsCall(pc) ||
         (blob.is_method() ? blob.IsDeoptHandler(pc) : blob.IsContinuationStub());
}

Caller IfReturnAddress(const CodeCache& code, const DryRun& run, uintptr_t pc,
                       uintptr_t sp) noexcept {
  return sp != 0 && IsReturnAddress(code, pc) ? Caller(run.Caller(pc, sp)) : std::nullopt;
}

// For code that has no frame at this point.
Caller CallerAtSp(const CodeCache& code, const DryRun& run) noexcept {
  return IfReturnAddress(code, run, run.Load(run.sp()), run.sp() + kWord);
}

// For a frame that ends at `end` with the saved rbp and the return address.
Caller CallerAbove(const CodeCache& code, const DryRun& run, uintptr_t end) noexcept {
  if (end % kWord != 0) return std::nullopt;
  Caller caller = IfReturnAddress(code, run, run.Load(end - kWord), end);
  if (caller) caller->Set(Registers::kFp, run.Load(end - 2 * kWord));
  return caller;
}

// For a run that has ended with `step`.
Caller CallerAtExit(const CodeCache& code, const DryRun& run, Step step) noexcept {
  if (!DryRun::Ends(step) || step == Step::kLost) return std::nullopt;
  if (step == Step::kIndirectJump) {
    // A return by jumping, or a jump to the exception handler for a return address.
    for (const uintptr_t pc : {run.jump_target(), run.popped_rdx()}) {
      if (Caller caller = IfReturnAddress(code, run, pc, run.sp())) return caller;
    }
  }
  return CallerAtSp(code, run);
}

Step RunFor(DryRun& run, int steps) noexcept {
  Step step = Step::kPlain;
  while (steps-- > 0 && !DryRun::Ends(step)) step = run.Next();
  return step;
}

Caller CallerOfPrologue(const CodeCache& code, const Blob& blob, DryRun& run) noexcept {
  if (run.pc() <= blob.verified_entry()) return CallerAtSp(code, run);
  for (int i = 0; i < kSlowPathSteps; ++i) {
    if (run.pc() >= blob.frame_complete()) {
      return CallerAbove(code, run, run.sp() + blob.frame_bytes());
    }
    if (const Step step = run.Next(); DryRun::Ends(step)) return CallerAtExit(code, run, step);
  }
  return std::nullopt;
}

// A method's body may have pushed something for a moment, or be taking its frame down. The next few
// instructions tell: they either leave, or pop back to the frame proper. A call may never return,
// and then what follows it is unrelated, so only the `thorough` attempt goes past one that is not
// followed by a pop.
Caller CallerOfBody(const CodeCache& code, const Blob& blob, DryRun& run, bool thorough) noexcept {
  uintptr_t frame_sp = run.sp();
  for (int steps = thorough ? kSlowPathSteps : kBodySteps; steps > 0; --steps) {
    Step step = run.Next();
    if (const uintptr_t sp = run.sp(); step == Step::kCall && !thorough) {
      step = run.Next();
      if (run.sp() <= sp) break;
    }
    if (step == Step::kReturn || step == Step::kJumpOut) return CallerAtSp(code, run);
    if (DryRun::Ends(step)) break;
    if (run.sp() > frame_sp) {
      frame_sp = run.sp();
      steps = std::max(steps, kEpilogueSteps);
    }
  }
  if (frame_sp % kFrameAlignment != 0) return std::nullopt;
  return CallerAbove(code, run, frame_sp + blob.frame_bytes());
}

// `run` has gone some way, and its last step was `step`.
Caller CallerOfStub(const CodeCache& code, const Blob& blob, DryRun& run, Step step) noexcept {
  // The long routines all keep a frame pointer, but a few borrow it for a while.
  if ((!DryRun::Ends(step) || step == Step::kLost) && blob.NameStartsWith("StubRoutines") &&
      run.fp() >= run.sp()) {
    if (Caller caller = CallerAbove(code, run, run.fp() + 2 * kWord)) return caller;
  }
  if (!DryRun::Ends(step)) step = RunFor(run, kLongStubSteps);
  if (const uintptr_t pc = run.Load(run.sp());
      step == Step::kReturn && pc != 0 && !code.range().Contains(pc)) {
    return run.Caller(pc, run.sp() + kWord);
  }
  Caller caller = CallerAtExit(code, run, step);
  // An adapter that enters the interpreter has grown its caller's frame, and passes the old sp.
  if (caller && step == Step::kIndirectJump && blob.NameStartsWith("I2C/C2I") &&
      code.Find(caller->pc()).is_method()) {
    caller->Set(Registers::kSp, run.r13());
  }
  return caller;
}

// Between dropping its frame and returning or throwing, an interpreted method runs a few
// instructions that keep rbp. That is harmless if the caller is interpreted too.
Caller CallerOfDroppedFrame(const CodeCache& code, DryRun& run) noexcept {
  const uintptr_t fp = run.fp();
  const Step step = RunFor(run, kEpilogueSteps);
  const bool leaves = step == Step::kReturn || run.jump_target() != 0 || run.popped_rdx() != 0;
  if (!leaves || run.fp() != fp) return std::nullopt;
  const Caller caller = CallerAtExit(code, run, step);
  return caller && !code.interpreter().Contains(caller->pc()) ? caller : std::nullopt;
}

// The first place in `range` that holds `pattern`, or 0. The range is in the interpreter.
template <size_t kSize>
uintptr_t FindBytes(AddressRange range, const char (&pattern)[kSize]) noexcept {
  const auto* begin = reinterpret_cast<const char*>(range.begin);
  const auto* end = reinterpret_cast<const char*>(range.end);
  const char* found = std::search(begin, end, pattern, pattern + kSize - 1);
  return found == end ? 0 : reinterpret_cast<uintptr_t>(found);
}

// Before it builds a frame, an entry routine takes the return address off the stack to make room
// for the locals. Throughout, rbx is the method and r13 the caller's sp.
constexpr char kTakeReturnAddress[] = "\x58\x4c\x8d\x74\xcc\xf8";  // pop rax; lea r14, [...]
// push rax; push rbp; mov rbp, rsp; push r13
constexpr char kBuildFrame[] = "\x50\x55\x48\x8b\xec\x41\x55";

TopFrame LeaveMethodEntry(const CodeCache& code, AddressRange entry, uintptr_t build,
                          Registers& registers, uintptr_t& method) noexcept {
  const FrameSlots slots = FrameSlotsOf(code.vm());
  const uintptr_t pc = registers.pc();
  const uintptr_t sp = registers.sp();
  uintptr_t fp = registers.fp();
  uintptr_t caller_sp = registers.Get(Registers::kR13);
  uintptr_t caller_pc = 0;
  method = registers.Get(Registers::kRbx);
  if (pc <= build) {
    const uintptr_t take = FindBytes({entry.begin, build}, kTakeReturnAddress);
    caller_pc = pc > take ? registers.Get(kRax) : SafeLoad(sp);
  } else if (pc <= build + 2) {
    caller_pc = SafeLoad(pc == build + 1 ? sp : sp + kWord);
  } else {
    if (sp <= fp + slots.caller_sp) caller_sp = SafeLoad(fp + slots.caller_sp);
    if (sp <= fp + slots.method) method = SafeLoad(fp + slots.method);
    caller_pc = SafeLoad(fp + kWord);
    fp = SafeLoad(fp);
  }
  if (!IsReturnAddress(code, caller_pc)) return TopFrame::kUnknown;
  registers = {};
  registers.Set(Registers::kPc, caller_pc);
  registers.Set(Registers::kSp, caller_sp);
  registers.Set(Registers::kFp, fp);
  return TopFrame::kPartial;
}

// Compiled code may leave rbp alone, so once the interpreter has dropped its frame, rbp can point
// at an older interpreted frame that looks sound. That one is in the middle of a call, and the
// frames in between give themselves away by their return addresses.
bool SkipsFrames(const CodeCache& code, const Registers& registers) noexcept {
  constexpr uintptr_t kMaxArguments = 256 * kWord;
  constexpr uintptr_t kReturnEntryBytes = 64;
  const auto slot = SafeLoad<intptr_t>(registers.fp() + FrameSlotsOf(code.vm()).last_sp);
  if (slot == 0) return false;
  const uintptr_t call_sp = slot < 0 ? registers.fp() + slot * kWord : slot;  // Relative in 25.
  if (call_sp > registers.sp() + kMaxArguments) return true;
  // A frame that is making a call, or has just come back from one, has that call's address there.
  for (uintptr_t at = registers.sp() + kWord; at < call_sp; at += kWord) {
    const uintptr_t word = SafeLoad(at);
    if (code.interpreter().Contains(word) && registers.pc() - word > kReturnEntryBytes) return true;
  }
  return false;
}

}  // namespace

FrameSlots FrameSlotsOf(const VmLayout& vm) noexcept {
  return {.caller_sp = -1 * kWord,
          .last_sp = -2 * kWord,
          .method = -3 * kWord,
          .locals = (vm.java_version == 8 ? -6 : -7) * kWord,
          .bcp = (vm.java_version == 8 ? -7 : -8) * kWord,
          .call_wrapper = -6 * kWord};
}

uintptr_t CallerSp(const CodeCache& /*code*/, uintptr_t /*fp*/, uintptr_t /*pc*/,
                   uintptr_t saved) noexcept {
  return saved;
}

uintptr_t FpInFrameObject(const VmLayout& /*vm*/, uintptr_t size) noexcept {
  return size - 2 * kWord;
}

uintptr_t ThreadRegister(const Registers& registers) noexcept {
  return registers.Get(Registers::kR15);
}

uintptr_t BytecodeRegister(const Registers& registers) noexcept {
  return registers.Get(Registers::kR13);
}

uintptr_t ReceiverRegister(const Registers& registers) noexcept { return registers.Get(kRsi); }

TopFrame TopFrameUnwinder::LeaveCompiled(const Blob& blob, Registers& registers) const noexcept {
  const auto attempt = [&](auto find_caller) {
    DryRun run(registers, blob.range(), stack_);
    const Caller caller = find_caller(run);
    if (caller) registers = *caller;
    return caller.has_value();
  };
  const auto whole_frame = [&](DryRun& run) {
    return CallerAbove(code_, run, run.sp() + blob.frame_bytes());
  };
  const uintptr_t pc = registers.pc();
  const uintptr_t sp = registers.sp();

  if (blob.frame_bytes() <= 0) {  // A method handle's linker, which only jumps.
    return LeaveStub(blob, registers) ? TopFrame::kPartial : TopFrame::kUnknown;
  }
  if (pc < blob.frame_complete()) {
    return attempt([&](DryRun& run) { return CallerOfPrologue(code_, blob, run); })
               ? TopFrame::kPartial
               : TopFrame::kUnknown;
  }
  if (pc >= blob.stubs()) {
    // The method reaches interpreted callees by calling a trampoline of its own.
    if (!blob.IsDeoptHandler(pc) &&
        AddressRange{blob.code(), blob.stubs()}.Contains(SafeLoad(sp)) &&
        attempt([&](DryRun& run) { return CallerAtSp(code_, run); })) {
      return TopFrame::kAbsent;
    }
    return sp % kFrameAlignment == 0 && attempt(whole_frame) ? TopFrame::kWhole
                                                             : TopFrame::kUnknown;
  }
  if (attempt([&](DryRun& run) { return CallerOfBody(code_, blob, run, false); }) ||
      attempt([&](DryRun& run) { return CallerOfBody(code_, blob, run, true); }) ||
      (!registers.interrupted() && attempt(whole_frame))) {
    return registers.sp() < sp + blob.frame_bytes() ? TopFrame::kPartial : TopFrame::kWhole;
  }
  return TopFrame::kUnknown;
}

bool TopFrameUnwinder::LeaveStub(const Blob& blob, Registers& registers) const noexcept {
  DryRun run(registers, blob.range(), stack_);
  Step step = RunFor(run, kStubSteps);
  if (const uintptr_t branch = run.last_branch_passed(); step == Step::kJumpOut && branch != 0) {
    // That may be the path for a pending exception, which takes the frame along. Try the other.
    run = DryRun(registers, blob.range(), stack_);
    run.Take(branch);
    step = RunFor(run, kStubSteps);
  }
  Caller caller = CallerOfStub(code_, blob, run, step);
  if (!caller && blob.frame_bytes() > 0) {
    run = DryRun(registers, blob.range(), stack_);
    const uintptr_t end = run.sp() + blob.frame_bytes();
    if (run.fp() + 2 * kWord == end && code_.Find(run.Load(end - kWord)).is_method()) {
      // The stub may have changed its return address to that of an exception handler.
      caller = run.Caller(run.Load(end - kWord), end);
      caller->Set(Registers::kFp, run.Load(run.fp()));
    } else if (!registers.interrupted()) {
      caller = CallerAbove(code_, run, end);
    }
  }
  if (caller) registers = *caller;
  return caller.has_value();
}

TopFrame TopFrameUnwinder::LeaveInterpreter(AddressRange entry, Registers& registers,
                                            uintptr_t& method) const noexcept {
  const uintptr_t sp = registers.sp();
  const uintptr_t fp = registers.fp();
  const uintptr_t build = FindBytes(entry, kBuildFrame);
  if (entry.Contains(registers.pc()) && build == 0) {
    // An intrinsic, such as Math.sin, which runs without a frame.
    DryRun run(registers, entry, stack_);
    const Step step = RunFor(run, kStubSteps);
    Caller caller = CallerAtExit(code_, run, step);
    if (!caller) return TopFrame::kUnknown;
    caller->Set(Registers::kSp, run.r13());
    registers = *caller;
    return TopFrame::kAbsent;
  }
  if (build != 0 && registers.pc() <= build + 2) {
    return LeaveMethodEntry(code_, entry, build, registers, method);
  }

  DryRun run(registers, code_.interpreter(), stack_);
  if (const Caller caller = CallerOfDroppedFrame(code_, run)) {
    registers = *caller;
    return TopFrame::kAbsent;
  }
  if (!stack_.Contains(fp) || fp < sp) return TopFrame::kUnknown;
  if (build != 0 && sp > fp + FrameSlotsOf(code_.vm()).bcp) {
    return LeaveMethodEntry(code_, entry, build, registers, method);
  }
  return SkipsFrames(code_, registers) ? TopFrame::kUnknown : TopFrame::kWhole;
}

}  // namespace prof
