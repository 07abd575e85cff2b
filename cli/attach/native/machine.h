// What borrowing a thread needs to know about the processor. Context: never in a signal handler.
#pragma once

#include <absl/strings/string_view.h>
#include <sys/user.h>

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/registers.h"
#include "cli/attach/native/system_calls.h"

namespace prof {

#ifdef __x86_64__
inline constexpr absl::string_view kProcessorName = "x86-64";
inline constexpr uintptr_t kRedZone = 128;
inline constexpr size_t kRoomForAHandler = 4 << 10;
inline constexpr std::pair kOldestKernel{0, 0};

// A thread's general registers, as ptrace has them.
using ThreadRegisters = user_regs_struct;
#else
inline constexpr absl::string_view kProcessorName = "aarch64";
inline constexpr uintptr_t kRedZone = 0;
inline constexpr size_t kRoomForAHandler = 12 << 10;
// Before that, a call that a stop has failed cannot be repeated: its first argument is lost.
inline constexpr std::pair kOldestKernel{5, 3};
inline constexpr uintptr_t kInstructionSize = 4;
inline constexpr uint32_t kSystemCallInstruction = 0xd4000001;  // svc #0

// A thread's general registers, and what the kernel keeps beside them. In a system call they are as
// at its end: pc is past the instruction, and x0 holds the result.
struct ThreadRegisters : user_regs_struct {
  int call_number = -1;
  uint64_t first_argument = 0;
};

// The vector state is NT_PRFPREG, and then NT_ARM_SVE if those registers are in use.
inline constexpr size_t kSveStateOffset = sizeof(user_fpsimd_struct);
// In bytes. Longer vectors need a signal frame of another form.
inline constexpr size_t kMaxSveLength = 64;

// How the SVE and SME register sets begin.
struct VectorSetHeader {
  bool has_scalable_registers() const { return (flags & 1) != 0; }

  uint32_t size = 0;
  uint32_t max_size = 0;
  uint16_t length = 0;
  uint16_t max_length = 0;
  uint16_t flags = 0;
  uint16_t reserved = 0;
};
#endif

Registers ForUnwinding(const ThreadRegisters& registers);
SystemCall SystemCallIn(const ThreadRegisters& registers);
void SetSystemCall(const SystemCall& call, ThreadRegisters& registers);

// Whether the thread with this /proc/PID/status would be killed for a return that we arranged.
bool ChecksReturns(absl::string_view status);

// Where the function at `address` may end by jumping to another. Some of the answers are noise.
std::vector<uintptr_t> TailCallsIn(absl::string_view code, uintptr_t address);

// Pieces of libc's code, for use before the process has any of ours.
struct Gadgets {
  // `kernel_sigreturn` is the vDSO's way out of a signal handler, or 0 if it has none.
  static std::optional<Gadgets> FindIn(absl::string_view code, uintptr_t address,
                                       uintptr_t kernel_sigreturn);

  uintptr_t system_call = 0;  // Makes one, and returns.
  uintptr_t after_system_call = 0;
  uintptr_t sigreturn = 0;
};

// A signal frame, to be written at `address` on the thread's stack. A thread that returns into it
// gets back its registers and signal mask, and repeats the system call that it was in.
struct ReturnFrame {
  // Nothing if `vector_state` has an unknown form.
  static std::optional<ReturnFrame> Make(const ThreadRegisters& registers,
                                         absl::string_view vector_state, uint64_t signal_mask,
                                         const Gadgets& gadgets);
  uintptr_t address = 0;
  std::string bytes;
};

// Registers that make `call` and then return into `frame`.
ThreadRegisters ToMakeSystemCall(ThreadRegisters registers, const SystemCall& call,
                                 const Gadgets& gadgets, uintptr_t frame);

// The data of the guest code, in the other process. `prof` asks for a call by filling in `function`
// and `arguments` and then raising `asked`; the guest thread answers by raising `answered`.
struct Mailbox {
  static constexpr uint64_t kLeave = ~uint64_t{0};  // For `asked`: unmap `region`, and end.

  uint64_t asked = 0;
  uint64_t function = 0;
  std::array<uint64_t, 4> arguments{};
  uint64_t answered = 0;
  uint64_t result = 0;
  int64_t error = 0;  // The guest thread's errno.

  uint64_t errno_location = 0;  // These four are functions of libc.
  uint64_t pthread_create = 0;
  uint64_t pthread_detach = 0;
  uint64_t munmap = 0;
  uint64_t region = 0;
  uint64_t region_size = 0;
  uint64_t thread = 0;
  int64_t start_error = 0;  // What pthread_create returned.
};

// Code that runs at any address. On a borrowed thread it starts the guest thread, keeping errno,
// makes one harmless system call as a sign, and returns into a frame. The guest thread serves the
// mailbox, and ends if nothing is asked for ten seconds.
struct GuestCode {
  static GuestCode Get();

  absl::string_view bytes;
  size_t after_sign = 0;
};

// Registers that run the guest code at `code`, on the stack that ends at `stack`.
ThreadRegisters ToStartGuest(ThreadRegisters registers, uintptr_t code, uintptr_t mailbox,
                             uintptr_t stack, const Gadgets& gadgets, uintptr_t frame);

}  // namespace prof
