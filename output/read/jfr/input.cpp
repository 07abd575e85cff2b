#include "output/read/jfr/input.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>

namespace prof::jfr_in {
namespace {

constexpr size_t kWindowBytes = size_t{128} << 10;

}  // namespace

std::string Input::Copy(uint64_t offset, size_t size) {
  if (offset >= size_) return {};
  if (descriptor_ < 0) return std::string(window_.substr(offset, size));
  std::string bytes(std::min(size, size_ - offset), '\0');
  bytes.resize(Read(offset, bytes.data(), bytes.size()));
  return bytes;
}

absl::string_view Input::Refill(uint64_t offset, size_t size) {
  if (offset >= size_) return {};
  if (descriptor_ < 0) return window_.substr(offset, size);
  const size_t wanted = std::min(std::max(size, kWindowBytes), size_ - offset);
  if (buffer_.size() < wanted) buffer_.resize(wanted);
  window_ = {buffer_.data(), Read(offset, buffer_.data(), wanted)};
  window_offset_ = offset;
  return window_.substr(0, size);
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
