#include "cli/live/connection.h"

#include <absl/strings/match.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <set>
#include <utility>
#include <vector>

#include "base/clock.h"
#include "cli/attach/load_agent.h"
#include "cli/attach/namespaces.h"
#include "cli/attach/other_process.h"

namespace prof {
namespace {

constexpr int64_t kHelloWait = 10 * kSecond;
// A preloaded agent listens once its process is a second old.
constexpr int64_t kYoungAgentWait = 1500 * kMillisecond;
constexpr useconds_t kRetryMicros = 50'000;

Status NoSocket() { return Status("no control socket answers", ENOENT); }

Status Busy() { return Status("too many clients are waiting for its profiler; try again", EAGAIN); }

bool HasThread(const Target& target, absl::string_view name) {
  const std::vector<std::string> names = ThreadNamesOf(target.pid);
  return std::find(names.begin(), names.end(), name) != names.end();
}

// Anyone may have made one of these.
std::set<std::string> SocketNamesFor(const Target& target) {
  const std::string wanted = absl::StrCat("@", kSocketPrefix, target.inner_pid, ".");
  const std::string table = ReadProc(target.pid, "net/unix");
  std::set<std::string> names;
  for (const absl::string_view word : absl::StrSplit(table, absl::ByAnyChar(" \n"))) {
    if (absl::StartsWith(word, wanted)) names.emplace(word.substr(1));
  }
  return names;
}

// Empty unless the kernel lets us inspect the process.
std::string KeyOf(const Target& target) {
  for (const pid_t tid : ListIds(ProcPath(target.pid, "task"))) {
    const std::string task = absl::StrCat("task/", tid);
    if (!absl::StartsWith(ReadProc(target.pid, task + "/comm"), kListenerName)) continue;
    const std::string folder = ProcPath(target.pid, task + "/fd");
    for (const int descriptor : ListIds(folder)) {
      std::array<char, 128> link{};
      const std::string path = absl::StrCat(folder, "/", descriptor);
      if (readlink(path.c_str(), link.data(), link.size() - 1) < 0) continue;
      const absl::string_view name = absl::StripPrefix(link.data(), "/memfd:");
      if (absl::StartsWith(name, kKeyPrefix)) return std::string(name.substr(0, name.find(' ')));
    }
  }
  return {};
}

// The user is the one who began to listen, so it may be a root that the process has since left.
bool IsTarget(const ucred& peer, const Target& target) {
  if (peer.pid != target.pid) return false;
  if (peer.uid == target.uid || peer.uid == 0) return true;
  const std::string map = ReadProc(target.pid, "uid_map");
  const std::vector<absl::string_view> fields = absl::StrSplit(map, ' ', absl::SkipEmpty());
  uid_t its_root = 0;
  return fields.size() > 2 && fields[0] == "0" && absl::SimpleAtoi(fields[1], &its_root) &&
         peer.uid == its_root;
}

StatusOr<Channel> Greet(Socket socket, const std::string& key) {
  Channel channel(std::move(socket), kMaxReplyBytes);
  const StatusOr<std::optional<Message>> hello = channel.Receive(MonotonicNanos() + kHelloWait);
  if (!hello.ok()) return hello.status().error() == EPIPE ? NoSocket() : hello.status();
  if (!hello->has_value()) {
    return Failure("its profiler does not answer; if the process is stopped, let it continue");
  }
  if ((*hello)->type != MessageType::kHello) return Status((*hello)->body, EACCES);
  // If this fails, so does the request.
  channel.Send(EncodeMessage(MessageType::kKey, key), MonotonicNanos() + kHelloWait).IgnoreError();
  return channel;
}

StatusOr<Channel> ConnectTo(const std::string& name, const Target& target, bool as_its_user) {
  const std::string key = KeyOf(target);
  const StatusOr<Descriptor> near = UnixSocketNear(target, SOCK_STREAM | SOCK_NONBLOCK);
  if (!near.ok()) return near.status();
  Socket socket(fcntl(near->get(), F_DUPFD_CLOEXEC, 0));
  const auto connect = [&] { return socket.Connect(name); };
  const Status connected = as_its_user ? AsUserOf(target, connect) : connect();
  if (connected.error() == EAGAIN && HasThread(target, kListenerName)) return Busy();
  if (!connected.ok()) return NoSocket();
  const StatusOr<ucred> peer = socket.Peer();
  if (!peer.ok() || !IsTarget(*peer, target)) return NoSocket();
  return Greet(std::move(socket), key);
}

// The error is ENOENT if there is nobody to refuse us.
StatusOr<Channel> ConnectOnce(const Target& target) {
  Status failure = NoSocket();
  for (const std::string& name : SocketNamesFor(target)) {
    StatusOr<Channel> channel = ConnectTo(name, target, /*as_its_user=*/false);
    // In a user namespace that does not map root, root is a stranger.
    if (channel.status().error() == EACCES && geteuid() == 0 && target.uid != 0) {
      return ConnectTo(name, target, /*as_its_user=*/true);
    }
    if (channel.status().error() == EAGAIN) {
      failure = channel.status();  // It may not be the target's, so the others are tried too.
    } else if (channel.status().error() != ENOENT) {
      return channel;
    }
  }
  return failure;
}

// Waits for room in a full backlog.
StatusOr<Channel> Connect(const Target& target) {
  const int64_t deadline_ns = MonotonicNanos() + kHelloWait;
  while (true) {
    StatusOr<Channel> channel = ConnectOnce(target);
    if (channel.status().error() != EAGAIN || MonotonicNanos() > deadline_ns) return channel;
    usleep(kRetryMicros);
  }
}

StatusOr<Channel> Named(const Target& target, StatusOr<Channel> channel) {
  if (channel.ok()) return channel;
  return Failure(absl::StrCat("process ", Describe(target), ": ", channel.status().message()));
}

}  // namespace

// A thread has its name only once it has run, which the listener has when the socket is open.
bool HasAgent(const Target& target) {
  return std::ranges::any_of(ThreadNamesOf(target.pid), [](const std::string& name) {
    return name == kListenerName || name == kCommandThreadName || name == kCollectorName ||
           name == kWriterName;
  });
}

StatusOr<Channel> ConnectToAgent(const Target& target, const std::string& library, Log& log) {
  const int64_t deadline_ns = MonotonicNanos() + kYoungAgentWait;
  while (true) {
    StatusOr<Channel> channel = Connect(target);
    if (channel.status().error() != ENOENT) return Named(target, std::move(channel));
    if (MonotonicNanos() > deadline_ns || !HasThread(target, kCollectorName)) break;
    usleep(kRetryMicros);
  }
  const StatusOr<std::string> path = FindLibrary(library);
  if (!path.ok()) return path.status();
  if (const Status loaded = LoadAgent(target, *path, "listen", log); !loaded.ok()) return loaded;
  return Named(target, Connect(target));
}

}  // namespace prof
