// Descriptors, paths and folders. Context: waits on the disk; never in a signal handler.
#pragma once

#include <absl/strings/string_view.h>
#include <unistd.h>

#include <cstdint>
#include <string>
#include <utility>

#include "base/status.h"

namespace prof {

// Owns a file descriptor, or -1.
class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor() {
    if (number_ >= 0) close(number_);
  }

  int get() const { return number_; }
  explicit operator bool() const { return number_ >= 0; }

 private:
  int number_;
};

// "cannot create /a/b: Permission denied", for the action "create" and the present errno.
Status FileError(absl::string_view action, absl::string_view path);

// Of an absolute path.
std::string FolderOf(absl::string_view path);
absl::string_view BaseNameOf(absl::string_view path);
// Where the suffix starts, with its dot; the end if there is none. ".pb.gz" is one suffix.
size_t SuffixAt(absl::string_view path);

// Neither of these follows a symlink that another user has planted (output/trusted_path.h).
Status CreateFolders(const std::string& folder);
// Whether files can be created in `folder`, once it has been created. Creates nothing.
Status CheckWritableFolder(std::string folder);

// Opens a file that anyone may have put there: follows no symlink, and never waits.
Descriptor OpenToInspect(const std::string& path);
// Opens a log or a reply, which is written in place. A new one is closed to other users, and
// nothing that they have planted is opened. What a descriptor's name leads to is always appended
// to.
StatusOr<Descriptor> OpenToWrite(const std::string& path, bool append);
// Whether a writer holds its lock on the file.
bool IsLocked(const Descriptor& file);

enum class TargetKind : uint8_t {
  kFile,    // Nothing yet, or something that a rename may replace.
  kStream,  // A character device, a FIFO, or an open descriptor such as /dev/stderr.
  kUnusable,
};
TargetKind KindOfTarget(const std::string& path);
Status UnusableTargetError(absl::string_view path);

}  // namespace prof
