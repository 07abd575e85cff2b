// The bytes of a recording, in memory or in a file of which only a window is held.
// Context: allocates, and waits on the disk; never in a signal handler. Threads: one at a time.
// A file is not mapped: it may shrink while it is read, and mapped pages count as memory in use.
#pragma once

#include <absl/strings/string_view.h>

#include <cstdint>
#include <string>

namespace prof::jfr_in {

class Input {
 public:
  // Neither is owned.
  explicit Input(absl::string_view bytes) : size_(bytes.size()), window_(bytes) {}
  Input(int descriptor, uint64_t size) : descriptor_(descriptor), size_(size) {}
  Input(const Input&) = delete;
  Input& operator=(const Input&) = delete;

  uint64_t size() const { return size_; }
  // Of the last read that failed, as an errno value; or 0.
  int error() const { return error_; }

  // Shorter than `size` only at the end or after an error. Valid until the next call.
  absl::string_view View(uint64_t offset, size_t size) {
    if (!IsInWindow(offset, size)) return Refill(offset, size);
    return {window_.data() + (offset - window_offset_), size};
  }

  // Reads no more than that, and leaves the window alone. `padding` zeros follow.
  std::string Copy(uint64_t offset, size_t size, size_t padding = 0);

 private:
  bool IsInWindow(uint64_t offset, size_t size) const {
    const uint64_t skipped = offset - window_offset_;
    return skipped <= window_.size() && size <= window_.size() - skipped;
  }
  absl::string_view Refill(uint64_t offset, size_t size);
  size_t Read(uint64_t offset, char* to, size_t size);

  int descriptor_ = -1;
  uint64_t size_;
  int error_ = 0;
  std::string buffer_;
  absl::string_view window_;
  uint64_t window_offset_ = 0;
};

}  // namespace prof::jfr_in
