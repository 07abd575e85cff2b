#include "agent/remote/control_socket.h"

#include <absl/cleanup/cleanup.h>
#include <absl/strings/str_cat.h>
#include <poll.h>
#include <sys/random.h>
#include <unistd.h>

#include <algorithm>
#include <exception>
#include <utility>

#include "base/clock.h"

namespace prof {
namespace {

// Anyone can connect, and must not be able to keep a thread of the host's busy that way.
constexpr timespec kPauseAfterRefusal = {0, 2 * kMillisecond};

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

Status ControlSocket::StartListener(std::optional<int> filters_at_start) {
  const std::lock_guard lock(open_mutex_);
  if (is_open_.load()) return OkStatus();
  if (!commands_.running()) {
    Status status =
        commands_.Start("prof-command", Descriptors::kShared, [this] { RunCommands(); });
    if (!status.ok()) return status;
  }
  listener_.Join();
  Status status = listener_.Start(kListenerName, Descriptors::kPrivate,
                                  [=, this] { Listen(filters_at_start); });
  if (!status.ok()) return status;
  opened_.WaitUntil(INT64_MAX);
  return opening_;
}

void ControlSocket::Listen(std::optional<int> filters_at_start) {
  // Also when memory runs out.
  absl::Cleanup answer = [this] { opened_.Signal(); };
  opening_ = Failure("out of memory");
  const SandboxWatch watch;
  const Sandbox sandbox = watch.Read();
  const StatusOr<Socket> listener = ListenIfSafe(sandbox, filters_at_start);
  opening_ = listener.status();
  if (!listener.ok()) return;
  const Key key;
  is_open_.store(true);
  const absl::Cleanup close = [this] { is_open_.store(false); };
  std::move(answer).Invoke();

  while (listener->get() >= 0) {
    if (!listener->Await(POLLIN, INT64_MAX)) continue;
    // The host has shut itself in. Its filter may kill for what comes next, or, if that does not
    // apply to this thread, commands would be a way around it.
    if (watch.Read() != sandbox) return;
    StatusOr<Socket> socket = listener->Accept();
    if (!socket.ok() || !Admit(*std::move(socket), key.text())) {
      nanosleep(&kPauseAfterRefusal, nullptr);
    }
  }
}

bool ControlSocket::Admit(Socket socket, const std::string& key) {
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
  const Status status = client->thread.Start("prof-client", Descriptors::kCreators, [=, this] {
    const absl::Cleanup leave = [&] { client->is_connected.store(false); };
    Converse(std::move(*shared), key, std::bind_front(&ControlSocket::HandOver, this));
  });
  if (status.ok()) return true;
  client->is_connected.store(false);
  return Refuse(std::move(*shared), status.message());
}

StatusOr<Sequel> ControlSocket::HandOver(const ClientRequest& request,
                                         const std::shared_ptr<Outbox>& outbox) {
  StatusOr<Sequel> sequel = Failure("the process is out of memory");
  const std::lock_guard lock(turn_mutex_);
  command_ = [&] { sequel = handle_(request, outbox); };
  command_given_.Signal();
  command_done_.WaitUntil(INT64_MAX);
  return sequel;
}

void ControlSocket::RunCommands() {
  while (true) {
    if (!command_given_.WaitUntil(INT64_MAX)) continue;
    try {
      command_();
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the client is told.
    }
    command_done_.Signal();
  }
}

}  // namespace prof
