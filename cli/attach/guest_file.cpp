#include "cli/attach/guest_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <utility>

#include "cli/attach/namespaces.h"

namespace prof {
namespace {

constexpr std::array kEndingSignals = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};

}  // namespace

GuestFile::GuestFile(Target target, const Descriptor& folder, std::string name)
    : target_(std::move(target)), folder_(folder), name_(std::move(name)) {
  sigset_t held;
  sigemptyset(&held);
  for (const int signo : kEndingSignals) sigaddset(&held, signo);
  pthread_sigmask(SIG_BLOCK, &held, &earlier_mask_);
}

GuestFile::~GuestFile() {
  if (exists_) unlinkat(folder_.get(), name_.c_str(), 0);
  pthread_sigmask(SIG_SETMASK, &earlier_mask_, nullptr);
}

Status GuestFile::Create(absl::string_view contents) {
  return AsUserOf(target_, [&] {
    const Descriptor file(
        openat(folder_.get(), name_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR));
    if (!file) return FileError("create", name_);
    exists_ = true;
    while (!contents.empty()) {
      const ssize_t written = write(file.get(), contents.data(), contents.size());
      if (written < 0) return FileError("write", name_);
      contents.remove_prefix(written);
    }
    return OkStatus();
  });
}

bool IsInterrupted() {
  sigset_t pending;
  sigpending(&pending);
  return std::any_of(kEndingSignals.begin(), kEndingSignals.end(), [&](int signo) {
    struct sigaction action{};
    return sigismember(&pending, signo) == 1 && sigaction(signo, nullptr, &action) == 0 &&
           action.sa_handler != SIG_IGN;
  });
}

}  // namespace prof
