#include "cli/attach/native/guest_thread.h"

#include <absl/strings/str_cat.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include <atomic>
#include <cstddef>
#include <string>

#include "base/clock.h"

namespace prof {
namespace {

// The region holds the code, a stack for the borrowed thread, the mailbox and the buffer.
constexpr size_t kCodeSize = 64 << 10;  // Whole pages on any system.
constexpr size_t kStackSize = 256 << 10;
constexpr size_t kRegionSize = 2 * kCodeSize + kStackSize + GuestThread::kBufferSize;

constexpr int64_t kCallWait = 10 * kSecond;

Status Gone() { return Failure("it has ended, or begun another program"); }

}  // namespace

Status GuestThread::Start(Tracee& creator, uintptr_t frame, const Gadgets& gadgets) {
  const auto system_call = [&](int64_t number,
                               const std::array<uint64_t, 6>& arguments) -> StatusOr<int64_t> {
    StatusOr<int64_t> result =
        creator.Run(ToMakeSystemCall(creator.registers(), {number, arguments}, gadgets, frame),
                    gadgets.after_system_call);
    if (!result.ok() || *result >= 0) return result;
    return ErrnoToStatus(static_cast<int>(-*result), "it cannot map memory for code");
  };
  // The code is never writable, which many hosts would not be allowed.
  const StatusOr<int64_t> region = system_call(
      SYS_mmap, {0, kRegionSize, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, ~0ULL, 0});
  if (!region.ok()) return region.status();
  mailbox_.region = *region;
  mailbox_.region_size = kRegionSize;
  mailbox_address_ = mailbox_.region + kCodeSize + kStackSize;

  Status status = system_call(SYS_mprotect, {mailbox_.region + kCodeSize, kRegionSize - kCodeSize,
                                             PROT_READ | PROT_WRITE})
                      .status();
  if (status.ok()) status = Launch(creator, frame, gadgets);
  // This does nothing if the thread has been left to itself, and so still needs the code.
  if (!status.ok()) system_call(SYS_munmap, {mailbox_.region, kRegionSize}).status().IgnoreError();
  if (!creator.Restore()) status.Update(Gone());
  is_running_ = status.ok();
  return status;
}

Status GuestThread::Launch(Tracee& creator, uintptr_t frame, const Gadgets& gadgets) {
  const auto find = [&](absl::string_view name) {
    return image_.Find(ModuleRole::kLibc, name).begin;
  };
  mailbox_.errno_location = find("__errno_location");
  mailbox_.pthread_create = find("pthread_create");
  mailbox_.pthread_detach = find("pthread_detach");
  mailbox_.munmap = find("munmap");
  const GuestCode code = GuestCode::Get();
  if (mailbox_.errno_location == 0 || mailbox_.pthread_create == 0 ||
      mailbox_.pthread_detach == 0 || mailbox_.munmap == 0 ||
      !image_.memory().Store(mailbox_address_, mailbox_) ||
      !creator.WriteCode(mailbox_.region, code.bytes)) {
    return Gone();
  }
  const StatusOr<int64_t> sign =
      creator.Run(ToStartGuest(creator.registers(), mailbox_.region, mailbox_address_,
                               mailbox_address_, gadgets, frame),
                  mailbox_.region + code.after_sign);
  if (!sign.ok()) return sign.status();
  const std::optional<Mailbox> now = image_.memory().Load<Mailbox>(mailbox_address_);
  if (!now) return Gone();
  return ErrnoToStatus(static_cast<int>(now->start_error), "it cannot start a thread");
}

GuestThread::~GuestThread() {
  if (is_running_) image_.memory().Store(mailbox_address_, Mailbox::kLeave);
}

uintptr_t GuestThread::Put(absl::string_view bytes) {
  const uintptr_t buffer = mailbox_address_ + sizeof(Mailbox);
  const std::string copy(bytes.substr(0, kBufferSize));
  // After a failure, a call may still be reading the buffer.
  if (status_.ok() && !image_.memory().Write(buffer, copy.c_str(), copy.size() + 1)) {
    status_ = Gone();
  }
  return buffer;
}

uint64_t GuestThread::Call(absl::string_view name, const std::array<uint64_t, 4>& arguments) {
  return Call(name, image_.Find(ModuleRole::kLibc, name).begin, arguments);
}

uint64_t GuestThread::Call(absl::string_view name, uintptr_t function,
                           const std::array<uint64_t, 4>& arguments) {
  const ProcessMemory& memory = image_.memory();
  if (function == 0) status_.Update(Failure(absl::StrCat("its libc has no ", name)));
  if (!status_.ok()) return 0;
  const uint64_t asked = mailbox_.asked + 1;
  const bool is_filled = memory.Store(mailbox_address_ + offsetof(Mailbox, function), function) &&
                         memory.Store(mailbox_address_ + offsetof(Mailbox, arguments), arguments);
  // The kernel copies with plain loads and stores, on this thread, so fences order them too.
  std::atomic_thread_fence(std::memory_order_release);
  if (!is_filled || !memory.Store(mailbox_address_ + offsetof(Mailbox, asked), asked)) {
    status_ = Gone();
  }
  for (const int64_t deadline_ns = MonotonicNanos() + kCallWait; status_.ok();) {
    const timespec pause = ToTimespec(200 * kMicrosecond);
    nanosleep(&pause, nullptr);
    while_waiting_();
    const auto answered = memory.Load<uint64_t>(mailbox_address_ + offsetof(Mailbox, answered));
    std::atomic_thread_fence(std::memory_order_acquire);
    if (answered == asked && memory.Read(mailbox_address_, &mailbox_, sizeof mailbox_)) {
      return mailbox_.result;
    }
    if (!answered) {
      status_ = Gone();
    } else if (MonotonicNanos() >= deadline_ns) {
      status_ = Failure(absl::StrCat(name, " did not return within 10 s, on a thread of our own; ",
                                     "the process may be stopped, or hold the loader's lock"));
    }
  }
  return 0;
}

}  // namespace prof
