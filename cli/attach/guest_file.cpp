#include "cli/attach/guest_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <utility>

#include "cli/attach/namespaces.h"

namespace prof {

GuestFile::GuestFile(Target target, const Descriptor& folder, std::string name)
    : target_(std::move(target)), folder_(folder), name_(std::move(name)) {}

GuestFile::~GuestFile() {
  if (exists_) unlinkat(folder_.get(), name_.c_str(), 0);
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

}  // namespace prof
