// Where the kernel puts the frame for a sampling signal, which takes some 3.5 KiB.
// Context: HasRoomToWalk is safe in a signal handler; nothing else is.
#pragma once

#include <linux/auxvec.h>  // AT_MINSIGSTKSZ, which glibc has only from 2.35.
#include <sys/auxv.h>
#include <ucontext.h>

#include <algorithm>
#include <cstdint>

namespace prof {

// Gives the calling thread, and each that starts later, an alternate signal stack for as long as it
// has no usable one of the host's. libc's sigaltstack() reports only the host's. Idempotent.
// Does nothing unless the process began with us, as the call's being on the main thread suggests:
// other threads may by now have alternate stacks that are too small for any signal.
void ProvideSignalStacks();

// A thread's creator reserves its stack, and releases it if there is no thread after all. If a
// burst of new threads each mapped their own, they would queue for the kernel's lock on the address
// space. Null if stacks are not provided.
void* ReserveSignalStack() noexcept;
void ReleaseSignalStack(void* reserved) noexcept;
// For the thread itself, as it starts and ends. No lock may be held, for the same reason.
void OpenSignalStack(void* reserved) noexcept;
void CloseSignalStack() noexcept;

// In bytes: the least alternate stack that the kernel accepts, its frame for a signal (on x86-64
// with AVX-512), and what a walk takes.
#ifdef __x86_64__
inline constexpr size_t kKernelsLeastStack = 2048, kSignalFrameSize = 3632, kWalkSize = 3584;
#else
inline constexpr size_t kKernelsLeastStack = 5120, kSignalFrameSize = 4720, kWalkSize = 6144;
#endif

// False on an alternate stack that is nearly full, as when no side stack was free.
inline bool HasRoomToWalk(const ucontext_t& context) noexcept {
  const auto here = reinterpret_cast<uintptr_t>(__builtin_frame_address(0));
  const uintptr_t room = here - reinterpret_cast<uintptr_t>(context.uc_stack.ss_sp);
  // The walk itself, and the kernel's frame for a fault in one of its reads.
  return room >= context.uc_stack.ss_size ||
         room >= kWalkSize + std::max<uintptr_t>(getauxval(AT_MINSIGSTKSZ), kSignalFrameSize);
}

}  // namespace prof
