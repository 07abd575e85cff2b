// Listens for `prof`, turns away strangers, and gives each client a thread.
// Context: never in a signal handler. Threads: any that has the host's descriptors.
// When full: further clients are told so. Never destroyed, since its threads run until the end.
#pragma once

#include <array>
#include <atomic>
#include <functional>
#include <mutex>
#include <optional>
#include <string>

#include "agent/remote/access.h"
#include "agent/remote/session.h"
#include "base/status.h"
#include "base/wakeup.h"
#include "host/own_thread.h"

namespace prof {

class ControlSocket {
 public:
  // `handle` runs on a thread that has the host's descriptors, for one request at a time.
  explicit ControlSocket(RequestHandler handle) : handle_(std::move(handle)) {}

  // Both are idempotent. The second fails where a socket is not known to be safe.
  Status Open() { return StartListener(std::nullopt); }
  Status OpenIfSafe(int filters_at_start) { return StartListener(filters_at_start); }

 private:
  static constexpr size_t kMostClients = 16;

  struct Client {
    std::atomic<bool> is_connected{false};
    OwnThread thread;
  };

  Status StartListener(std::optional<int> filters_at_start);
  void Listen(std::optional<int> filters_at_start);
  // False if it was turned away.
  bool Admit(Socket socket, const std::string& key);
  StatusOr<Sequel> HandOver(const ClientRequest& request, const std::shared_ptr<Outbox>& outbox);
  [[noreturn]] void RunCommands();

  const RequestHandler handle_;

  std::mutex open_mutex_;
  std::atomic<bool> is_open_{false};
  Status opening_;  // The listener's answer to Open().
  Wakeup opened_;
  OwnThread listener_;
  std::array<Client, kMostClients> clients_;

  // A thread inherits its creator's descriptors, so those that serve the socket cannot start a
  // recording, whose threads call the JVM. This one does it for them.
  std::mutex turn_mutex_;
  std::function<void()> command_;
  Wakeup command_given_;
  Wakeup command_done_;
  OwnThread commands_;
};

}  // namespace prof
