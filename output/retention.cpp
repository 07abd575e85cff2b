#include "output/retention.h"

#include <absl/strings/str_cat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <deque>
#include <map>
#include <optional>
#include <tuple>
#include <utility>

#include "base/clock.h"
#include "base/hash_map.h"
#include "output/file_mark.h"
#include "output/files.h"
#include "output/pattern_files.h"

namespace prof {
namespace {

// The files that are held in memory, ready to be deleted.
constexpr size_t kMostQueued = 4096;

// Only a listing shows what other processes have done. It is repeated after this part of the files
// or of `maxsize` has been written, which keeps the work for each file constant,
constexpr uint64_t kListingsPerTurnover = 32;
// or after this long for each file, which is about a thousand times what it takes.
constexpr int64_t kRestPerFile = 5 * kMillisecond;

struct Window {
  uint64_t bytes() const {
    uint64_t sum = 0;
    for (const StoredFile& file : files) sum += file.size;
    return sum;
  }

  uint64_t id = 0;
  int64_t boot_ns = 0;  // Of its latest file.
  std::vector<StoredFile> files;
};

bool IsOlder(const StoredFile& left, const StoredFile& right) {
  return std::tie(left.boot_ns, left.modified_ns, left.path) <
         std::tie(right.boot_ns, right.modified_ns, right.path);
}

// Oldest first, in both.
std::deque<Window> GroupByWindow(std::vector<StoredFile> files) {
  std::deque<Window> windows;
  HashMap<uint64_t, size_t> from_end;
  for (auto file = files.rbegin(); file != files.rend(); ++file) {
    const auto [known, is_new] = from_end.try_emplace(file->window, windows.size());
    if (is_new) windows.push_front({file->window, file->boot_ns});
    windows[windows.size() - 1 - known->second].files.push_back(std::move(*file));
  }
  return windows;
}

}  // namespace

// One set of files under one set of limits.
class Retention::Series {
 public:
  Series(PatternFiles files, RetentionLimits limits, Log& log)
      : files_(std::move(files)), limits_(limits), log_(log) {}

  void AfterOpening(const std::string& path) {
    files_.LookAround(path);
    List();
    Trim();
  }

  void AfterWriting(const std::string& path) {
    const bool has_moved = files_.LookAround(path);
    const std::optional<StoredFile> file = files_.Adopt(path);
    if (!file) return;
    if (!first_) first_ = file->window;
    if (file->window == first_) own_claims_[file->path] = file->identity;
    latest_ = file->window;
    ++files_since_listing_;
    bytes_since_listing_ += file->size;
    if (has_moved || IsListingDue()) {
      List();
    } else {
      Add(*file);
    }
    Trim();
  }

  size_t files_deleted() const { return files_deleted_; }

 private:
  bool IsListingDue() const {
    return files_since_listing_ * kListingsPerTurnover >= listing_cost_ ||
           (limits_.bytes > 0 && bytes_since_listing_ >= limits_.bytes / kListingsPerTurnover) ||
           BootNanos() - listed_ns_ >= static_cast<int64_t>(listing_cost_) * kRestPerFile;
  }

  void List() {
    std::vector<StoredFile> oldest;  // A heap, with the youngest of them on top.
    std::vector<uint64_t> windows;
    bytes_ = 0;
    is_all_queued_ = true;
    listing_cost_ = files_.ForEach([&](StoredFile file) {
      bytes_ += file.size;
      if (limits_.windows > 0) windows.push_back(file.window);
      oldest.push_back(std::move(file));
      std::ranges::push_heap(oldest, IsOlder);
      if (oldest.size() <= kMostQueued) return;
      std::ranges::pop_heap(oldest, IsOlder);
      oldest.pop_back();
      is_all_queued_ = false;
    });
    std::ranges::sort(windows);
    windows_ = std::unique(windows.begin(), windows.end()) - windows.begin();
    std::ranges::sort_heap(oldest, IsOlder);
    queued_files_ = oldest.size();
    queue_ = GroupByWindow(std::move(oldest));
    last_counted_ = latest_;
    listed_ns_ = BootNanos();
    files_since_listing_ = bytes_since_listing_ = 0;
  }

  // A window may get a further file, or a file may replace one of the same name.
  void Add(const StoredFile& file) {
    Window window{file.window};
    if (const auto known = std::ranges::find(queue_, file.window, &Window::id);
        known != queue_.end()) {
      window = Take(known);
      std::erase_if(window.files, [&](const StoredFile& old) { return old.path == file.path; });
    } else if (file.window == last_counted_ && windows_ > 0) {
      --windows_;
    }
    last_counted_ = file.window;
    window.boot_ns = file.boot_ns;
    window.files.push_back(file);
    ++windows_;
    bytes_ += window.bytes();
    is_all_queued_ = is_all_queued_ && queued_files_ < kMostQueued;
    if (!is_all_queued_) return;
    queued_files_ += window.files.size();
    queue_.push_back(std::move(window));
  }

  Window Take(const std::deque<Window>::iterator& place) {
    Window window = std::move(*place);
    queue_.erase(place);
    windows_ -= std::min<uint64_t>(windows_, 1);
    bytes_ -= window.bytes();
    queued_files_ -= window.files.size();
    return window;
  }

  void Trim() {
    // Another listing is of use only if this one led somewhere.
    for (size_t before = files_deleted_; !TrimQueue() && files_deleted_ > before; List()) {
      before = files_deleted_;
    }
    if (queue_.empty() && !is_all_queued_) listing_cost_ = 0;
  }

  // False if the queue ran out, and there are more files.
  bool TrimQueue() {
    const int64_t now_ns = BootNanos();
    // Those that must stay take no younger window's place under `keep`.
    for (size_t stay = 0; stay < queue_.size();) {
      const Window& window = queue_[stay];
      const bool is_excess = (limits_.windows > 0 && windows_ > limits_.windows + stay) ||
                             (limits_.bytes > 0 && bytes_ > limits_.bytes) ||
                             (limits_.age_ns > 0 && now_ns - window.boot_ns > limits_.age_ns);
      if (!is_excess || (is_all_queued_ && stay + 1 == queue_.size())) return true;
      if (window.id != latest_ && Delete(window)) {
        Take(queue_.begin() + static_cast<ptrdiff_t>(stay));
      } else {
        ++stay;
      }
    }
    return is_all_queued_;
  }

  // Whether it is gone, by this hand or another.
  bool Delete(const Window& window) {
    const auto is_held = [&](const StoredFile& file) {
      const auto own = own_claims_.find(file.path);
      if (own != own_claims_.end() && own->second == file.identity) return false;
      return IsLocked(OpenToInspect(file.path));
    };
    if (std::ranges::any_of(window.files, is_held)) return false;
    bool is_gone = true;
    for (const StoredFile& file : window.files) {
      const StatusOr<bool> deleted = files_.Delete(file);
      files_deleted_ += deleted.value_or(false) ? 1 : 0;
      is_gone = is_gone && deleted.ok();
      if (!deleted.ok() && !std::exchange(has_warned_, true)) {
        log_.Warn(absl::StrCat(deleted.status().message(), "; old files may pile up"));
      }
    }
    return is_gone;
  }

  static constexpr uint64_t kNoWindow = 0;

  PatternFiles files_;
  const RetentionLimits limits_;
  Log& log_;

  std::deque<Window> queue_;  // The oldest windows, in order.
  size_t queued_files_ = 0;
  bool is_all_queued_ = true;
  uint64_t windows_ = 0;  // These two cover all files. This one is right only under `keep`.
  uint64_t bytes_ = 0;

  std::optional<uint64_t> first_;  // Of this writer's windows.
  // Its files' identities, by path. This writer's lock on them only tells later processes that the
  // sequence's names are in use.
  std::map<std::string, uint64_t> own_claims_;
  uint64_t latest_ = kNoWindow;
  uint64_t last_counted_ = kNoWindow;

  uint64_t listing_cost_ = 0;
  int64_t listed_ns_ = 0;
  uint64_t files_since_listing_ = 0;
  uint64_t bytes_since_listing_ = 0;

  size_t files_deleted_ = 0;
  bool has_warned_ = false;
};

Retention::Retention(const OutputSettings& settings, const Surroundings& surroundings, Log& log) {
  if (settings.file.empty()) return;
  if (settings.retention != RetentionLimits{}) {
    series_.push_back(std::make_unique<Series>(PatternFiles(settings, surroundings, log),
                                               settings.retention, log));
  }
  if (settings.folder_limit > 0) {
    series_.push_back(std::make_unique<Series>(
        PatternFiles::OfDefaultFolder(log), RetentionLimits{.bytes = settings.folder_limit}, log));
  }
}

Retention::~Retention() = default;

void Retention::AfterOpening(const std::string& path) {
  if (series_.empty() || std::exchange(has_opened_, true)) return;
  if (KindOfTarget(path) != TargetKind::kFile) return;
  for (const auto& series : series_) series->AfterOpening(path);
}

void Retention::AfterWriting(const std::string& path) {
  if (series_.empty() || KindOfTarget(path) != TargetKind::kFile) return;
  for (const auto& series : series_) series->AfterWriting(path);
}

size_t Retention::files_deleted() const {
  size_t files = 0;
  for (const auto& series : series_) files += series->files_deleted();
  return files;
}

}  // namespace prof
