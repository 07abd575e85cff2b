// Answers questions about a folder's time from what it has added up before. docs/serve.md has the
// method and the limits. Context: allocates, and waits on the disk; never in a signal handler.
// Threads: any, and they take turns. One of its own reads ahead, from the latest file back.
#pragma once

#include <absl/functional/function_ref.h>

#include <array>
#include <atomic>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>

#include "cli/serve/cache.h"
#include "cli/serve/digest.h"
#include "cli/serve/folder.h"
#include "cli/serve/outline.h"

namespace prof {

class Archive {
 public:
  // Asked between files. If it says so, the call throws; what was added up by then is kept.
  using IsAbandoned = absl::FunctionRef<bool()>;
  struct Answer {
    std::shared_ptr<const std::string> data;  // The report's data, as gzip.
    bool is_complete = true;
  };

  Archive(Folder& folder, const TextStyle& style, size_t memory_limit);
  ~Archive();

  std::shared_ptr<const Listing> List();
  // The samples that `prof top` would select.
  Answer Stacks(const TimeRange& range, IsAbandoned is_abandoned);
  // At least the range. Rather than take long, it leaves out the oldest of what is yet to be read.
  Answer Timeline(const TimeRange& range, IsAbandoned is_abandoned);

 private:
  using Outlines = std::vector<std::shared_ptr<const Outline>>;
  class Turn;

  void AddRange(const Stretch& stretch, const TimeRange& range, Sum& sum);
  std::shared_ptr<const Digest> DigestOf(const Stretch& stretch);
  std::pair<std::shared_ptr<const Digest>, std::shared_ptr<const Outline>> ReadBlock(
      const Stretch& block);
  // Adds outlines, the latest first. False if some were left out because of the deadline.
  bool Gather(const Stretch& stretch, int64_t deadline_ns, Outlines& outlines);
  void Read(const WindowFile& window, const TimeRange& range, BatchSink sink);
  void ReadAhead();
  void ReadAhead(const Listing& listing);

  Cache<Digest>& DigestsLike(const Stretch& stretch);
  Cache<Outline>& OutlinesLike(const Stretch& stretch);

  Folder& folder_;
  const TextStyle style_;
  const size_t sum_limit_;
  const size_t digests_limit_;  // Blocks have what hours leave of it.

  std::mutex turn_mutex_;  // For all down to `replies_`.
  std::optional<IsAbandoned> is_abandoned_;
  Cache<Digest> block_digests_;
  Cache<Digest> hour_digests_;
  std::array<Cache<Outline>, 3> outlines_;  // By level.
  Cache<std::string> replies_;
  std::atomic<int> callers_ = 0;

  std::mutex news_mutex_;
  std::condition_variable news_;
  std::shared_ptr<const Listing> latest_;
  std::atomic<bool> is_closing_ = false;
  std::thread reader_;
};

}  // namespace prof
