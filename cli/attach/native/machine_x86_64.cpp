#include <absl/strings/match.h>
#include <cpuid.h>
#include <ucontext.h>

#include <algorithm>
#include <csignal>
#include <cstddef>
#include <cstring>

#include "base/proc_text.h"
#include "cli/attach/native/machine.h"

// Only ever copied, so it is data here. rbx holds the mailbox throughout.
asm(R"(
  .pushsection .rodata.prof_guest_code, "a", @progbits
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
  .set .Lregion_size, 112
  .set .Lthread, 120
  .set .Lstart_error, 128
  .globl prof_guest_begin, prof_guest_after_sign, prof_guest_end
  .hidden prof_guest_begin, prof_guest_after_sign, prof_guest_end

  prof_guest_begin:              # r12 holds the return frame.
    call *.Lerrno_location(%rbx)
    movq %rax, %r13
    movl (%r13), %r14d
    leaq .Lthread(%rbx), %rdi
    xorl %esi, %esi
    leaq .Lguest_thread(%rip), %rdx
    movq %rbx, %rcx
    call *.Lpthread_create(%rbx)
    cltq
    movq %rax, .Lstart_error(%rbx)
    movl %r14d, (%r13)
    movq %r12, %rsp
    movl $39, %eax               # getpid
    syscall
  prof_guest_after_sign:
    ret

  .Lguest_thread:
    endbr64
    pushq %rbx
    pushq %r12
    pushq %r13
    movq %rdi, %rbx
    fninit                       # The host's rounding and traps must not pass to our threads.
    ldmxcsr .Ldefault_mxcsr(%rip)
    movq .Lthread(%rbx), %rdi
    call *.Lpthread_detach(%rbx)
  .Lrested:
    movl $40000, %r12d
  .Lpoll:
    movq .Lasked(%rbx), %r13
    cmpq .Lanswered(%rbx), %r13
    jne .Lserve
    leaq .Lpause(%rip), %rdi
    xorl %esi, %esi
    movl $35, %eax               # nanosleep
    syscall
    decl %r12d
    jnz .Lpoll
    popq %r13
    popq %r12
    popq %rbx
    ret
  .Lserve:
    cmpq $-1, %r13
    je .Lleave
    movq .Larguments(%rbx), %rdi
    movq .Larguments+8(%rbx), %rsi
    movq .Larguments+16(%rbx), %rdx
    movq .Larguments+24(%rbx), %rcx
    xorl %eax, %eax
    call *.Lfunction(%rbx)
    movq %rax, .Lresult(%rbx)
    call *.Lerrno_location(%rbx)
    movslq (%rax), %rax
    movq %rax, .Lerror(%rbx)
    movq %r13, .Lanswered(%rbx)
    jmp .Lrested
  .Lleave:
    movq .Lregion(%rbx), %rdi
    movq .Lregion_size(%rbx), %rsi
    movq .Lmunmap(%rbx), %rax
    popq %r13
    popq %r12
    popq %rbx
    jmp *%rax                    # A tail call, since it takes this code away.

  .Lpause:
    .quad 0, 250000
  .Ldefault_mxcsr:
    .long 0x1f80
  prof_guest_end:
  .popsection
)");

extern "C" const char prof_guest_begin[], prof_guest_after_sign[], prof_guest_end[];

namespace prof {
namespace {

static_assert(offsetof(Mailbox, answered) == 48 && offsetof(Mailbox, errno_location) == 72 &&
                  offsetof(Mailbox, start_error) == 128,
              "the guest code knows the layout");

constexpr uintptr_t kSyscallSize = 2;

// In the order of ucontext_t.
constexpr std::array kGeneralRegisters = {
    &ThreadRegisters::r8,  &ThreadRegisters::r9,    &ThreadRegisters::r10, &ThreadRegisters::r11,
    &ThreadRegisters::r12, &ThreadRegisters::r13,   &ThreadRegisters::r14, &ThreadRegisters::r15,
    &ThreadRegisters::rdi, &ThreadRegisters::rsi,   &ThreadRegisters::rbp, &ThreadRegisters::rbx,
    &ThreadRegisters::rdx, &ThreadRegisters::rax,   &ThreadRegisters::rcx, &ThreadRegisters::rsp,
    &ThreadRegisters::rip, &ThreadRegisters::eflags};
constexpr std::array kArgumentRegisters = {&ThreadRegisters::rdi, &ThreadRegisters::rsi,
                                           &ThreadRegisters::rdx, &ThreadRegisters::r10,
                                           &ThreadRegisters::r8,  &ThreadRegisters::r9};

ucontext_t ToContext(const ThreadRegisters& registers) {
  ucontext_t context{};
  for (size_t i = 0; i < kGeneralRegisters.size(); ++i) {
    context.uc_mcontext.gregs[i] = static_cast<greg_t>(registers.*kGeneralRegisters[i]);
  }
  context.uc_mcontext.gregs[REG_CSGSFS] = static_cast<greg_t>(registers.cs | registers.ss << 48);
  return context;
}

// The size of an XSAVE area that holds these features.
uint32_t SizeWith(uint64_t features) {
  uint32_t total = 576;  // The legacy area and the header.
  for (unsigned feature = 2; feature < 64; ++feature) {
    unsigned size = 0, offset = 0, ecx = 0, edx = 0;
    if ((features >> feature & 1) != 0) __get_cpuid_count(0xd, feature, &size, &offset, &ecx, &edx);
    total = std::max(total, offset + size);
  }
  return total;
}

// Turns ptrace's XSAVE area into a signal frame's, which has to describe itself. Else the kernel
// would restore only the SSE registers.
std::optional<std::string> ForSignalFrame(absl::string_view state) {
  constexpr size_t kDescription = 464;  // ptrace has the enabled features here.
  constexpr size_t kFeaturesInUse = 512;
  constexpr uint64_t kTileData = 1 << 18;  // A thread has room for it only once it has used it.
  uint64_t enabled = 0;
  uint64_t in_use = 0;
  if (state.size() < SizeWith(0)) return std::nullopt;
  memcpy(&enabled, &state[kDescription], sizeof enabled);
  memcpy(&in_use, &state[kFeaturesInUse], sizeof in_use);
  const uint64_t features = (enabled & ~kTileData) | in_use;
  const uint32_t size = SizeWith(features);
  if (size > state.size()) return std::nullopt;

  // The kernel's FP_XSTATE_MAGIC2 and _fpx_sw_bytes, which musl's headers lack.
  const uint32_t end_mark = 0x46505845;
  const struct {
    uint32_t mark = 0x46505853;
    uint32_t size_with_end_mark;
    uint64_t features;
    uint32_t size;
    uint32_t padding[7];
  } description{.size_with_end_mark = static_cast<uint32_t>(size + sizeof end_mark),
                .features = features,
                .size = size};
  std::string area(state);
  area.resize(state.size() + sizeof end_mark);
  memcpy(&area[kDescription], &description, sizeof description);
  // Some kernels look for the mark after the thread's own size, whatever the description says.
  for (const size_t end : {size_t{size}, state.size()}) {
    memcpy(&area[end], &end_mark, sizeof end_mark);
  }
  return area;
}

// Leaves the kernel nothing to restart, and the flags as a function expects them.
void Redirect(ThreadRegisters& registers, uintptr_t pc, uintptr_t sp) {
  constexpr uint64_t kTrapDirectionAndAlignment = 1 << 8 | 1 << 10 | 1 << 18;
  registers.rip = pc;
  registers.rsp = sp;
  registers.orig_rax = ~0ULL;
  registers.eflags &= ~kTrapDirectionAndAlignment;
}

}  // namespace

Registers ForUnwinding(const ThreadRegisters& registers) {
  return Registers::FromContext(ToContext(registers));
}

SystemCall SystemCallIn(const ThreadRegisters& registers) {
  SystemCall call{.number = static_cast<int64_t>(registers.orig_rax),
                  .result = static_cast<int64_t>(registers.rax)};
  for (size_t i = 0; i < call.arguments.size(); ++i) {
    call.arguments[i] = registers.*kArgumentRegisters[i];
  }
  return call;
}

void SetSystemCall(const SystemCall& call, ThreadRegisters& registers) {
  registers.orig_rax = call.number;
  registers.rax = call.result;
  for (size_t i = 0; i < call.arguments.size(); ++i) {
    registers.*kArgumentRegisters[i] = call.arguments[i];
  }
}

bool ChecksReturns(absl::string_view status) {
  return absl::StrContains(StatusField(status, "x86_Thread_features"), "shstk");
}

std::vector<uintptr_t> TailCallsIn(absl::string_view code, uintptr_t address) {
  constexpr size_t kJumpSize = 5;
  std::vector<uintptr_t> targets;
  for (size_t at = 0; at + kJumpSize <= code.size(); ++at) {
    if (code[at] != '\xe9') continue;
    int32_t distance = 0;
    memcpy(&distance, &code[at + 1], sizeof distance);
    targets.push_back(address + at + kJumpSize + distance);
  }
  return targets;
}

std::optional<Gadgets> Gadgets::FindIn(absl::string_view code, uintptr_t address,
                                       uintptr_t /*kernel_sigreturn*/) {
  // "syscall; ret", and "mov $15, %eax; syscall", in which the move may be of either width.
  const size_t system_call = code.find("\x0f\x05\xc3");
  const size_t sigreturn = std::min(code.find({"\xc7\xc0\x0f\0\0\0\x0f\x05", 8}),
                                    code.find({"\xb8\x0f\0\0\0\x0f\x05", 7}));
  if (system_call == code.npos || sigreturn == code.npos) return std::nullopt;
  return Gadgets{address + system_call, address + system_call + kSyscallSize, address + sigreturn};
}

std::optional<ReturnFrame> ReturnFrame::Make(const ThreadRegisters& registers,
                                             absl::string_view vector_state, uint64_t signal_mask,
                                             const Gadgets& gadgets) {
  constexpr uint64_t kHasXstateAndSs = 7;
  constexpr uintptr_t kAlignment = 64;
  const std::optional<std::string> area = ForSignalFrame(vector_state);
  if (!area) return std::nullopt;

  ThreadRegisters resumed = registers;
  if (const SystemCall call = SystemCallIn(registers); call.was_interrupted()) {
    SetSystemCall(call.Repeated(), resumed);
    resumed.rax = resumed.orig_rax;
    resumed.rip -= kSyscallSize;
  }
  struct {
    uintptr_t return_address;
    ucontext_t context;
  } head{gadgets.sigreturn, ToContext(resumed)};
  const uintptr_t area_address = (registers.rsp - kRedZone - area->size()) & -kAlignment;
  head.context.uc_flags = kHasXstateAndSs;
  head.context.uc_mcontext.fpregs = reinterpret_cast<fpregset_t>(area_address);
  // The kernel ignores this invalid request, and so the alternate stack stays as it is.
  head.context.uc_stack.ss_flags = SS_ONSTACK | SS_DISABLE;
  memcpy(&head.context.uc_sigmask, &signal_mask, sizeof signal_mask);

  ReturnFrame frame{area_address - sizeof head,
                    {reinterpret_cast<const char*>(&head), sizeof head}};
  frame.bytes += *area;
  return frame;
}

ThreadRegisters ToMakeSystemCall(ThreadRegisters registers, const SystemCall& call,
                                 const Gadgets& gadgets, uintptr_t frame) {
  SetSystemCall(call, registers);
  registers.rax = call.number;
  Redirect(registers, gadgets.system_call, frame);
  return registers;
}

GuestCode GuestCode::Get() {
  const auto offset = [](const char* label) {
    return reinterpret_cast<uintptr_t>(label) - reinterpret_cast<uintptr_t>(prof_guest_begin);
  };
  return {{prof_guest_begin, offset(prof_guest_end)}, offset(prof_guest_after_sign)};
}

ThreadRegisters ToStartGuest(ThreadRegisters registers, uintptr_t code, uintptr_t mailbox,
                             uintptr_t stack, const Gadgets& /*gadgets*/, uintptr_t frame) {
  registers.rbx = mailbox;
  registers.r12 = frame;
  Redirect(registers, code, stack);
  return registers;
}

}  // namespace prof
