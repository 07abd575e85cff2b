#include "stacks/native/jit_map.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <vector>

#include "base/text.h"
#include "host/own_thread.h"

namespace prof {
namespace {

constexpr size_t kMaxName = 512;
constexpr size_t kPiece = 64 << 10;
constexpr size_t kBytesPerEntry = 96;
// So that a huge file does not hold up the naming of everything else.
constexpr off_t kMostAtOnce = 64 << 20;

bool IsTrusted(const struct stat& file) {
  return S_ISREG(file.st_mode) && (file.st_uid == 0 || file.st_uid == geteuid());
}

}  // namespace

std::string JitMap::NameAt(uintptr_t pc) {
  struct stat file{};
  if (lstat(path_.c_str(), &file) == 0 && IsTrusted(file) &&
      (file.st_size != seen_size_ || file.st_ino != inode_)) {
    if (std::exchange(inode_, file.st_ino) != file.st_ino || file.st_size < seen_size_) {
      Forget();
      read_size_ = 0;
    }
    seen_size_ = file.st_size;
    WithPrivateDescriptors([this] { ReadNewLines(); });
  }
  const auto after = code_.upper_bound(pc);
  return after != code_.begin() && pc < std::prev(after)->second.end ? std::prev(after)->second.name
                                                                     : "";
}

void JitMap::ReadNewLines() {
  std::string piece(kPiece, '\0');
  const int fd = open(path_.c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
  if (fd < 0) return;
  if (struct stat file{}; fstat(fd, &file) == 0 && IsTrusted(file) && file.st_ino == inode_) {
    if (seen_size_ - read_size_ > kMostAtOnce) {
      Forget();
      read_size_ = seen_size_ - kMostAtOnce;
    }
    while (read_size_ < seen_size_) {
      const absl::string_view text(
          piece.data(), std::max<ssize_t>(pread(fd, piece.data(), kPiece, read_size_), 0));
      const size_t whole = text.rfind('\n') + 1;
      if (whole == 0 && text.size() < kPiece) break;
      for (const absl::string_view line : absl::StrSplit(text.substr(0, whole), '\n')) Add(line);
      read_size_ += static_cast<off_t>(whole == 0 ? kPiece : whole);
    }
  }
  close(fd);
}

void JitMap::Add(absl::string_view line) {
  const std::vector<absl::string_view> words = absl::StrSplit(line, absl::MaxSplits(' ', 2));
  uintptr_t start = 0;
  uint32_t size = 0;
  if (words.size() != 3 || !absl::SimpleHexAtoi(words[0], &start) ||
      !absl::SimpleHexAtoi(words[1], &size) || start + size <= start) {
    return;
  }
  auto old = code_.upper_bound(start);
  if (old != code_.begin() && std::prev(old)->second.end > start) --old;
  for (; old != code_.end() && old->first < start + size; old = code_.erase(old)) {
    bytes_ -= kBytesPerEntry + old->second.name.size();
  }
  if (bytes_ > kMaxBytes) Forget();
  const Code& added = code_[start] = {start + size, ToValidUtf8(words[2].substr(0, kMaxName))};
  bytes_ += kBytesPerEntry + added.name.size();
}

void JitMap::Forget() {
  code_.clear();
  bytes_ = 0;
}

}  // namespace prof
