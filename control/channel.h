// Unix sockets that never block past a deadline and never raise SIGPIPE, and messages on them.
// Context: allocates and waits; never in a signal handler. Threads: one at a time.
// Deadlines are on the monotonic clock.
#pragma once

#include <absl/strings/string_view.h>
#include <sys/socket.h>
#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "base/status.h"
#include "control/messages.h"

namespace prof {

// Before Linux 5.9 our descriptors are in the host's table, where the host may close one and reuse
// its number. So each use first checks that it is still the same file.
class CheckedDescriptor {
 public:
  explicit CheckedDescriptor(int descriptor);
  CheckedDescriptor(CheckedDescriptor&& other) noexcept
      : descriptor_(std::exchange(other.descriptor_, -1)), identity_(std::move(other.identity_)) {}
  CheckedDescriptor& operator=(CheckedDescriptor&&) = delete;
  ~CheckedDescriptor();

  // -1 if it is no longer ours.
  int get() const;

 private:
  int descriptor_;
  std::pair<dev_t, ino_t> identity_;
};

// Once pulled, it cuts short all waits that name it, for good. Its threads share one table.
class Interrupt {
 public:
  static StatusOr<Interrupt> Make();

  // The caller blocks SIGPIPE.
  void Pull() const;
  bool pulled() const;

 private:
  friend class Socket;
  Interrupt(int read_end, int write_end) : read_end_(read_end), write_end_(write_end) {}

  // A pipe, since CheckedDescriptor cannot tell one eventfd from another.
  CheckedDescriptor read_end_;
  CheckedDescriptor write_end_;
};

class Socket : public CheckedDescriptor {
 public:
  // Takes a descriptor that does not block.
  explicit Socket(int descriptor) : CheckedDescriptor(descriptor) {}

  // These two take an abstract name, without its NUL.
  static StatusOr<Socket> Listen(absl::string_view name);
  Status Connect(absl::string_view name) const;
  StatusOr<Socket> Accept() const;

  // Who made the other end, as this process's namespaces show them.
  StatusOr<ucred> Peer() const;
  // False if the deadline or the interrupt came first. `events` are those of poll().
  bool Await(int16_t events, int64_t deadline_ns, const Interrupt* interrupt = nullptr) const;
};

class Channel {
 public:
  // After `interrupt`, a call that would wait fails as if the other end had gone.
  Channel(Socket socket, size_t max_body_bytes, const Interrupt* interrupt = nullptr)
      : socket_(std::move(socket)), decoder_(max_body_bytes), interrupt_(interrupt) {}

  // Takes encoded messages.
  Status Send(absl::string_view bytes, int64_t deadline_ns);
  // Empty if the deadline came first. The error is EPIPE if the other end has gone.
  StatusOr<std::optional<Message>> Receive(int64_t deadline_ns);

 private:
  bool interrupted() const { return interrupt_ != nullptr && interrupt_->pulled(); }

  Socket socket_;
  MessageDecoder decoder_;
  const Interrupt* interrupt_;
};

}  // namespace prof
