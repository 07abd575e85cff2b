#include <ucontext.h>

#include <algorithm>
#include <csignal>
#include <cstddef>
#include <cstring>

#include "cli/attach/native/machine.h"

// Only ever copied, so it is data here. x19 holds the mailbox throughout. Its page is not guarded,
// so it needs no landing pads; and the kernel updates the instruction cache when a tracer writes.
asm(R"(
  .pushsection .rodata.prof_guest_code, "a", %progbits
  .set .Lasked, 0
  .set .Lfunction, 8
  .set .Larguments, 16
  .set .Lanswered, 48
  .set .Lresult, 56
  .set .Lerror, 64
  .set .Lerrno_location, 72
  .set .Lpthread_create, 80
  .set .Lpthread_detach, 88
  .set .Lmunmap, 96
  .set .Lregion, 104
  .set .Lthread, 120
  .set .Lstart_error, 128
  .globl prof_guest_begin, prof_guest_after_sign, prof_guest_end
  .hidden prof_guest_begin, prof_guest_after_sign, prof_guest_end

  .balign 8
  prof_guest_begin:              // x20 holds the return frame, and x21 the way into it.
    ldr x16, [x19, .Lerrno_location]
    blr x16
    mov x22, x0
    ldr w23, [x22]
    add x0, x19, .Lthread
    mov x1, 0
    adr x2, .Lguest_thread
    mov x3, x19
    ldr x16, [x19, .Lpthread_create]
    blr x16
    sxtw x0, w0
    str x0, [x19, .Lstart_error]
    str w23, [x22]
    mov sp, x20
    mov x30, x21
    mov x8, 172                  // getpid
    svc 0
  prof_guest_after_sign:
    ret

  .Lguest_thread:
    stp x29, x30, [sp, -48]!
    mov x29, sp
    stp x19, x20, [sp, 16]
    str x21, [sp, 32]
    mov x19, x0
    msr fpcr, xzr                // The host's rounding and traps must not pass to our threads.
    ldr x0, [x19, .Lthread]
    ldr x16, [x19, .Lpthread_detach]
    blr x16
  .Lrested:
    mov w20, 40000
  .Lpoll:
    ldar x21, [x19]              // .Lasked
    ldr x0, [x19, .Lanswered]
    cmp x21, x0
    b.ne .Lserve
    adr x0, .Lpause
    mov x1, 0
    mov x8, 101                  // nanosleep
    svc 0
    subs w20, w20, 1
    b.ne .Lpoll
    ldr x21, [sp, 32]
    ldp x19, x20, [sp, 16]
    ldp x29, x30, [sp], 48
    ret
  .Lserve:
    cmn x21, 1
    b.eq .Lleave
    ldp x0, x1, [x19, .Larguments]
    ldp x2, x3, [x19, .Larguments + 16]
    ldr x16, [x19, .Lfunction]
    blr x16
    str x0, [x19, .Lresult]
    ldr x16, [x19, .Lerrno_location]
    blr x16
    ldrsw x0, [x0]
    str x0, [x19, .Lerror]
    add x0, x19, .Lanswered
    stlr x21, [x0]
    b .Lrested
  .Lleave:
    ldp x0, x1, [x19, .Lregion]  // And its size.
    ldr x16, [x19, .Lmunmap]
    ldr x21, [sp, 32]
    ldp x19, x20, [sp, 16]
    ldp x29, x30, [sp], 48
    br x16                       // A tail call, since it takes this code away. BTI wants x16.

  .balign 8
  .Lpause:
    .quad 0, 250000
  prof_guest_end:
  .popsection
)");

extern "C" const char prof_guest_begin[], prof_guest_after_sign[], prof_guest_end[];

namespace prof {
namespace {

static_assert(offsetof(Mailbox, answered) == 48 && offsetof(Mailbox, errno_location) == 72 &&
                  offsetof(Mailbox, start_error) == 128,
              "the guest code knows the layout");

constexpr int kNumberRegister = 8;
constexpr uintptr_t kStackAlignment = 16;

template <typename T>
absl::string_view BytesOf(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

uint32_t InstructionAt(absl::string_view code, size_t at) {
  uint32_t instruction = 0;
  memcpy(&instruction, &code[at], sizeof instruction);
  return instruction;
}

ucontext_t ToContext(const ThreadRegisters& registers) {
  ucontext_t context{};
  std::ranges::copy(registers.regs, context.uc_mcontext.regs);
  context.uc_mcontext.sp = registers.sp;
  context.uc_mcontext.pc = registers.pc;
  context.uc_mcontext.pstate = registers.pstate;
  return context;
}

// Turns ptrace's register sets into a signal frame's records, without the empty one that ends them.
std::optional<std::string> ToRecords(absl::string_view state) {
  user_fpsimd_struct fixed{};
  if (state.size() < sizeof fixed) return std::nullopt;
  memcpy(&fixed, state.data(), sizeof fixed);
  fpsimd_context record{
      .head = {FPSIMD_MAGIC, sizeof record}, .fpsr = fixed.fpsr, .fpcr = fixed.fpcr, .vregs = {}};
  memcpy(record.vregs, fixed.vregs, sizeof record.vregs);
  std::string records(BytesOf(record));
  state.remove_prefix(kSveStateOffset);
  if (state.empty()) return records;

  VectorSetHeader header;
  if (state.size() < sizeof header) return std::nullopt;
  memcpy(&header, state.data(), sizeof header);
  // Both have 32 vectors, 16 predicates and the first-fault register after a header of one size.
  static_assert(sizeof header == sizeof(sve_context));
  const size_t size = 32 * header.length + 17 * (header.length / 8);
  if (header.length > kMaxSveLength || state.size() < sizeof header + size) return std::nullopt;
  sve_context scalable{};
  scalable.head = {SVE_MAGIC, static_cast<uint32_t>((sizeof scalable + size + 15) / 16 * 16)};
  scalable.vl = header.length;
  records.append(BytesOf(scalable).data(), sizeof scalable).append(&state[sizeof header], size);
  records.resize(sizeof record + scalable.head.size);
  return records;
}

// The thread may have stopped just after a branch, and would then need a landing pad at `pc`.
void Redirect(ThreadRegisters& registers, uintptr_t pc, uintptr_t sp, const Gadgets& gadgets) {
  constexpr uint64_t kBranchType = 3 << 10;
  registers.pc = pc;
  registers.sp = sp;
  registers.regs[Registers::kLink] = gadgets.sigreturn;
  registers.pstate &= ~kBranchType;
}

}  // namespace

Registers ForUnwinding(const ThreadRegisters& registers) {
  return Registers::FromContext(ToContext(registers));
}

SystemCall SystemCallIn(const ThreadRegisters& registers) {
  SystemCall call{.number = registers.call_number,
                  .result = static_cast<int64_t>(registers.regs[0])};
  std::copy_n(registers.regs, call.arguments.size(), call.arguments.begin());
  call.arguments[0] = registers.first_argument;
  return call;
}

void SetSystemCall(const SystemCall& call, ThreadRegisters& registers) {
  std::ranges::copy(call.arguments, registers.regs);
  registers.regs[0] = call.result;
  registers.regs[kNumberRegister] = call.number;
  registers.call_number = static_cast<int>(call.number);
  registers.first_argument = call.arguments[0];
}

// /proc does not show a guarded control stack. Tracee::UnrestorableState finds it.
bool ChecksReturns(absl::string_view /*status*/) { return false; }

std::vector<uintptr_t> TailCallsIn(absl::string_view code, uintptr_t address) {
  constexpr uint32_t kBranch = 5;  // The top 6 bits of `b`. The rest counts instructions.
  std::vector<uintptr_t> targets;
  for (size_t at = 0; at + kInstructionSize <= code.size(); at += kInstructionSize) {
    const uint32_t instruction = InstructionAt(code, at);
    if (instruction >> 26 != kBranch) continue;
    targets.push_back(address + at + (static_cast<int32_t>(instruction << 6) >> 4));
  }
  return targets;
}

std::optional<Gadgets> Gadgets::FindIn(absl::string_view code, uintptr_t address,
                                       uintptr_t kernel_sigreturn) {
  constexpr uint32_t kReturn = 0xd65f03c0;  // A plain one, which checks no signature.
  if (kernel_sigreturn == 0) return std::nullopt;
  for (size_t at = -address % kInstructionSize; at + 2 * kInstructionSize <= code.size();
       at += kInstructionSize) {
    if (InstructionAt(code, at) == kSystemCallInstruction &&
        InstructionAt(code, at + kInstructionSize) == kReturn) {
      return Gadgets{address + at, address + at + kInstructionSize, kernel_sigreturn};
    }
  }
  return std::nullopt;
}

std::optional<ReturnFrame> ReturnFrame::Make(const ThreadRegisters& registers,
                                             absl::string_view vector_state, uint64_t signal_mask,
                                             const Gadgets& /*gadgets*/) {
  const std::optional<std::string> records = ToRecords(vector_state);
  if (!records) return std::nullopt;

  ThreadRegisters resumed = registers;
  if (const SystemCall call = SystemCallIn(registers); call.was_interrupted()) {
    SetSystemCall(call.Repeated(), resumed);
    resumed.regs[0] = resumed.first_argument;
    resumed.pc -= kInstructionSize;
  }
  struct {
    siginfo_t unused;
    ucontext_t context;
  } frame{{}, ToContext(resumed)};
  static_assert(sizeof(fpsimd_context) + 35 * kMaxSveLength < sizeof(mcontext_t::__reserved));
  std::ranges::copy(*records, frame.context.uc_mcontext.__reserved);
  // With this invalid request the alternate stack stays as it is.
  frame.context.uc_stack.ss_flags = SS_ONSTACK | SS_DISABLE;
  memcpy(&frame.context.uc_sigmask, &signal_mask, sizeof signal_mask);
  return ReturnFrame{(registers.sp - sizeof frame) & -kStackAlignment, std::string(BytesOf(frame))};
}

ThreadRegisters ToMakeSystemCall(ThreadRegisters registers, const SystemCall& call,
                                 const Gadgets& gadgets, uintptr_t frame) {
  SetSystemCall(call, registers);
  registers.regs[0] = call.arguments[0];
  Redirect(registers, gadgets.system_call, frame, gadgets);
  return registers;
}

GuestCode GuestCode::Get() {
  const auto offset = [](const char* label) {
    return reinterpret_cast<uintptr_t>(label) - reinterpret_cast<uintptr_t>(prof_guest_begin);
  };
  return {{prof_guest_begin, offset(prof_guest_end)}, offset(prof_guest_after_sign)};
}

ThreadRegisters ToStartGuest(ThreadRegisters registers, uintptr_t code, uintptr_t mailbox,
                             uintptr_t stack, const Gadgets& gadgets, uintptr_t frame) {
  registers.regs[0] = 0;  // Not a result that asks the kernel for a restart.
  registers.regs[19] = mailbox;
  registers.regs[20] = frame;
  registers.regs[21] = gadgets.sigreturn;
  Redirect(registers, code, stack, gadgets);
  return registers;
}

}  // namespace prof
