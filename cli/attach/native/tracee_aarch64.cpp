// Here the kernel settles the fate of an interrupted call before a thread stops in signal delivery,
// and keeps its decision where a tracer can neither see it nor put it back. At a stop at the end of
// a call, all is still in the registers. So that is where a thread in a call is held and let go.
#include <absl/strings/match.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>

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

// Whether a signal frame that holds these very registers lies below the stack pointer.
bool HasFrameBelow(pid_t tid, const user_regs_struct& registers) {
  constexpr size_t kStep = 1 << 10, kReach = 16 << 10;
  const StatusOr<ProcessMemory> memory = ProcessMemory::Open(tid);
  std::string below(kReach, '\0');
  for (size_t depth = kStep; memory.ok() && depth <= kReach; depth += kStep) {
    if (!memory->Read(registers.sp - depth, &below[kReach - depth], kStep)) break;
  }
  return absl::StrContains(
      below, {reinterpret_cast<const char*>(&registers), offsetof(user_regs_struct, pstate)});
}

// Whether the call's descriptor is not of the kind for which a stop fails that call.
bool HasUnfitDescriptor(pid_t tid, const SystemCall& call) {
  constexpr std::array kOnSockets = {
      SYS_read,     SYS_readv,   SYS_write,    SYS_writev, SYS_accept,  SYS_accept4, SYS_connect,
      SYS_recvfrom, SYS_recvmsg, SYS_recvmmsg, SYS_sendto, SYS_sendmsg, SYS_sendmmsg};
  const bool is_epoll = call.number == SYS_epoll_pwait || call.number == kEpollPwait2;
  if (!is_epoll && std::ranges::count(kOnSockets, call.number) == 0) return false;
  const std::string link = ProcPath(tid, absl::StrCat("fd/", static_cast<int>(call.arguments[0])));
  std::array<char, 32> name{};
  return readlink(link.c_str(), name.data(), name.size() - 1) < 0 ||
         !absl::StartsWith(name.data(), is_epoll ? "anon_inode:[eventpoll]" : "socket:");
}

// What a thread does between being seized and being stopped. No handler starts in that time.
class LastLook {
 public:
  explicit LastLook(pid_t tid)
      : tid_(tid), status_(ReadProc(tid, "status")), call_(ReadProc(tid, "syscall")) {}

  // An EINTR that the return from a handler has just put back looks like one that the stop caused.
  // The last call was then sigreturn, and the first argument of `call` is whatever x0 held for
  // that.
  bool MayHaveLeftAHandler(const user_regs_struct& now, const SystemCall& call) const {
    const std::string place =
        absl::StrCat(" 0x", absl::Hex(now.sp), " 0x", absl::Hex(now.pc), "\n");
    if (!absl::StartsWith(call_, "-") && absl::EndsWith(call_, place)) return false;
    if (HasUnfitDescriptor(tid_, call)) return true;
    uint64_t blocked = 0, caught = 0, blocked_now = 0;
    if (!absl::SimpleHexAtoi(StatusField(status_, "SigBlk"), &blocked) ||
        !absl::SimpleHexAtoi(StatusField(status_, "SigCgt"), &caught) ||
        !Ptrace(PTRACE_GETSIGMASK, tid_, sizeof blocked_now, &blocked_now)) {
      return true;
    }
    // Most handlers block their own signal, and most have their frame on the thread's stack.
    return (blocked & caught & ~blocked_now) != 0 || HasFrameBelow(tid_, now);
  }

 private:
  const pid_t tid_;
  const std::string status_;
  const std::string call_;
};

}  // namespace

bool Tracee::GetRegisters(ThreadRegisters& registers) const {
  return GetRegisterSet<user_regs_struct>(tid_, NT_PRSTATUS, registers) &&
         GetRegisterSet(tid_, NT_ARM_SYSTEM_CALL, registers.call_number);
}

StatusOr<Tracee::Event> Tracee::Interrupt() {
  const LastLook last_look(tid_);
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
    const std::optional<uint64_t> argument = FirstArgumentOfLastCall(tid_);
    if (!argument) return Event::kNone;
    call.arguments[0] = *argument;
    if (last_look.MayHaveLeftAHandler(registers_, call)) return event;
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
