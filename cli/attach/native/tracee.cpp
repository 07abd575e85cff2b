#include "cli/attach/native/tracee.h"

#include <absl/strings/match.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstring>

#include "base/clock.h"
#include "base/proc_text.h"
#include "cli/attach/native/ptrace_requests.h"
#include "cli/attach/native/seccomp_filter.h"
#include "cli/attach/other_process.h"

namespace prof {
namespace {

constexpr int64_t kStopWait = kSecond;
constexpr int64_t kMaxStopWait = 20 * kSecond;
constexpr int64_t kRunWait = 5 * kSecond;

// The signals that wait while a thread is borrowed. Blocking a fault would make it fatal. glibc's
// setuid signals every thread, and waits for them under a lock that pthread_create needs.
uint64_t SignalsToHold() {
  constexpr int kSetXid = 33;
  uint64_t mask = ~uint64_t{0};
  for (const int signo : {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGSYS, kSetXid}) {
    mask &= ~(uint64_t{1} << (signo - 1));
  }
  return mask;
}

}  // namespace

Tracee::Event Tracee::Wait(int64_t deadline_ns) {
  siginfo_t info{};
  for (int64_t pause_ns = 10 * kMicrosecond;; pause_ns = std::min(pause_ns * 2, kMillisecond)) {
    // With WNOWAIT the kernel keeps the signal, and so delivers it even if we die.
    if (waitid(P_PID, tid_, &info, WSTOPPED | WEXITED | WNOHANG | WNOWAIT | __WALL) != 0) {
      return Event::kNone;
    }
    if (info.si_pid != 0) break;
    if (MonotonicNanos() >= deadline_ns) return Event::kNone;
    const timespec pause = ToTimespec(pause_ns);
    nanosleep(&pause, nullptr);
  }
  if (info.si_code != CLD_TRAPPED) return Event::kNone;
  is_stopped_ = true;
  const int signo = info.si_status & 0xff;
  if (info.si_status >> 8 == PTRACE_EVENT_STOP) {
    return signo == SIGTRAP ? Event::kInterrupt : Event::kJobControl;
  }
  if (signo == (SIGTRAP | 0x80)) return Event::kSystemCall;
  signal_ = signo;
  return Event::kSignal;
}

// A thread that was woken for the stop will leave its call, so giving up would skip the repair.
Tracee::Event Tracee::WaitForFirstStop() {
  const int64_t deadline_ns = MonotonicNanos() + kMaxStopWait;
  Event event = Wait(MonotonicNanos() + kStopWait);
  for (bool is_runnable = true;
       event == Event::kNone && is_runnable && MonotonicNanos() < deadline_ns;) {
    is_runnable = absl::StartsWith(StatusField(ReadProc(tid_, "status"), "State"), "R");
    // If it is not, that may be because it has just stopped.
    event = Wait(is_runnable ? MonotonicNanos() + kStopWait : 0);
  }
  return event;
}

void Tracee::RepairCall() {
  SystemCall call = SystemCallIn(registers_);
  if (call.FailedForTheStop()) {
    // This is still EINTR if a signal of the host's turns up, as it would have been.
    call.result = kRestartIfNoHandler;
  } else if (call.was_interrupted() && call.result == kResumeIfNoHandler &&
             !FiltersAllow(tid_, SYS_restart_syscall)) {
    // The kernel would resume it by that other call, which the program itself never makes.
    call = call.Repeated();
  } else {
    return;
  }
  SetSystemCall(call, registers_);
  SetRegisters(tid_, registers_);
}

void Tracee::Resume(int request) {
  Ptrace(request, tid_, uintptr_t{0}, static_cast<uintptr_t>(std::exchange(signal_, 0)));
  is_stopped_ = false;
}

bool Tracee::SetSignalMask(uint64_t mask) const {
  return Ptrace(PTRACE_SETSIGMASK, tid_, sizeof mask, &mask);
}

Status Tracee::Stop() {
  if (!Ptrace(PTRACE_SEIZE, tid_, uintptr_t{0}, uintptr_t{PTRACE_O_TRACESYSGOOD})) {
    return ErrnoToStatus(errno, "ptrace");
  }
  const StatusOr<Event> event = Interrupt();
  if (!event.ok()) return event.status();
  if (*event == Event::kNone) return Failure("it does not stop");
  if (*event == Event::kJobControl) return Failure("it is stopped");
  RepairCall();
  return *event == Event::kInterrupt ? OkStatus() : Failure("it is taking a signal");
}

void Tracee::Release() {
  Restore();
  if (is_stopped_) Resume(PTRACE_DETACH);
}

bool Tracee::InRestartableSequence(const ProcessMemory& memory) const {
  constexpr int kGetRseqConfiguration = 0x420f;
  // Of struct ptrace_rseq_configuration, struct rseq and struct rseq_cs, as words.
  constexpr size_t kArea = 0, kSequence = 1, kStart = 1, kLength = 2;
  using Words = std::array<uint64_t, 3>;
  Words configuration{};
  if (!Ptrace(kGetRseqConfiguration, tid_, sizeof configuration, &configuration)) return false;
  const Words area = memory.Load<Words>(configuration[kArea]).value_or(Words{});
  const Words sequence = memory.Load<Words>(area[kSequence]).value_or(Words{});
  return ForUnwinding(registers_).pc() - sequence[kStart] < sequence[kLength];
}

std::optional<uintptr_t> Tracee::Borrow(const ProcessMemory& memory, uintptr_t stack_limit,
                                        const Gadgets& gadgets) {
  // In ppoll and its like, this is the mask that the thread has after the call.
  if (!Ptrace(PTRACE_GETSIGMASK, tid_, sizeof signal_mask_, &signal_mask_) || !SaveVectorState()) {
    return std::nullopt;
  }
  const std::optional<ReturnFrame> frame =
      ReturnFrame::Make(registers_, vector_state_, signal_mask_, gadgets);
  if (!frame || frame->address < stack_limit + kRoomForAHandler ||
      !memory.Write(frame->address, frame->bytes.data(), frame->bytes.size())) {
    return std::nullopt;
  }
  gadgets_ = gadgets;
  frame_ = frame->address;
  return frame_;
}

StatusOr<int64_t> Tracee::Run(const ThreadRegisters& start, uintptr_t until) {
  // The registers come first: they lead to the frame, which undoes the change of mask.
  if (!is_stopped_ || !SetRegisters(tid_, start)) return Failure("it has ended");
  has_moved_ = true;
  SetSignalMask(signal_mask_ | SignalsToHold());
  const int64_t deadline_ns = MonotonicNanos() + kRunWait;
  for (bool is_inside_call = false;;) {
    Resume(PTRACE_SYSCALL);
    const Event event = Wait(deadline_ns);
    if (event == Event::kNone && MonotonicNanos() < deadline_ns) return Failure("it has ended");
    if (event == Event::kNone) {
      return Failure(
          "it did not start a thread within 5 s, and may be frozen or waiting for a lock; the "
          "thread that was borrowed for this goes back to its work once it has");
    }
    ThreadRegisters now;
    if (event != Event::kSystemCall || !GetRegisters(now)) continue;
    const SystemCall call = SystemCallIn(now);
    lost_deadline_ |= call.ForgetsDeadline();
    is_inside_call = !is_inside_call;
    if (!is_inside_call && ForUnwinding(now).pc() == until) return call.result;
  }
}

bool Tracee::WriteCode(uintptr_t address, absl::string_view code) const {
  for (size_t at = 0; at < code.size(); at += sizeof(uintptr_t)) {
    uintptr_t word = 0;
    memcpy(&word, &code[at], std::min(sizeof word, code.size() - at));
    if (!Ptrace(PTRACE_POKETEXT, tid_, address + at, word)) return false;
  }
  return true;
}

ThreadRegisters Tracee::RegistersToRestore() const {
  ThreadRegisters registers = registers_;
  if (const SystemCall call = SystemCallIn(registers); lost_deadline_ && call.was_interrupted()) {
    SetSystemCall(call.Repeated(), registers);
  }
  return registers;
}

bool Tracee::Restore() {
  if (!is_stopped_ || !std::exchange(has_moved_, false)) return is_stopped_;
  // Only from a stop like the first does the kernel go on to restart a call, or to fail it for a
  // signal that came meanwhile. It comes before the thread runs another instruction.
  Ptrace(PTRACE_INTERRUPT, tid_);
  Resume(PTRACE_CONT);
  if (Wait(MonotonicNanos() + kRunWait) == Event::kNone || !PrepareRestart()) return false;
  // The registers come last: until then, the frame would do all of this.
  return RestoreVectorState() && SetSignalMask(signal_mask_) &&
         SetRegisters(tid_, RegistersToRestore());
}

}  // namespace prof
