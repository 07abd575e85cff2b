#include "cli/attach/jvm_socket.h"

#include <absl/strings/str_cat.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>

#include "base/clock.h"
#include "cli/attach/guest_file.h"
#include "cli/attach/jvm_state.h"
#include "cli/attach/namespaces.h"
#include "cli/attach/signals_held.h"

namespace prof {
namespace {

constexpr int64_t kPatience = 10 * kSecond;
constexpr int64_t kRivalPatience = 2 * kSecond;
// How long a JVM may take to look for the file that goes with SIGQUIT.
constexpr int64_t kTimeToLook = kSecond;

// Stops early if the target ends or, once `hold_ns` have passed, if the user has interrupted.
Status WaitUntil(const Target& target, int64_t patience_ns, absl::FunctionRef<bool()> is_done,
                 int64_t hold_ns = 0) {
  const int64_t begin_ns = MonotonicNanos();
  const int64_t deadline_ns = begin_ns + patience_ns;
  for (int64_t pause_ns = kMillisecond; !is_done() && MonotonicNanos() < deadline_ns;
       pause_ns = std::min(2 * pause_ns, 100 * kMillisecond)) {
    if (Status alive = CheckAlive(target); !alive.ok()) return alive;
    if (MonotonicNanos() >= begin_ns + hold_ns && IsInterrupted())
      return Status("interrupted", EINTR);
    const timespec pause = ToTimespec(pause_ns);
    nanosleep(&pause, nullptr);
  }
  return OkStatus();
}

StatusOr<Descriptor> OpenTmpOf(const Target& target) {
  const StatusOr<Descriptor> root = OpenRootOf(target);
  if (!root.ok()) return root.status();
  Descriptor tmp = OpenUnder(*root, "/tmp");
  if (!tmp) return JvmFailure(target, "has no /tmp for its attach socket; mount a tmpfs there");
  return tmp;
}

std::string SocketName(const Target& target) { return absl::StrCat(".java_pid", target.inner_pid); }

Status Impostor(const Target& target, absl::string_view name, absl::string_view why) {
  return JvmFailure(target, absl::StrCat("cannot be reached, since /tmp/", name, " ", why,
                                         "; remove it, or give the JVM a /tmp of its own"));
}

// An O_PATH descriptor, or none if the file is missing.
StatusOr<Descriptor> FindOwnFile(const Target& target, const Descriptor& tmp,
                                 const std::string& name, mode_t type) {
  Descriptor file(openat(tmp.get(), name.c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC));
  struct stat about{};
  if (fstat(file.get(), &about) != 0) return Descriptor();
  if ((about.st_mode & S_IFMT) != type) {
    return Impostor(target, name, type == S_IFSOCK ? "is not a socket" : "is not a plain file");
  }
  if (about.st_uid != target.uid) {
    return Impostor(target, name, absl::StrCat("belongs to user ", about.st_uid));
  }
  return file;
}

// No descriptor if nothing listens.
StatusOr<Descriptor> TryToConnect(const Target& target, const Descriptor& tmp) {
  const StatusOr<Descriptor> file = FindOwnFile(target, tmp, SocketName(target), S_IFSOCK);
  if (!file.ok()) return file.status();
  if (!*file) return Descriptor();

  Descriptor connection(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const timeval patience{.tv_sec = kPatience / kSecond};
  setsockopt(connection.get(), SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
  sockaddr_un address{.sun_family = AF_UNIX};
  PathTo(*file).copy(address.sun_path, sizeof address.sun_path - 1);
  const Status connected = AsUserOf(target, [&] {
    const int result =
        connect(connection.get(), reinterpret_cast<sockaddr*>(&address), sizeof address);
    return ErrnoToStatus(result == 0 ? 0 : errno, "cannot connect to the JVM's attach socket");
  });
  if (connected.error() == ECONNREFUSED) return Descriptor();  // An earlier process left it.
  if (!connected.ok()) return connected;

  ucred peer{};
  socklen_t size = sizeof peer;
  getsockopt(connection.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size);
  if (peer.pid != target.pid) {
    return Impostor(target, SocketName(target), absl::StrCat("is served by process ", peer.pid));
  }
  if (Status alive = CheckAlive(target); !alive.ok()) return alive;
  return connection;
}

StatusOr<Descriptor> AwaitSocket(const Target& target, const Descriptor& tmp, int64_t patience_ns,
                                 int64_t hold_ns = 0) {
  StatusOr<Descriptor> connection;
  const auto is_settled = [&] {
    connection = TryToConnect(target, tmp);
    return !connection.ok() || *connection;
  };
  const Status waited = WaitUntil(target, patience_ns, is_settled, hold_ns);
  if (!waited.ok()) return waited;
  return connection;
}

Status CheckMayWake(const Target& target, const Descriptor& tmp) {
  if (const Status status = CheckMaySignal(InspectJvm(target)); !status.ok()) {
    return JvmFailure(target, status.message());
  }
  return AsUserOf(target, [&] {
    if (faccessat(tmp.get(), ".", W_OK, AT_EACCESS) == 0) return OkStatus();
    return JvmFailure(target,
                      "cannot write in its /tmp, where its attach socket goes; mount a tmpfs "
                      "there, or start it with -agentpath:libprof.so=listen");
  });
}

Status SendSigquit(const Target& target) {
  // The handle comes first: if the process is ours after that, so is the handle.
  const Descriptor handle(static_cast<int>(syscall(SYS_pidfd_open, target.pid, 0)));
  if (Status alive = CheckAlive(target); !alive.ok()) return alive;
  const long result = handle ? syscall(SYS_pidfd_send_signal, handle.get(), SIGQUIT, nullptr, 0)
                             : kill(target.pid, SIGQUIT);  // Before Linux 5.3.
  return ErrnoToStatus(result == 0 ? 0 : errno, absl::StrCat("cannot signal ", Describe(target)));
}

// A JVM that gets SIGQUIT opens its socket if it finds this file, and otherwise prints its threads.
StatusOr<Descriptor> WakeAndConnect(const Target& target, const Descriptor& tmp) {
  if (Status status = CheckMayWake(target, tmp); !status.ok()) return status;
  const std::string name = absl::StrCat(".attach_pid", target.inner_pid);
  GuestFile request(target, tmp, name);
  const Status created = request.Create("");
  const bool has_rival = created.error() == EEXIST;  // Another tool is attaching, or once died so.
  if (!created.ok() && !has_rival) return created;
  if (has_rival) {
    if (const auto file = FindOwnFile(target, tmp, name, S_IFREG); !file.ok()) return file.status();
  }
  StatusOr<Descriptor> connection = AwaitSocket(target, tmp, has_rival ? kRivalPatience : 0);
  if (!connection.ok() || *connection) return connection;

  if (Status sent = SendSigquit(target); !sent.ok()) return sent;
  connection = AwaitSocket(target, tmp, kPatience, kTimeToLook);
  if (!connection.ok() || *connection) return connection;
  return JvmFailure(target, absl::StrCat("did not open its attach socket in ", kPatience / kSecond,
                                         " seconds; it may be frozen or hung, or have "
                                         "-XX:+DisableAttachMechanism in a file of options"));
}

}  // namespace

StatusOr<Descriptor> ConnectToJvm(const Target& target) {
  const StatusOr<Descriptor> tmp = OpenTmpOf(target);
  if (!tmp.ok()) return tmp.status();
  JvmState jvm;
  const Status waited = WaitUntil(target, kPatience, [&] {
    jvm = InspectJvm(target);
    return jvm.has_started || !CheckAllowsAttach(jvm).ok();
  });
  if (!waited.ok()) return waited;
  if (const Status status = CheckAllowsAttach(jvm); !status.ok()) {
    return JvmFailure(target, status.message());
  }
  // The listener's thread is there a moment before its socket.
  StatusOr<Descriptor> connection = AwaitSocket(target, *tmp, jvm.has_listener ? kSecond : 0);
  if (!connection.ok() || *connection) return connection;
  return WakeAndConnect(target, *tmp);
}

Status CheckJvmAttach(const Target& target) {
  const StatusOr<Descriptor> tmp = OpenTmpOf(target);
  if (!tmp.ok()) return tmp.status();
  const JvmState jvm = InspectJvm(target);
  if (const Status status = CheckAllowsAttach(jvm); !status.ok()) {
    return JvmFailure(target, status.message());
  }
  const StatusOr<Descriptor> file = FindOwnFile(target, *tmp, SocketName(target), S_IFSOCK);
  if (!file.ok()) return file.status();
  return *file && jvm.has_listener ? AsUserOf(target, OkStatus) : CheckMayWake(target, *tmp);
}

Status JvmFailure(const Target& target, absl::string_view what, int error) {
  return Status(absl::StrCat("the JVM ", Describe(target), " ", what), error);
}

}  // namespace prof
