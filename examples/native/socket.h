// A blocking TCP socket on loopback. Failures throw std::system_error.
#pragma once

#include <string>
#include <string_view>
#include <utility>

namespace example {

class Socket {
 public:
  // Port 0 picks a free one.
  static Socket Listen(int port);
  static Socket Connect(int port);

  Socket(Socket&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  ~Socket();

  int Port() const;
  Socket Accept() const;
  // Makes Accept() fail, in threads that already wait in it too.
  void StopListening() const;

  void Write(std::string_view text) const;
  // Reads until the peer closes, `end` (if not empty) has arrived, or a few KiB have.
  std::string ReadUntil(std::string_view end) const;

 private:
  explicit Socket(int fd) : fd_(fd) {}
  static Socket Open();
  void LimitReadTime() const;

  int fd_;
};

}  // namespace example
