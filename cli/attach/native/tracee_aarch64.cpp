// Here the kernel settles the fate of an interrupted call before a thread stops in signal delivery,
// and keeps its decision where a tracer can neither see it nor put it back. At a stop at the end of
// a call, all is still in the registers. So that is where a thread in a call is held and let go.
#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <sched.h>

#include <cerrno>
#include <csignal>

#include "base/clock.h"
#include "base/proc_text.h"
#include "cli/attach/native/ptrace_requests.h"
#include "cli/attach/native/seccomp_filter.h"
#include "cli/attach/native/tracee.h"
#include "cli/attach/other_process.h"

namespace prof {
namespace {

// Older headers lack these.
constexpr uintptr_t kStreamingSet = 0x40b, kMatrixSet = 0x40c, kOverlaySet = 0x40f;
constexpr uintptr_t kControlStackSet = 0x410;

bool IsSystemCallAt(pid_t tid, uintptr_t address) {
  uint64_t word = 0;  // An aligned one, which cannot reach into another page.
  return Ptrace(PTRACE_PEEKTEXT, tid, address & -sizeof word, &word) &&
         static_cast<uint32_t>(word >> address % sizeof word * 8) == kSystemCallInstruction;
}

// The result has overwritten it, and /proc no longer shows the call. ptrace gives the kernel's copy
// for a stop whose siginfo says that seccomp caused it. Setting the call's number again would do
// for /proc, but newer kernels then overwrite that copy too.
std::optional<uint64_t> FirstArgumentOfLastCall(pid_t tid) {
  constexpr int kGetSystemCallInfo = 0x420e;
  constexpr uint8_t kSeccompStop = 3;
  struct {
    uint8_t kind;
    uint64_t pc, sp, number, first_argument;
  } call{};
  siginfo_t real{};
  siginfo_t seccomp{};
  seccomp.si_signo = SIGTRAP;
  seccomp.si_code = SIGTRAP | PTRACE_EVENT_SECCOMP << 8;
  if (!Ptrace(PTRACE_GETSIGINFO, tid, uintptr_t{0}, &real)) return std::nullopt;
  Ptrace(PTRACE_SETSIGINFO, tid, uintptr_t{0}, &seccomp);
  Ptrace(kGetSystemCallInfo, tid, sizeof call, &call);
  Ptrace(PTRACE_SETSIGINFO, tid, uintptr_t{0}, &real);
  return call.kind == kSeccompStop ? std::optional(call.first_argument) : std::nullopt;
}

bool HasHandler(pid_t tid, int signo) {
  return HasStatusBit(ReadProc(tid, "status"), "SigCgt", signo - 1);
}

// What /proc says of the thread's call. One that waits often is given a moment to begin its next.
std::string LookAtCall(pid_t tid) {
  const int64_t deadline_ns = MonotonicNanos() + 2 * kMillisecond;
  std::string line = ReadProc(tid, "syscall");
  while (absl::StartsWith(line, "running") && MonotonicNanos() < deadline_ns) {
    sched_yield();
    line = ReadProc(tid, "syscall");
  }
  return line;
}

// An EINTR that the return from a handler has put back looks like one that the stop caused, but the
// kernel's copy of x0 is then the handler's. No handler starts once a thread is seized, so a wait
// that /proc showed after that, at this very place, rules it out.
bool ShowsWait(absl::string_view line, const SystemCall& call, const user_regs_struct& now) {
  return absl::StartsWith(line, absl::StrCat(call.number, " ")) &&
         absl::EndsWith(line,
                        absl::StrCat(" 0x", absl::Hex(now.sp), " 0x", absl::Hex(now.pc), "\n"));
}

}  // namespace

bool Tracee::GetRegisters(ThreadRegisters& registers) const {
  return GetRegisterSet<user_regs_struct>(tid_, NT_PRSTATUS, registers) &&
         GetRegisterSet(tid_, NT_ARM_SYSTEM_CALL, registers.call_number);
}

StatusOr<Tracee::Event> Tracee::Interrupt() {
  const std::string last_look = LookAtCall(tid_);
  if (!Ptrace(PTRACE_INTERRUPT, tid_)) return ErrnoToStatus(errno, "ptrace");
  const Event event = WaitForFirstStop();
  if (event == Event::kNone || !GetRegisters(registers_)) return Event::kNone;
  if (event == Event::kJobControl) return event;
  if (event == Event::kSignal && HasHandler(tid_, signal_)) return event;

  // The call that it is about to make or to restart, or has just made, if pc says that there is
  // one.
  ThreadRegisters supposed = registers_;
  supposed.call_number = static_cast<int>(registers_.regs[8]);
  SystemCall call = SystemCallIn(supposed);
  if (call.FailedForTheStop() && IsSystemCallAt(tid_, registers_.pc - kInstructionSize)) {
    if (!ShowsWait(last_look, call, registers_)) return event;  // It keeps its EINTR.
    const std::optional<uint64_t> argument = FirstArgumentOfLastCall(tid_);
    if (!argument) return Event::kNone;
    registers_.regs[0] = *argument;
    registers_.pc -= kInstructionSize;
    return SetRegisters(tid_, registers_) ? RepeatCall(event, true) : Event::kNone;
  }
  return call.CanBeInterrupted() && IsSystemCallAt(tid_, registers_.pc) ? RepeatCall(event, false)
                                                                        : event;
}

// Lets a thread that is about to make a call go into it, and interrupts that at once.
Tracee::Event Tracee::RepeatCall(Event event, bool was_rewound_by_us) {
  const ThreadRegisters before = registers_;
  while (event != Event::kSystemCall) {
    if (event == Event::kNone || event == Event::kJobControl) return event;
    if (event == Event::kSignal && HasHandler(tid_, signal_)) {
      if (was_rewound_by_us) {
        registers_.regs[0] = -EINTR;
        registers_.pc += kInstructionSize;
        SetRegisters(tid_, registers_);
      }
      return event;
    }
    Resume(PTRACE_SYSCALL);
    event = WaitForFirstStop();
  }

  // A stop in a system call shows another x7, and ignores a change to it.
  ThreadRegisters now;
  if (!GetRegisters(now)) return Event::kNone;
  registers_.pc = now.pc;
  registers_.call_number = static_cast<int>(before.regs[8]);
  registers_.first_argument = before.regs[0];
  // It may be another call, made by a handler that was installed just now.
  const bool is_same = now.pc == before.pc + kInstructionSize && now.sp == before.sp;
  if (is_same && now.call_number != registers_.call_number &&
      !FiltersAllow(tid_, SYS_restart_syscall)) {
    SystemCall call = SystemCallIn(registers_);
    call.result = kResumeIfNoHandler;
    call = call.Repeated();
    SetSystemCall(call, registers_);
    registers_.regs[0] = call.arguments[0];
    SetRegisters(tid_, registers_);
    SetRegisterSet(tid_, NT_ARM_SYSTEM_CALL, registers_.call_number);
  }
  Ptrace(PTRACE_INTERRUPT, tid_);
  Resume(PTRACE_SYSCALL);
  if (WaitForFirstStop() != Event::kSystemCall || !GetRegisters(now)) return Event::kNone;
  registers_.regs[0] = now.regs[0];
  if (is_same) return Event::kInterrupt;
  registers_ = now;
  return Event::kSignal;
}

// The kernel restarts a call with the first argument of the last one that was made. So the thread
// makes a harmless one with the same arguments, and is held at its end.
bool Tracee::PrepareRestart() {
  SystemCall call = SystemCallIn(RegistersToRestore());
  if (!call.was_interrupted()) return true;
  call.number = SYS_getpid;
  const bool has_run =
      Run(ToMakeSystemCall(registers_, call, gadgets_, frame_), gadgets_.after_system_call).ok();
  has_moved_ = false;
  // This has it pass through signal delivery, without which the result would reach the program.
  return has_run && Ptrace(PTRACE_INTERRUPT, tid_);
}

std::optional<absl::string_view> Tracee::UnrestorableState() const {
  VectorSetHeader header;
  uint64_t word = 0;
  if (GetRegisterSet(tid_, kControlStackSet, word) && (word & 1) != 0) {
    return "under a guarded control stack, which forbids the returns that loading arranges";
  }
  if (GetRegisterSet(tid_, kOverlaySet, word)) {
    return "under permission overlays (POE), which prof cannot restore";
  }
  if ((GetRegisterSet(tid_, kStreamingSet, header) && header.has_scalable_registers()) ||
      (GetRegisterSet(tid_, kMatrixSet, header) && header.size > sizeof header)) {
    return "using SME, whose state prof cannot restore";
  }
  if (GetRegisterSet(tid_, NT_ARM_SVE, header) && header.has_scalable_registers() &&
      header.length > kMaxSveLength) {
    return "using SVE vectors of more than 512 bits, which prof cannot restore";
  }
  return std::nullopt;
}

bool Tracee::SaveVectorState() {
  if (!GetRegisterBytes(tid_, NT_PRFPREG, vector_state_)) return false;
  VectorSetHeader header;
  if (!GetRegisterSet(tid_, NT_ARM_SVE, header)) return errno == EINVAL;  // There is no SVE.
  if (!header.has_scalable_registers()) return true;
  std::string scalable;
  if (!GetRegisterBytes(tid_, NT_ARM_SVE, scalable)) return false;
  vector_state_ += scalable;
  return true;
}

bool Tracee::RestoreVectorState() {
  return vector_state_.size() > kSveStateOffset
             ? SetRegisterBytes(tid_, NT_ARM_SVE, vector_state_.substr(kSveStateOffset))
             : SetRegisterBytes(tid_, NT_PRFPREG, vector_state_);
}

}  // namespace prof
