#include "cli/attach/namespaces.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_split.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <climits>
#include <future>
#include <vector>

#include "base/proc_text.h"
#include "base/retry.h"
#include "cli/attach/other_process.h"

namespace prof {
namespace {

Status NeedsRoot(const Target& target, absl::string_view obstacle) {
  return Status(absl::StrCat("process ", Describe(target), " ", obstacle, "; run prof as ",
                             target.uid == geteuid() || target.uid == 0 ? "" : "that user or as ",
                             geteuid() == 0 ? "root with all capabilities" : "root"),
                EPERM);
}

std::string RunsAs(const Target& target) {
  return absl::StrCat("runs as user ", target.uid, " and group ", target.gid);
}

std::vector<gid_t> GroupsOf(pid_t pid) {
  std::vector<gid_t> groups;
  const std::string status = ReadProc(pid, "status");
  for (const absl::string_view word : absl::StrSplit(StatusField(status, "Groups"), ' ')) {
    if (gid_t group = 0; absl::SimpleAtoi(word, &group)) groups.push_back(group);
  }
  return groups;
}

// libc's functions would change every thread. The real user stays, so that the target's user gains
// no right to signal or trace us.
bool SwitchThisThreadTo(const Target& target) {
  const std::vector<gid_t> groups = GroupsOf(target.pid);
  syscall(SYS_setgroups, groups.size(), groups.data());  // A user namespace may forbid it.
  return syscall(SYS_setresgid, -1, target.gid, -1) == 0 &&
         syscall(SYS_setresuid, -1, target.uid, -1) == 0;
}

// True too if that cannot be told.
bool SharesNamespace(pid_t pid, absl::string_view name) {
  struct stat theirs{};
  struct stat ours{};
  return stat(ProcPath(pid, name).c_str(), &theirs) != 0 ||
         stat(absl::StrCat("/proc/self/", name).c_str(), &ours) != 0 ||
         theirs.st_ino == ours.st_ino;
}

// Replaces `result`. Returns an errno value.
int MakeSocketIn(const Descriptor& network, const Descriptor& users, int type, int result) {
  // The owner of a rootless container has rights only inside its user namespace.
  if (setns(network.get(), CLONE_NEWNET) != 0 &&
      (setns(users.get(), CLONE_NEWUSER) != 0 || setns(network.get(), CLONE_NEWNET) != 0)) {
    return EPERM;
  }
  const Descriptor made(socket(AF_UNIX, type, 0));
  return made && dup3(made.get(), result, O_CLOEXEC) >= 0 ? 0 : errno;
}

void PushParts(absl::string_view path, std::vector<std::string>& remaining) {
  const std::vector<std::string> parts = absl::StrSplit(path, '/', absl::SkipEmpty());
  remaining.insert(remaining.end(), parts.rbegin(), parts.rend());
}

}  // namespace

Status AsUserOf(const Target& target, absl::FunctionRef<Status()> work) {
  if (geteuid() == target.uid && getegid() == target.gid) return work();
  const auto switched = [&] {
    return SwitchThisThreadTo(target) ? work() : NeedsRoot(target, RunsAs(target));
  };
  return std::async(std::launch::async, switched).get();
}

StatusOr<Descriptor> UnixSocketNear(const Target& target, int type) {
  type |= SOCK_CLOEXEC;
  Descriptor result(socket(AF_UNIX, type, 0));
  if (!result) return ErrnoToStatus(errno, "cannot make a socket");
  if (SharesNamespace(target.pid, "ns/net")) return result;

  const Descriptor network(open(ProcPath(target.pid, "ns/net").c_str(), O_RDONLY | O_CLOEXEC));
  const Descriptor users(open(ProcPath(target.pid, "ns/user").c_str(), O_RDONLY | O_CLOEXEC));
  // A thread cannot enter a user namespace, so this takes a child, which shares our descriptors.
  const auto child = static_cast<pid_t>(syscall(SYS_clone, CLONE_FILES, 0, 0, 0, 0));
  if (child < 0) return ErrnoToStatus(errno, "cannot start a process");
  if (child == 0) _exit(MakeSocketIn(network, users, type, result.get()));
  int status = 0;
  if (RetryOnSignal([&] { return waitpid(child, &status, __WALL); }) != child || status != 0) {
    return NeedsRoot(target, "has a network namespace that only CAP_SYS_ADMIN may enter");
  }
  return result;
}

StatusOr<Descriptor> OpenRootOf(const Target& target) {
  Descriptor root(open(ProcPath(target.pid, "root").c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
  if (Status alive = CheckAlive(target); !alive.ok()) return alive;
  if (root) return root;
  if (geteuid() == 0) return NeedsRoot(target, "can be inspected only with CAP_SYS_PTRACE");
  if (geteuid() != target.uid || getegid() != target.gid) return NeedsRoot(target, RunsAs(target));
  return NeedsRoot(target, "has capabilities, or has changed its user, and so is closed to us");
}

Descriptor OpenUnder(const Descriptor& root, absl::string_view path) {
  constexpr int kMaxSymlinks = 40;
  std::vector<std::string> remaining;  // The next is last.
  PushParts(path, remaining);
  std::vector<Descriptor> trail;
  int symlinks = 0;
  while (!remaining.empty()) {
    const std::string part = std::move(remaining.back());
    remaining.pop_back();
    if (part == ".." && !trail.empty()) trail.pop_back();
    if (part == ".." || part == ".") continue;
    const Descriptor& folder = trail.empty() ? root : trail.back();
    Descriptor next(openat(folder.get(), part.c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC));
    if (!next) return next;
    std::array<char, PATH_MAX> link;
    const ssize_t size = readlinkat(next.get(), "", link.data(), link.size());
    if (size <= 0) {
      trail.push_back(std::move(next));
    } else if (++symlinks > kMaxSymlinks) {
      errno = ELOOP;
      return Descriptor();
    } else {
      if (link[0] == '/') trail.clear();
      PushParts(absl::string_view(link.data(), size), remaining);
    }
  }
  return trail.empty() ? Descriptor(fcntl(root.get(), F_DUPFD_CLOEXEC, 0))
                       : std::move(trail.back());
}

std::string PathTo(const Descriptor& descriptor) {
  return absl::StrCat("/proc/self/fd/", descriptor.get());
}

Descriptor ReopenToRead(const Descriptor& file) {
  struct stat about{};
  if (fstat(file.get(), &about) != 0 || !S_ISREG(about.st_mode)) return Descriptor();
  return Descriptor(open(PathTo(file).c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
}

}  // namespace prof
