// A thread of another process, stopped by ptrace, which can be borrowed to run other code. Whenever
// the tracer goes, by choice or not, the thread finds its own way back to where it was.
// Context: waits. Only on the thread that made it, whose end lets go of a tracee that did not stop.
#pragma once

#include <absl/strings/string_view.h>
#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>

#include "base/status.h"
#include "cli/attach/native/machine.h"
#include "cli/attach/native/process_memory.h"

namespace prof {

class Tracee {
 public:
  explicit Tracee(pid_t tid) : tid_(tid) {}
  Tracee(const Tracee&) = delete;
  Tracee& operator=(const Tracee&) = delete;
  ~Tracee() { Release(); }

  // The status carries EPERM if tracing is not permitted. After any failure, it may be tried again.
  Status Stop();
  // Lets it run on. Idempotent.
  void Release();

  // Where it was stopped.
  const ThreadRegisters& registers() const { return registers_; }
  // Whether it was within code that the kernel must restart if it is interrupted (rseq).
  bool InRestartableSequence(const ProcessMemory& memory) const;

  // Why it could not be given back all its state, if so.
  std::optional<absl::string_view> UnrestorableState() const;

  // Writes the way back onto its stack, no lower than `stack_limit`. Returns the frame's address.
  std::optional<uintptr_t> Borrow(const ProcessMemory& memory, uintptr_t stack_limit,
                                  const Gadgets& gadgets);
  // Runs a borrowed thread from `start` until it has made the system call that ends at `until`, and
  // returns the result. If that takes too long, the thread is left to finish by itself.
  StatusOr<int64_t> Run(const ThreadRegisters& start, uintptr_t until);
  // Writes to memory that is not writable. The address must be that of a word.
  bool WriteCode(uintptr_t address, absl::string_view code) const;
  // Puts a borrowed thread back as it was, still stopped. False if it is on its own by now.
  bool Restore();

 private:
  enum class Event : uint8_t { kNone, kInterrupt, kSignal, kJobControl, kSystemCall };

  // kNone if the thread has ended, or the deadline has passed.
  Event Wait(int64_t deadline_ns);
  // The same, but for longer if the thread lacks only a CPU.
  Event WaitForFirstStop();
  // Keeps the stop from failing the call that the thread was in, or from killing it.
  void RepairCall();
  // Passes on the signal that it stopped for, if any.
  void Resume(int request);
  bool SetSignalMask(uint64_t mask) const;
  // The registers that a borrowed thread is to go on with.
  ThreadRegisters RegistersToRestore() const;

  // These are written for each processor, as is UnrestorableState.
  bool GetRegisters(ThreadRegisters& registers) const;
  // Stops a seized thread, with `registers_` showing the call that it was in.
  StatusOr<Event> Interrupt();
  // From a stop in signal delivery, goes to one in which restored registers restart their call.
  bool PrepareRestart();
  bool SaveVectorState();
  bool RestoreVectorState();
#ifdef __aarch64__
  Event RepeatCall(Event event, bool was_rewound_by_us);
#endif

  const pid_t tid_;
  bool is_stopped_ = false;
  bool has_moved_ = false;
  bool lost_deadline_ = false;
  int signal_ = 0;
  ThreadRegisters registers_{};
  std::string vector_state_;
  uint64_t signal_mask_ = 0;
  Gadgets gadgets_;
  uintptr_t frame_ = 0;
};

}  // namespace prof
