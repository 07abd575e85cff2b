#include <cerrno>

#include "cli/attach/native/ptrace_requests.h"
#include "cli/attach/native/tracee.h"

namespace prof {

bool Tracee::GetRegisters(ThreadRegisters& registers) const {
  return GetRegisterSet(tid_, NT_PRSTATUS, registers);
}

StatusOr<Tracee::Event> Tracee::Interrupt() {
  if (!Ptrace(PTRACE_INTERRUPT, tid_)) return ErrnoToStatus(errno, "ptrace");
  const Event event = WaitForFirstStop();
  return event != Event::kNone && GetRegisters(registers_) ? event : Event::kNone;
}

// NOLINTBEGIN(readability-convert-member-functions-to-static): not so on other processors.

// The kernel decides on a restart after the stop, from the registers.
bool Tracee::PrepareRestart() { return true; }

std::optional<absl::string_view> Tracee::UnrestorableState() const { return std::nullopt; }

// NOLINTEND(readability-convert-member-functions-to-static)

bool Tracee::SaveVectorState() { return GetRegisterBytes(tid_, NT_X86_XSTATE, vector_state_); }

bool Tracee::RestoreVectorState() { return SetRegisterBytes(tid_, NT_X86_XSTATE, vector_state_); }

}  // namespace prof
