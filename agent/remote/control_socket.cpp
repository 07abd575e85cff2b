#include "agent/remote/control_socket.h"

#include <absl/cleanup/cleanup.h>
#include <absl/strings/str_cat.h>
#include <poll.h>
#include <sys/random.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <exception>
#include <utility>

#include "base/clock.h"
#include "host/confinement.h"

namespace prof {
namespace {

// Anyone can connect, and must not be able to keep a thread of the host's busy that way.
constexpr timespec kPauseAfterRefusal = {0, 2 * kMillisecond};
constexpr int64_t kReopenWait = kSecond;
constexpr int64_t kLongestWait = 3600 * kSecond;  // A longer one could overflow.

std::string NewSocketName() {
  // The time is a poor secret, but it costs only the socket if someone guesses it.
  auto secret = static_cast<uint64_t>(EpochNanos());
  [[maybe_unused]] const ssize_t filled = getrandom(&secret, sizeof secret, GRND_NONBLOCK);
  return absl::StrCat(kSocketPrefix, getpid(), ".", absl::Hex(secret, absl::kZeroPad16));
}

StatusOr<Socket> ListenIfSafe(const Sandbox& sandbox, std::optional<int> filters_at_start) {
  if (filters_at_start) {
    const std::string risk = WhyListeningIsRisky(sandbox, FiltersOfContainer(), *filters_at_start);
    if (!risk.empty()) return Failure(risk);
  }
  return Socket::Listen(NewSocketName());
}

bool Refuse(Socket socket, absl::string_view why) {
  Channel(std::move(socket), 0).Send(EncodeMessage(MessageType::kFailed, why), 0).IgnoreError();
  return false;
}

}  // namespace

void ControlSocket::WatchHost(Log& log) {
  log_.store(&log);
  WatchForLandlock();
}

Status ControlSocket::StartListener(std::optional<int> filters_at_start) {
  WatchForLandlock();
  std::unique_lock lock(mutex_);
  if (is_open_.load()) return OkStatus();
  // The caller may be the command thread, or hold what that waits for.
  EndThreads(lock, MonotonicNanos() + (is_closing_.load() ? 0 : kReopenWait));
  if (is_open_.load()) return OkStatus();  // Another thread was quicker.
  if (commands_.running()) return Failure("the last one is still closing; try again");

  // Whoever attaches to a host whose threads differ already has chosen to.
  const bool is_first_contact = !filters_at_start && OwnThreadCount() == (OnOwnThread() ? 1 : 0);
  opening_ = commands_.Start(kCommandThreadName, Descriptors::kShared, [this] { RunCommands(); });
  if (!opening_.ok()) return opening_;
  opening_ = Failure("out of memory");
  const Status started = listener_.Start(kListenerName, Descriptors::kPrivate, [=, this] {
    // Also when memory runs out.
    const absl::Cleanup end = [this] { EndCommands(); };
    Listen(filters_at_start, is_first_contact);
  });
  if (started.ok()) {
    opened_.WaitUntil(INT64_MAX);
  } else {
    opening_ = started;
    EndCommands();
  }
  Status status = opening_;
  if (!status.ok()) EndThreads(lock, MonotonicNanos() + kReopenWait);
  return status;
}

bool ControlSocket::Close(int64_t deadline_ns) {
  std::unique_lock lock(mutex_);
  const bool was_open = is_open_.exchange(false);
  EndThreads(lock, deadline_ns);
  return was_open;
}

void ControlSocket::EndThreads(std::unique_lock<std::mutex>& lock, int64_t deadline_ns) {
  if (!commands_.running()) return;
  if (!is_closing_.exchange(true)) close_asked_.Signal();
  const std::chrono::nanoseconds wait(std::min(deadline_ns - MonotonicNanos(), kLongestWait));
  ended_.wait_for(lock, wait, [this] { return has_ended_ || !is_closing_.load(); });
  if (!std::exchange(has_ended_, false)) return;  // Too late, or another thread has joined them.
  listener_.Join();
  commands_.Join();
  close_asked_.WaitUntil(0);  // A listener that failed has not taken it.
  is_closing_.store(false);
}

void ControlSocket::Listen(std::optional<int> filters_at_start, bool is_first_contact) {
  absl::Cleanup answer = [this] { opened_.Signal(); };
  const SandboxWatch watch;
  const Sandbox sandbox = watch.Read();
  StatusOr<Socket> listener = ListenIfSafe(sandbox, filters_at_start);
  const StatusOr<Interrupt> interrupt = listener.ok() ? Interrupt::Make() : listener.status();
  if (!interrupt.ok()) {
    opening_ = interrupt.status();
    return;
  }
  const Key key;
  const Post post{*interrupt, watch, key.text(), sandbox.on_this_thread,
                  is_first_contact ? watch.ReadAllThreads().host : Rights{}};

  // Only a thread with this descriptor table can wake those that poll. A signal would do without
  // one, but a signalfd wakes its thread for every sample, and a handler is the host's to replace.
  OwnThread waker;
  opening_ = waker.Start("prof-waker", Descriptors::kCreators, [&] {
    close_asked_.WaitUntil(INT64_MAX);
    interrupt->Pull();
  });
  if (!opening_.ok()) return;
  const absl::Cleanup end = [&] {
    is_open_.store(false);
    waker.Join();
    for (Client& client : clients_) client.thread.Join();
  };
  is_open_.store(true);
  std::move(answer).Invoke();
  AcceptClients(*std::move(listener), post);
}

void ControlSocket::AcceptClients(Socket listener, const Post& post) {
  while (listener.get() >= 0 && listener.Await(POLLIN, INT64_MAX, &post.interrupt)) {
    if (post.HasNewFilter()) return;  // It may kill for what comes next.
    StatusOr<Socket> socket = listener.Accept();
    if (!socket.ok() || !Admit(*std::move(socket), post)) nanosleep(&kPauseAfterRefusal, nullptr);
  }
}

bool ControlSocket::Admit(Socket socket, const Post& post) {
  const StatusOr<ucred> peer = socket.Peer();
  if (!peer.ok()) return false;
  // Read each time, since the host may have changed its user.
  if (!MayCommand(peer->uid, Owner::Read())) {
    return Refuse(
        std::move(socket),
        "only the process's own user and root may use its profiler; run prof as one of them");
  }
  auto* const client = std::find_if(clients_.begin(), clients_.end(),
                                    [](const Client& one) { return !one.is_connected.load(); });
  if (client == clients_.end()) {
    return Refuse(
        std::move(socket),
        absl::StrCat(kMostClients, " other commands are connected, which is the limit; try again"));
  }
  client->thread.Join();
  client->is_connected.store(true);
  const auto shared = std::make_shared<Socket>(std::move(socket));
  const Status status =
      client->thread.Start("prof-client", Descriptors::kCreators, [=, this, &post] {
        const absl::Cleanup leave = [&] { client->is_connected.store(false); };
        Converse(std::move(*shared), post.interrupt, post.key,
                 std::bind_front(&ControlSocket::HandOver, this, std::cref(post)));
      });
  if (status.ok()) return true;
  client->is_connected.store(false);
  return Refuse(std::move(*shared), status.message());
}

StatusOr<Sequel> ControlSocket::HandOver(const Post& post, const ClientRequest& request,
                                         const std::shared_ptr<Outbox>& outbox) {
  StatusOr<Sequel> sequel = Failure("the process is out of memory");
  const std::lock_guard lock(turn_mutex_);
  if (is_closing_.load()) return Failure("the control socket is closing; try again");
  if (const Status status = CheckRights(post); !status.ok()) return status;
  RunOnCommandThread([&] { sequel = handle_(request, outbox); });
  return sequel;
}

// For each command rather than each connection, which may be older than the host's sandbox.
Status ControlSocket::CheckRights(const Post& post) {
  // Looking further, or logging, would open files.
  if (post.HasNewFilter()) {
    return Failure("the process has just put a seccomp filter on all its threads; try again");
  }
  auto [host, ours] = post.watch.ReadAllThreads();
  ours.Narrow(post.accepted);
  const absl::string_view change = WhatSetsApart(host, ours);
  if (change.empty()) return OkStatus();
  const std::string why =
      absl::StrCat("commands are refused, because a thread of the process has ", change,
                   ", which does not bind the profiler's threads; to use prof, load the library "
                   "only after that");
  if (Log* const log = log_.load(); log != nullptr && !std::exchange(has_logged_refusal_, true)) {
    RunOnCommandThread([&] { log->Warn(why); });
  }
  return Failure(why);
}

void ControlSocket::RunOnCommandThread(std::function<void()> command) {
  command_ = std::move(command);
  command_given_.Signal();
  command_done_.WaitUntil(INT64_MAX);
}

void ControlSocket::RunCommands() {
  while (true) {
    if (!command_given_.WaitUntil(INT64_MAX)) continue;
    if (!command_) break;
    try {
      command_();
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the client is told.
    }
    command_done_.Signal();
  }
  const std::lock_guard lock(mutex_);
  has_ended_ = true;
  ended_.notify_all();
}

// No client is left by now.
void ControlSocket::EndCommands() {
  command_ = nullptr;
  command_given_.Signal();
}

}  // namespace prof
