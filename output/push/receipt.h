// What one backend has been sent of one window, and the hidden file beside the window that keeps
// that from one run to the next. Its format is in docs/push.md.
// Context: waits on the disk; never in a signal handler. Threads: one at a time.
#pragma once

#include <absl/strings/string_view.h>

#include <cstdint>
#include <string>

#include "base/status.h"
#include "output/files.h"

namespace prof {

struct Receipt {
  // What became of a request.
  static constexpr char kPending = '.';
  static constexpr char kSent = 's';
  static constexpr char kRefused = 'r';
  static constexpr char kUnfit = 'x';  // Taken in part, or unreadable; never to be tried again.

  // A window's first batches. A file may be replaced with a longer one, as after a dump.
  struct Extent {
    uint64_t batches = 0;
    uint64_t samples = 0;
  };

  bool Has(char fate) const { return fates.find(fate) != fates.npos; }
  // Whether there is nothing more to do for the file that has this FingerprintOf.
  bool Settles(absl::string_view file) const { return fingerprint == file && !Has(kPending); }

  std::string fingerprint;  // Empty if the file had more than `until`.
  int64_t start_ns = 0;
  Extent from;
  Extent until;
  std::string fates;  // Of the requests that the batches between those two make.
  std::string reason;
};

// Of a file's size and first bytes, and so the same for a copy.
StatusOr<std::string> FingerprintOf(const std::string& path);

// An open receipt. Its lock keeps other processes from sending the same window.
class ReceiptFile {
 public:
  Status Write(const Receipt& receipt);
  const Receipt& contents() const { return contents_; }

 private:
  friend class Receipts;
  std::string path_;
  Descriptor file_;
  Status status_;  // Why it cannot be written.
  Receipt contents_;
};

class Receipts {
 public:
  // `id` is an Endpoint's. With a `root`, each receipt lies under it, at its window's whole path.
  explicit Receipts(const std::string& id, std::string root = "");

  // Paths are absolute. A JFR journal shares the receipt of the file that it would have become.
  // Fails only with EWOULDBLOCK, while another process has it.
  StatusOr<ReceiptFile> Open(const std::string& window) const;
  Receipt Read(const std::string& window) const;
  // For a window that has gone by another way.
  void Settle(const std::string& window) const;
  // Removes those whose windows have gone from that folder. Returns how many names it has seen.
  size_t Sweep(const std::string& folder) const;

 private:
  std::string PathOf(absl::string_view window) const;

  std::string suffix_;
  std::string root_;
};

}  // namespace prof
