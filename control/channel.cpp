#include "control/channel.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "base/abstract_socket.h"
#include "base/clock.h"

namespace prof {
namespace {

constexpr int kSocketFlags = SOCK_CLOEXEC | SOCK_NONBLOCK;
constexpr int kBacklog = 64;

std::pair<dev_t, ino_t> IdentityOf(int descriptor) {
  struct stat about{};
  fstat(descriptor, &about);
  return {about.st_dev, about.st_ino};
}

Status Gone() { return Status("the other end has gone", EPIPE); }

}  // namespace

CheckedDescriptor::CheckedDescriptor(int descriptor)
    : descriptor_(descriptor), identity_(IdentityOf(descriptor)) {}

CheckedDescriptor::~CheckedDescriptor() {
  if (get() >= 0) close(descriptor_);
}

int CheckedDescriptor::get() const {
  return descriptor_ >= 0 && IdentityOf(descriptor_) == identity_ ? descriptor_ : -1;
}

StatusOr<Interrupt> Interrupt::Make() {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC | O_NONBLOCK) != 0) return ErrnoToStatus(errno, "pipe");
  return Interrupt(ends[0], ends[1]);
}

void Interrupt::Pull() const {
  [[maybe_unused]] const ssize_t written = write(write_end_.get(), "", 1);
}

bool Interrupt::pulled() const {
  pollfd wanted{.fd = read_end_.get(), .events = POLLIN};
  const timespec no_wait{};
  return wanted.fd < 0 || ppoll(&wanted, 1, &no_wait, nullptr) > 0;
}

StatusOr<Socket> Socket::Listen(absl::string_view name) {
  const int descriptor = socket(AF_UNIX, SOCK_STREAM | kSocketFlags, 0);
  if (descriptor < 0) return ErrnoToStatus(errno, "socket");
  Socket opened(descriptor);
  if (const int error = AttachToName(bind, descriptor, name)) return ErrnoToStatus(error, "bind");
  if (listen(descriptor, kBacklog) != 0) return ErrnoToStatus(errno, "listen");
  return opened;
}

Status Socket::Connect(absl::string_view name) const {
  return ErrnoToStatus(AttachToName(connect, get(), name), "connect");
}

StatusOr<Socket> Socket::Accept() const {
  const int descriptor = accept4(get(), nullptr, nullptr, kSocketFlags);
  if (descriptor < 0) return ErrnoToStatus(errno, "accept");
  return Socket(descriptor);
}

StatusOr<ucred> Socket::Peer() const {
  ucred peer{};
  socklen_t length = sizeof peer;
  if (getsockopt(get(), SOL_SOCKET, SO_PEERCRED, &peer, &length) != 0) {
    return ErrnoToStatus(errno, "cannot tell who is at the other end");
  }
  return peer;
}

bool Socket::Await(int16_t events, int64_t deadline_ns, const Interrupt* interrupt) const {
  while (true) {
    std::array wanted = {
        pollfd{.fd = get(), .events = events},
        pollfd{.fd = interrupt != nullptr ? interrupt->read_end_.get() : -1, .events = POLLIN}};
    if (wanted[0].fd < 0) return true;  // The next call fails, and says so.
    if (interrupt != nullptr && wanted[1].fd < 0) return false;
    const timespec wait = ToTimespec(std::max<int64_t>(deadline_ns - MonotonicNanos(), 0));
    const int ready = ppoll(wanted.data(), wanted.size(), &wait, nullptr);
    if (ready >= 0 || errno != EINTR) return ready != 0 && wanted[1].revents == 0;
  }
}

Status Channel::Send(absl::string_view bytes, int64_t deadline_ns) {
  while (!bytes.empty()) {
    const ssize_t sent = send(socket_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (sent >= 0) {
      bytes.remove_prefix(sent);
    } else if (errno != EAGAIN && errno != EINTR) {
      return Gone();
    } else if (!socket_.Await(POLLOUT, deadline_ns, interrupt_)) {
      return interrupted() ? Gone() : Status("the other end does not read", ETIMEDOUT);
    }
  }
  return OkStatus();
}

StatusOr<std::optional<Message>> Channel::Receive(int64_t deadline_ns) {
  while (true) {
    StatusOr<std::optional<Message>> message = decoder_.Next();
    if (!message.ok() || message->has_value()) return message;
    if (!socket_.Await(POLLIN, deadline_ns, interrupt_)) {
      if (interrupted()) return Gone();
      return std::nullopt;
    }
    std::array<char, size_t{16} << 10> bytes;
    const ssize_t received = recv(socket_.get(), bytes.data(), bytes.size(), 0);
    if (received > 0) {
      decoder_.Add({bytes.data(), static_cast<size_t>(received)});
    } else if (received == 0 || (errno != EAGAIN && errno != EINTR)) {
      return Gone();
    }
  }
}

}  // namespace prof
