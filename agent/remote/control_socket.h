// Listens for `prof`, turns away strangers, and gives each client a thread. Carries out no command
// while a thread of the host has fewer rights than one of ours.
// Context: never in a signal handler. Threads: any that has the host's descriptors.
// When full: further clients are told so. Destroy it only once Close() has ended its threads.
#pragma once

#include <array>
#include <atomic>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <optional>
#include <string>

#include "agent/remote/access.h"
#include "agent/remote/session.h"
#include "base/log.h"
#include "base/status.h"
#include "base/wakeup.h"
#include "host/own_thread.h"

namespace prof {

class ControlSocket {
 public:
  // `handle` runs on a thread that has the host's descriptors, for one request at a time.
  explicit ControlSocket(RequestHandler handle) : handle_(std::move(handle)) {}

  // To be called before the host runs on, if opening is put off: some ways of giving up rights can
  // only be seen as they happen. `log` is told of the first command that is refused for that.
  void WatchHost(Log& log);

  // Both are idempotent. The second fails where a socket is not known to be safe.
  Status Open() { return StartListener(std::nullopt); }
  Status OpenIfSafe(int filters_at_start) { return StartListener(filters_at_start); }

  // Drops the clients, and ends and joins all of the socket's threads. Returns whether it was open.
  // A command that is under way is waited for, but only until the deadline: the threads then end
  // after it, and opening fails until they have. Not for the socket's own threads.
  bool Close(int64_t deadline_ns);

 private:
  static constexpr size_t kMostClients = 16;

  struct Client {
    std::atomic<bool> is_connected{false};
    OwnThread thread;
  };

  // What the threads with the private table share.
  struct Post {
    bool HasNewFilter() const { return watch.Read().on_this_thread != filters; }

    const Interrupt& interrupt;
    const SandboxWatch& watch;
    const std::string& key;
    std::optional<int> filters;  // On the listener, when it began.
    Rights accepted;             // The host may have as little as this, whatever we have.
  };

  Status StartListener(std::optional<int> filters_at_start);
  // They are left running if they have not ended by the deadline.
  void EndThreads(std::unique_lock<std::mutex>& lock, int64_t deadline_ns);
  void Listen(std::optional<int> filters_at_start, bool is_first_contact);
  void AcceptClients(Socket listener, const Post& post);
  // False if it was turned away.
  bool Admit(Socket socket, const Post& post);
  StatusOr<Sequel> HandOver(const Post& post, const ClientRequest& request,
                            const std::shared_ptr<Outbox>& outbox);
  // These two need the turn.
  Status CheckRights(const Post& post);
  void RunOnCommandThread(std::function<void()> command);
  void RunCommands();
  void EndCommands();

  const RequestHandler handle_;
  std::atomic<Log*> log_{nullptr};

  std::mutex mutex_;  // For opening and closing. Never held while a command is waited for.
  std::condition_variable ended_;
  bool has_ended_ = false;  // Both threads below are about to return.
  std::atomic<bool> is_open_{false};
  std::atomic<bool> is_closing_{false};
  Status opening_;  // The listener's answer to Open().
  Wakeup opened_;
  Wakeup close_asked_;
  OwnThread listener_;
  std::array<Client, kMostClients> clients_;

  // A thread inherits its creator's descriptors, so those that serve the socket cannot start a
  // recording, whose threads call the JVM. This one does it for them.
  std::mutex turn_mutex_;
  bool has_logged_refusal_ = false;
  std::function<void()> command_;  // An empty one ends the thread.
  Wakeup command_given_;
  Wakeup command_done_;
  OwnThread commands_;
};

}  // namespace prof
