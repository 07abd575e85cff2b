// A thread of ours in another process, which calls functions there on request. It has its own
// stack, errno and dlerror, and holds none of the host's locks, so it may wait for any of them.
// Context: waits; never in a signal handler.
#pragma once

#include <absl/strings/string_view.h>

#include <array>
#include <cstdint>
#include <functional>

#include "base/status.h"
#include "cli/attach/native/machine.h"
#include "cli/attach/native/process_image.h"
#include "cli/attach/native/tracee.h"

namespace prof {

class GuestThread {
 public:
  static constexpr size_t kBufferSize = 256 << 10;

  explicit GuestThread(const ProcessImage& image) : image_(image) {}
  GuestThread(const GuestThread&) = delete;
  GuestThread& operator=(const GuestThread&) = delete;
  // The thread ends, and takes its memory along. If a call is under way, it does so afterwards.
  ~GuestThread();

  // Has `creator`, which was borrowed with `frame`, start the thread; and restores it.
  Status Start(Tracee& creator, uintptr_t frame, const Gadgets& gadgets);

  // Called again and again while a call is under way.
  void WhileWaiting(std::function<void()> work) { while_waiting_ = std::move(work); }

  // Copies up to kBufferSize bytes, and a NUL, over those put there before. Returns their address.
  uintptr_t Put(absl::string_view bytes);
  // Calls a function of libc. After one failure, all calls fail and return 0.
  uint64_t Call(absl::string_view name, const std::array<uint64_t, 4>& arguments = {});
  uint64_t Call(absl::string_view name, uintptr_t function,
                const std::array<uint64_t, 4>& arguments);

  // The thread's errno after the last call.
  int error() const { return static_cast<int>(mailbox_.error); }
  const Status& status() const { return status_; }

 private:
  Status Launch(Tracee& creator, uintptr_t frame, const Gadgets& gadgets);

  const ProcessImage& image_;
  Mailbox mailbox_;
  uintptr_t mailbox_address_ = 0;
  bool is_running_ = false;
  std::function<void()> while_waiting_ = [] {};
  Status status_;
};

}  // namespace prof
