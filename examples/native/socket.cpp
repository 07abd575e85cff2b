#include "examples/native/socket.h"

#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

namespace example {
namespace {

constexpr int kBacklog = 64;
constexpr size_t kMaxMessageBytes = 8192;
constexpr timeval kReadTimeout = {.tv_sec = 30};

template <typename Result>
Result Check(Result result, const char* call) {
  if (result < 0) throw std::system_error(errno, std::generic_category(), call);
  return result;
}

sockaddr_in Loopback(int port) {
  return {.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

}  // namespace

Socket Socket::Open() { return Socket(Check(socket(AF_INET, SOCK_STREAM, 0), "socket")); }

Socket Socket::Listen(int port) {
  Socket listener = Open();
  int on = 1;
  Check(setsockopt(listener.fd_, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on), "setsockopt");
  sockaddr_in address = Loopback(port);
  Check(bind(listener.fd_, reinterpret_cast<sockaddr*>(&address), sizeof address), "bind");
  Check(listen(listener.fd_, kBacklog), "listen");
  return listener;
}

Socket Socket::Connect(int port) {
  Socket client = Open();
  sockaddr_in address = Loopback(port);
  Check(connect(client.fd_, reinterpret_cast<sockaddr*>(&address), sizeof address), "connect");
  client.LimitReadTime();
  return client;
}

Socket::~Socket() {
  if (fd_ >= 0) close(fd_);
}

int Socket::Port() const {
  sockaddr_in address{};
  socklen_t size = sizeof address;
  Check(getsockname(fd_, reinterpret_cast<sockaddr*>(&address), &size), "getsockname");
  return ntohs(address.sin_port);
}

Socket Socket::Accept() const {
  Socket peer(Check(accept(fd_, nullptr, nullptr), "accept"));
  peer.LimitReadTime();
  return peer;
}

void Socket::StopListening() const { shutdown(fd_, SHUT_RDWR); }

void Socket::LimitReadTime() const {
  Check(setsockopt(fd_, SOL_SOCKET, SO_RCVTIMEO, &kReadTimeout, sizeof kReadTimeout), "setsockopt");
}

void Socket::Write(std::string_view text) const {
  while (!text.empty()) {
    ssize_t size = TEMP_FAILURE_RETRY(send(fd_, text.data(), text.size(), MSG_NOSIGNAL));
    text.remove_prefix(Check(size, "send"));
  }
}

std::string Socket::ReadUntil(std::string_view end) const {
  std::string text;
  while (text.size() < kMaxMessageBytes && (end.empty() || text.find(end) == std::string::npos)) {
    char buffer[512];
    ssize_t size = Check(TEMP_FAILURE_RETRY(recv(fd_, buffer, sizeof buffer, 0)), "recv");
    if (size == 0) break;
    text.append(buffer, size);
  }
  return text;
}

}  // namespace example
