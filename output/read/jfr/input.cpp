#include "output/read/jfr/input.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>

namespace prof::jfr_in {
namespace {

// Enough for the usual rotated file to be read from the disk once.
constexpr size_t kWindowBytes = size_t{1} << 20;

}  // namespace

std::string Input::Copy(uint64_t offset, size_t size, size_t padding) {
  size = std::min(size, size_ - std::min(offset, size_));
  std::string bytes;
  bytes.reserve(size + padding);
  if (IsInWindow(offset, size)) {
    bytes.assign(window_.data() + (offset - window_offset_), size);
  } else {
    bytes.resize(size);
    bytes.resize(Read(offset, bytes.data(), size));
  }
  bytes.append(padding, '\0');
  return bytes;
}

absl::string_view Input::Refill(uint64_t offset, size_t size) {
  if (offset >= size_) return {};
  if (descriptor_ < 0) return window_.substr(offset, size);
  uint64_t from = offset;
  if (size_ <= kWindowBytes) {
    from = 0;
  } else if (offset < window_offset_) {
    // Whoever steps back may do so again.
    from -= std::min(offset, kWindowBytes / 2);
  }
  const size_t wanted = std::min(std::max(offset - from + size, kWindowBytes), size_ - from);
  if (buffer_.size() < wanted) buffer_.resize(wanted);
  window_ = {buffer_.data(), Read(from, buffer_.data(), wanted)};
  window_offset_ = from;
  return absl::ClippedSubstr(window_, offset - from, size);
}

size_t Input::Read(uint64_t offset, char* to, size_t size) {
  size_t done = 0;
  while (done < size) {
    const ssize_t got =
        pread(descriptor_, to + done, size - done, static_cast<off_t>(offset + done));
    if (got < 0 && errno == EINTR) continue;
    if (got < 0) error_ = errno;
    if (got <= 0) break;
    done += got;
  }
  return done;
}

}  // namespace prof::jfr_in
