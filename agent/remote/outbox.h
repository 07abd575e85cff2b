// Replies that wait for one client, so that whoever makes them never waits on its socket.
// Context: allocates; never in a signal handler. Threads: any may add, and one sends.
// When full: log messages are dropped. Whoever adds anything else watches bytes().
#pragma once

#include <absl/functional/function_ref.h>

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <string>

#include "base/log.h"
#include "base/status.h"

namespace prof {

class Outbox final : public Log {
 public:
  void Write(LogLevel level, absl::string_view message) override;
  // Takes encoded messages. Does nothing once it is closed.
  void Add(std::string messages);
  // The same for messages that are too many to hold. `make` runs on the thread that sends.
  using Maker = std::function<void(absl::FunctionRef<void(absl::string_view)> send)>;
  void AddMadeLater(Maker make);
  // Adds the last message, which says how the request ended.
  void Close(const Status& outcome);

  // Waits for messages until a deadline on the monotonic clock, and gives `send` all that are
  // there. False once nothing more will be sent: after the last message, or a failure.
  bool SendWaiting(absl::FunctionRef<Status(absl::string_view)> send, int64_t deadline_ns);
  // The client has gone. What is added from now on is thrown away.
  void Abandon();
  void AwaitSent(int64_t deadline_ns);

  bool closed() const;
  size_t bytes() const;

 private:
  struct Entry {
    std::string messages;
    Maker make;  // In their place, if it is set.

    size_t bytes() const { return make ? sizeof *this : messages.size(); }
  };

  void AddLocked(Entry entry);

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Entry> waiting_;
  size_t bytes_ = 0;  // With the one that is being sent.
  bool closed_ = false;
  bool abandoned_ = false;
};

}  // namespace prof
