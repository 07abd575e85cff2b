#include <algorithm>
#include <optional>

#include "base/safe_memory.h"
#include "binary/dry_run_aarch64.h"
#include "binary/machine_code.h"
#include "stacks/hotspot/machine.h"

namespace prof {
namespace {

using Caller = std::optional<Registers>;

constexpr uintptr_t kStep = Instruction::kSize;
constexpr int kReceiver = 1, kThrowingPc = 3, kMethod = 12, kBytecode = 22, kThread = 28;
constexpr int kFirstPreserved = 19;

// How many instructions to look ahead, or back.
constexpr int kEpilogueSteps = 32;
constexpr int kLevelSteps = 48;    // The most between a push and its pop that leave sp alone.
constexpr int kPushedSteps = 160;  // The most between a push and its pop.
constexpr int kMethodSteps = 1024;
constexpr int kStubSteps = 4096;

// The register in which the interpreter's entry routines are given their caller's sp.
int CallerSpRegister(const VmLayout& vm) noexcept { return vm.java_version >= 20 ? 19 : 13; }

bool IsReturnAddress(const CodeCache& code, uintptr_t pc) noexcept {
  if (code.interpreter().Contains(pc) || (pc != 0 && pc == code.call_stub_return())) return true;
  const Blob blob = code.Find(pc);
  if (!blob) return false;
  return FollowsCall(pc) ||
         (blob.is_method() ? blob.IsDeoptHandler(pc) : blob.IsContinuationStub());
}

// `registers`, as they are after a return to `pc` with `sp`.
Registers Returned(Registers registers, uintptr_t pc, uintptr_t sp) noexcept {
  registers.KeepOnly(Registers::Bit(Registers::kLink) - Registers::Bit(kFirstPreserved));
  registers.Set(Registers::kPc, pc);
  registers.Set(Registers::kSp, sp);
  registers.set_interrupted(false);
  return registers;
}

Caller IfReturnAddress(const CodeCache& code, const Registers& registers, uintptr_t signed_pc,
                       uintptr_t sp) noexcept {
  const uintptr_t pc = PlainAddress(signed_pc);
  return sp != 0 && IsReturnAddress(code, pc) ? Caller(Returned(registers, pc, sp)) : std::nullopt;
}

// For code that has no frame at this point.
Caller CallerInLink(const CodeCache& code, const Registers& registers) noexcept {
  return IfReturnAddress(code, registers, registers.Get(Registers::kLink), registers.sp());
}

// "adr x8, TABLE; sub x8, x8, ...; br x8" enters an unrolled loop, and so leaves nothing.
bool IsComputedJump(uintptr_t at, Instruction jump) noexcept {
  for (uintptr_t back = 2 * kStep; back <= 4 * kStep; back += kStep) {
    if (Instruction::At(at - back).Is(0x10000000 | jump.rn(), 0x9f00001f)) return true;
  }
  return false;
}

// A dry run through one piece of generated code, until it would leave that.
class Run {
 public:
  enum class End : uint8_t { kNone, kReturn, kJump, kLost };

  Run(const CodeCache& code, const Registers& registers, AddressRange range) noexcept
      : code_(code), range_(range), run_(registers) {}

  // False if the run has ended.
  bool Next() noexcept {
    if (end_ != End::kNone) return false;
    at_ = pc();
    last_ = run_.Next();
    if (last_.IsReturn()) {
      end_ = End::kReturn;
    } else if (last_.IsTrap()) {
      end_ = End::kLost;
    } else if (last_.IsIndirectJump() && !IsComputedJump(at_, last_)) {
      end_ = End::kJump;
    } else if (!range_.Contains(pc())) {
      end_ = pc() == at_ + kStep ? End::kLost : End::kJump;
    }
    return end_ == End::kNone;
  }
  void For(int steps) noexcept {
    while (steps > 0 && Next()) --steps;
  }

  End end() const noexcept { return end_; }
  bool has_left() const noexcept { return end_ == End::kReturn || end_ == End::kJump; }
  // The last instruction, and its address.
  Instruction last() const noexcept { return last_; }
  uintptr_t at() const noexcept { return at_; }
  DryRun& dry_run() noexcept { return run_; }
  const Registers& registers() const noexcept { return run_.registers(); }
  uintptr_t pc() const noexcept { return registers().pc(); }
  uintptr_t sp() const noexcept { return registers().sp(); }
  uintptr_t ReturnAddressBelow(uintptr_t end) const noexcept {
    return PlainAddress(run_.Load(end - kWord).value_or(0));
  }

  // Where the code that has been left would return to; 0 if that is not known.
  uintptr_t Link() const noexcept {
    return PlainAddress(registers().Get(end_ == End::kReturn ? last_.rn() : Registers::kLink));
  }
  Caller CallerAtExit() const noexcept {
    return has_left() ? IfReturnAddress(code_, registers(), Link(), sp()) : std::nullopt;
  }

  // For a frame that ends at `end` with the saved x29 and the return address.
  Registers Above(uintptr_t end) const noexcept {
    Registers caller = Returned(registers(), ReturnAddressBelow(end), end);
    caller.Set(Registers::kFp, run_.Load(end - 2 * kWord).value_or(0));
    return caller;
  }
  Caller CallerAbove(uintptr_t end) const noexcept {
    return IsReturnAddress(code_, ReturnAddressBelow(end)) ? Caller(Above(end)) : std::nullopt;
  }

 private:
  const CodeCache& code_;
  AddressRange range_;
  DryRun run_;
  End end_ = End::kNone;
  uintptr_t at_ = 0;
  Instruction last_{0};
};

Caller CallerOfPrologue(const Blob& blob, Run& run) noexcept {
  for (int i = 0; i < kPushedSteps && run.pc() != blob.frame_complete(); ++i) {
    if (!run.Next()) return run.CallerAtExit();
  }
  return run.pc() == blob.frame_complete() ? run.CallerAbove(run.sp() + blob.frame_bytes())
                                           : std::nullopt;
}

// A method's body may have pushed something for a moment, or be taking its frame down. What follows
// tells: it either leaves, or pops back to the frame proper. After a call that never returns comes
// unrelated code, but that has the same frame, or else needs the link register that the call lost.
Caller CallerOfBody(const Blob& blob, Run& run) noexcept {
  uintptr_t frame_sp = run.sp();
  int level = 0;
  int pushed = 0;
  bool has_called = false;
  for (int i = 0; i < kMethodSteps && level < kLevelSteps && run.Next() && run.sp() != 0; ++i) {
    if (run.sp() >= frame_sp) {
      level = run.sp() > frame_sp ? 0 : level + 1;
      frame_sp = run.sp();
      pushed = 0;
      has_called |= run.last().IsCall();
    } else if (++pushed == kPushedSteps) {
      // It is here to stay: C1 puts a second prologue in the body, for entering a running loop.
      if (!has_called) frame_sp = run.sp();
      break;
    }
  }
  if (run.has_left() && run.Link() != 0) return run.CallerAtExit();
  return run.CallerAbove(frame_sp + blob.frame_bytes());
}

// For a run that has gone as far as it can.
Caller CallerOfStub(const CodeCache& code, const Blob& blob, const Run& run) noexcept {
  if (!run.has_left() || run.sp() == 0) return std::nullopt;
  const Registers& registers = run.registers();
  const uintptr_t link = run.Link();
  if (run.end() == Run::End::kReturn) {
    const bool is_native = link != 0 && !code.range().Contains(link) && FollowsCall(link);
    return is_native ? Returned(registers, link, run.sp()) : run.CallerAtExit();
  }
  if (blob.NameStartsWith("ExceptionBlob")) {
    return IfReturnAddress(code, registers, registers.Get(kThrowingPc), run.sp());
  }
  // That is left from a call of the stub's own, unless the blob holds many routines.
  if (blob.range().Contains(link) && !blob.NameStartsWith("StubRoutines")) return std::nullopt;
  Caller caller = run.CallerAtExit();
  // An adapter that enters the interpreter has grown its caller's frame, and passes the old sp. It
  // alone loads its target from the method.
  if (caller && Instruction::At(run.at() - kStep).Is(0xf9400000 | kMethod << 5, 0xffc003e0) &&
      blob.NameStartsWith("I2C/C2I") && !code.interpreter().Contains(link)) {
    return IfReturnAddress(code, registers, link, registers.Get(CallerSpRegister(code.vm())));
  }
  return caller;
}

// The first instruction before `end` that matches, or 0.
uintptr_t FindInstruction(uintptr_t at, uintptr_t end, auto matches) noexcept {
  for (; at < end; at += kStep) {
    if (matches(Instruction::At(at))) return at;
  }
  return 0;
}

// Where an entry routine points x29 at the new frame: "add x29, sp, N", where N is not 0.
uintptr_t FindFrameLink(AddressRange entry) noexcept {
  return FindInstruction(entry.begin, entry.end, [](Instruction each) {
    return each.Is(0x910003fd, 0xffc003ff) && each.Addend() != 0;
  });
}

// The caller's sp is the last slot that we need to be filled: "stp xzr, REGISTER, [sp, N]".
uintptr_t FindCallerSpStore(const VmLayout& vm, uintptr_t link, uintptr_t end) noexcept {
  return FindInstruction(link, end, [&](Instruction each) {
    return each.Is(0xa90003ff, 0xffc003ff) && each.rt2() == CallerSpRegister(vm);
  });
}

// An intrinsic, such as Math.sin, runs without a frame, or hands over to an ordinary entry routine.
Caller CallerOfIntrinsic(const CodeCache& code, AddressRange entry,
                         const Registers& registers) noexcept {
  Run run(code, registers, entry);
  run.For(kMethodSteps);
  if (!run.has_left()) return std::nullopt;
  const Registers& last = run.registers();
  if (run.last().IsIndirectJump()) {  // One that makes a call keeps its return address elsewhere.
    return IfReturnAddress(code, last, last.Get(run.last().rn()), run.sp());
  }
  const bool hands_over = run.end() == Run::End::kJump && code.interpreter().Contains(run.pc());
  return IfReturnAddress(code, last, run.Link(),
                         hands_over ? last.Get(CallerSpRegister(code.vm())) : run.sp());
}

bool PopsFrame(Instruction instruction) noexcept {
  return instruction.Is(0xa8c17bfd);  // ldp x29, x30, [sp], 16
}

// Whether the pop at `at` is that of an interpreted frame: only then is sp set anew after it.
bool DropsFrame(uintptr_t at) noexcept {
  constexpr uintptr_t kReach = 6 * kStep;
  return FindInstruction(at, at + kReach, [](Instruction each) {
           return each.ComputesSp() && each.rn() != Registers::kSp && each.rn() != Registers::kFp;
         }) != 0;
}

// Between dropping its frame and returning or throwing, an interpreted method runs straight on.
// There x29 is the caller's, and if that is compiled it may point at some older interpreted frame.
bool HasDroppedFrame(uintptr_t pc) noexcept {
  for (uintptr_t at = pc; at > pc - kEpilogueSteps * kStep; at -= kStep) {
    const Instruction each = Instruction::At(at);
    if (PopsFrame(each)) return DropsFrame(at);
    if (at != pc && (each.IsReturn() || each.IsIndirectJump() || each.IsDirectJump())) break;
  }
  return false;
}

// A collector's barrier may make a frame of its own for a call. Gives the registers after that.
Caller AfterBarrierFrame(const CodeCache& code, const Registers& registers) noexcept {
  Run run(code, registers, code.interpreter());
  for (int i = 0; i < kPushedSteps && run.Next(); ++i) {
    if (!PopsFrame(run.last())) continue;
    if (DropsFrame(run.at()) || run.registers().fp() == registers.fp()) break;
    return Returned(run.registers(), run.pc(), run.sp());
  }
  return std::nullopt;
}

}  // namespace

FrameSlots FrameSlotsOf(const VmLayout& vm) noexcept {
  return {.caller_sp = -1 * kWord,
          .last_sp = -2 * kWord,
          .method = -3 * kWord,
          .locals = (vm.java_version == 8 ? -6 : -8) * kWord,
          .bcp = (vm.java_version == 8 ? -7 : -9) * kWord,
          .call_wrapper = -8 * kWord};
}

// An interpreted caller's sp lies below the room for its operands, and its callee's frame overlaps
// what it does not use of that.
uintptr_t CallerSp(const CodeCache& code, uintptr_t fp, uintptr_t pc, uintptr_t saved) noexcept {
  if (saved > fp) return saved;
  if (code.interpreter().Contains(pc)) return fp + 2 * kWord;
  const Blob blob = code.Find(pc);  // The return barrier stands in for a frozen caller.
  return blob && blob.IsContinuationStub() ? fp + 2 * kWord : saved;
}

// Some releases have a flag after the two, so this counts from the start.
uintptr_t FpInFrameObject(const VmLayout& vm, uintptr_t /*size*/) noexcept {
  return (vm.java_version >= 19 ? 5 : 4) * kWord;
}

uintptr_t ThreadRegister(const Registers& registers) noexcept { return registers.Get(kThread); }
uintptr_t BytecodeRegister(const Registers& registers) noexcept { return registers.Get(kBytecode); }
uintptr_t ReceiverRegister(const Registers& registers) noexcept { return registers.Get(kReceiver); }

TopFrame TopFrameUnwinder::LeaveCompiled(const Blob& blob, Registers& registers) const noexcept {
  const uintptr_t pc = registers.pc();
  const uintptr_t sp = registers.sp();
  const auto leave = [&](const Caller& caller, TopFrame top) {
    if (!caller) return TopFrame::kUnknown;
    registers = *caller;
    return top;
  };
  if (!stack_.Contains(sp)) return TopFrame::kUnknown;
  if (blob.frame_bytes() <= 0) {  // A method handle's linker, which only jumps.
    return LeaveStub(blob, registers) ? TopFrame::kPartial : TopFrame::kUnknown;
  }
  if (pc <= blob.verified_entry()) return leave(CallerInLink(code_, registers), TopFrame::kPartial);

  Run run(code_, registers, {blob.code(), blob.stubs()});
  if (pc < blob.frame_complete()) return leave(CallerOfPrologue(blob, run), TopFrame::kPartial);
  if (pc >= blob.stubs()) {
    // The method reaches far and interpreted callees by calling a trampoline of its own.
    if (const Caller caller = CallerInLink(code_, registers);
        caller && caller->pc() > blob.code() && caller->pc() <= blob.stubs()) {
      return leave(caller, TopFrame::kAbsent);
    }
    return leave(run.CallerAbove(sp + blob.frame_bytes()), TopFrame::kWhole);
  }
  const Caller caller = CallerOfBody(blob, run);
  const bool is_whole = caller && caller->sp() >= sp + blob.frame_bytes();
  return leave(caller, is_whole ? TopFrame::kWhole : TopFrame::kPartial);
}

bool TopFrameUnwinder::LeaveStub(const Blob& blob, Registers& registers) const noexcept {
  Caller caller;
  // The first path may be that for a pending exception, which takes the frame along.
  uintptr_t branch = 0;
  for (int attempt = 0; attempt < 2 && !caller; ++attempt) {
    Run run(code_, registers, blob.range());
    run.dry_run().Take(branch);
    run.For(kStubSteps);
    caller = CallerOfStub(code_, blob, run);
    branch = run.dry_run().last_branch_passed();
    if (branch == 0 || run.end() == Run::End::kNone) break;
  }
  // The stub may have changed its return address to that of an exception handler. Those that no
  // call leads to start with a stale one.
  if (const uintptr_t end = registers.sp() + blob.frame_bytes();
      !caller && blob.frame_bytes() > 0 && registers.fp() + 2 * kWord == end &&
      !blob.NameStartsWith("SafepointBlob") && !blob.NameStartsWith("DeoptimizationBlob")) {
    const Registers above = Run(code_, registers, {}).Above(end);
    if (code_.Find(above.pc()).is_method()) caller = above;
  }
  if (!caller || !stack_.Contains(caller->sp())) return false;
  registers = *caller;
  return true;
}

TopFrame TopFrameUnwinder::LeaveInterpreter(AddressRange entry, Registers& registers,
                                            uintptr_t& method) const noexcept {
  const uintptr_t pc = registers.pc();
  const uintptr_t fp = registers.fp();
  const auto leave = [&](const Caller& caller, TopFrame top) {
    if (!caller) return TopFrame::kUnknown;
    registers = *caller;
    registers.Forget(kBytecode);
    return top;
  };
  if (entry.Contains(pc)) {
    const uintptr_t link = FindFrameLink(entry);
    if (link == 0) return leave(CallerOfIntrinsic(code_, entry, registers), TopFrame::kAbsent);
    const uintptr_t store = FindCallerSpStore(code_.vm(), link, entry.end);
    if (store == 0) return TopFrame::kUnknown;
    if (pc <= store) {
      method = registers.Get(kMethod);
      Caller caller = IfReturnAddress(code_, registers, registers.Get(Registers::kLink),
                                      registers.Get(CallerSpRegister(code_.vm())));
      if (caller && pc > link) caller->Set(Registers::kFp, SafeLoad(fp));
      return leave(caller, TopFrame::kPartial);
    }
  }
  if (HasDroppedFrame(pc)) {
    Run run(code_, registers, code_.interpreter());
    run.For(kEpilogueSteps);
    return leave(run.CallerAtExit(), TopFrame::kAbsent);
  }
  if (const Caller after = AfterBarrierFrame(code_, registers)) {
    registers = *after;
    return TopFrame::kAbsent;
  }
  return stack_.Contains(fp) && fp >= registers.sp() ? TopFrame::kWhole : TopFrame::kUnknown;
}

}  // namespace prof
