#include "cli/serve/folder.h"

#include <absl/hash/hash.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>
#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <stdexcept>
#include <tuple>

#include "base/clock.h"
#include "base/logs.h"
#include "base/text.h"
#include "cli/input/selector.h"

namespace prof {
namespace {

using Level = Stretch::Level;

constexpr int64_t kBlockNs = 300 * kSecond;
constexpr int64_t kHourNs = 3600 * kSecond;
constexpr int64_t kShortestRest = 500 * kMillisecond;
constexpr int64_t kLongestRest = 5 * kSecond;
constexpr int kRestsPerScan = 10;

std::string PathTo(const Descriptor& file) { return absl::StrCat("/proc/self/fd/", file.get()); }

bool IsUnfinished(const WindowFile& window) { return !FinishedPathOf(window.path).empty(); }

bool IsFresh(const Descriptor& file) {
  constexpr int64_t kFreshSeconds = 10;
  struct stat status{};
  return fstat(file.get(), &status) == 0 &&
         status.st_mtime + kFreshSeconds > EpochNanos() / kSecond;
}

uint64_t StampOf(const struct stat& file) {
  return absl::HashOf(file.st_dev, file.st_ino, file.st_size, file.st_ctim.tv_sec,
                      file.st_ctim.tv_nsec);
}

// Parts come in order, so each belongs to the last stretch or starts one.
Stretch& Extend(std::vector<Stretch>& stretches, Level level, int64_t index,
                const WindowFile& window) {
  const uint64_t id = absl::HashOf(level, index);
  if (stretches.empty() || stretches.back().id != id) stretches.push_back({level, id});
  Stretch& last = stretches.back();
  last.stamp = absl::HashOf(last.stamp, window.stamp);
  last.time.Widen(window.time);
  return last;
}

Listing Arrange(const std::map<std::string, std::shared_ptr<const WindowFile>>& by_path) {
  // After a dump, an unfinished file starts as a copy of the finished one and goes on from there.
  std::set<std::pair<std::string, int64_t>> continued;
  // The files that were made from a journal have other names, but start at the same nanosecond.
  std::set<std::pair<std::string, int64_t>> journalled;
  const auto place = [](const WindowFile& window) {
    return std::pair(window.path.substr(0, window.path.rfind('/') + 1), window.time.start_ns);
  };
  for (const auto& [path, window] : by_path) {
    if (IsUnfinished(*window)) continued.emplace(FinishedPathOf(path), window->time.start_ns);
    if (IsSeparateJournal(path)) journalled.insert(place(*window));
  }
  std::vector<std::shared_ptr<const WindowFile>> windows;
  std::set<FileIdentity> seen;
  for (const auto& [path, window] : by_path) {
    if (window->time.is_everything() || continued.contains({path, window->time.start_ns})) continue;
    if (!IsUnfinished(*window) && journalled.contains(place(*window))) continue;
    if (seen.insert(window->identity).second) windows.push_back(window);
  }
  std::ranges::stable_sort(windows, {}, [](const auto& window) { return window->time.start_ns; });

  Listing listing{.files = windows.size()};
  std::vector<Stretch> unfinished;
  for (const auto& window : windows) {
    listing.stamp = absl::HashOf(listing.stamp, window->stamp);
    listing.time.Widen(window->time);
    Stretch file{.id = absl::HashOf(window->identity.device, window->identity.inode),
                 .stamp = window->stamp,
                 .time = window->time,
                 .window = window};
    if (IsUnfinished(*window)) {
      unfinished.push_back(std::move(file));
      continue;
    }
    const int64_t start_ns = window->time.start_ns;
    Stretch& hour = Extend(listing.stretches, Level::kHour, start_ns / kHourNs, *window);
    Extend(hour.parts, Level::kBlock, start_ns / kBlockNs, *window)
        .parts.push_back(std::move(file));
  }
  listing.stretches.insert(listing.stretches.end(), unfinished.begin(), unfinished.end());
  return listing;
}

}  // namespace

// A file that is being written may look damaged for a moment.
class Folder::FileLog final : public Log {
 public:
  FileLog(Folder& folder, const WindowFile& window, const Descriptor& file)
      : folder_(folder), window_(window), is_quiet_(IsUnfinished(window) && IsFresh(file)) {}

  void Write(LogLevel /*level*/, absl::string_view message) override {
    if (!is_quiet_) folder_.Warn(window_.path, message);
  }

 private:
  Folder& folder_;
  const WindowFile& window_;
  bool is_quiet_;
};

std::shared_ptr<const Listing> Folder::List() {
  const std::lock_guard lock(listing_mutex_);
  const int64_t began_ns = MonotonicNanos();
  if (began_ns < next_scan_ns_) return listing_;
  Windows found;
  Scan("", found);
  if (listing_ == nullptr || found != windows_) {
    windows_ = std::move(found);
    listing_ = std::make_shared<Listing>(Arrange(windows_));
    const std::lock_guard log_lock(log_mutex_);
    std::erase_if(named_, [&](const std::string& path) {
      struct stat status{};
      return fstatat(folder_.get(), path.c_str(), &status, AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH) !=
             0;
    });
  }
  const int64_t now_ns = MonotonicNanos();
  next_scan_ns_ =
      now_ns + std::clamp((now_ns - began_ns) * kRestsPerScan, kShortestRest, kLongestRest);
  return listing_;
}

void Folder::Scan(const std::string& prefix, Windows& found) {
  const Descriptor folder = Open(prefix + ".");
  const auto close_list = [](DIR* list) { closedir(list); };
  const std::unique_ptr<DIR, decltype(close_list)> list(
      folder ? opendir(PathTo(folder).c_str()) : nullptr, close_list);
  if (list == nullptr) {
    if (errno != ENOENT) Warn(prefix, ErrnoToStatus(errno, "cannot read it").message());
    return;
  }
  while (const dirent* entry = readdir(list.get())) {
    const std::string path = prefix + entry->d_name;
    const bool is_profile = IsProfileName(entry->d_name);
    struct stat status{};
    if ((entry->d_name[0] == '.' && !is_profile) ||
        fstatat(folder.get(), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) != 0) {
      continue;
    }
    if (S_ISDIR(status.st_mode)) {
      Scan(path + "/", found);
    } else if (S_ISLNK(status.st_mode)) {
      Warn(path, "it is a symlink, which is not followed");
    } else if (is_profile && !S_ISREG(status.st_mode)) {
      Warn(path, "it is not a file");
    } else if (const auto known = windows_.find(path);
               known != windows_.end() && known->second->stamp == StampOf(status)) {
      found.insert(*known);
    } else if (is_profile && (entry->d_name[0] != '.' || status.st_size > 0)) {
      WindowFile window{path,
                        {status.st_dev, status.st_ino},
                        static_cast<uint64_t>(status.st_size),
                        StampOf(status)};
      Inspect(window);
      found.emplace(path, std::make_shared<WindowFile>(std::move(window)));
    }
  }
}

void Folder::Inspect(WindowFile& window) {
  const Descriptor file = Open(window);
  if (!file) return;
  window.time = TimeOfProfile(PathTo(file));
  if (!window.time.is_everything()) return;
  FileLog log(*this, window, file);
  const Status status = ReadProfileFile(PathTo(file), [](Batch&) {}, log);
  log.Warn(status.ok() ? "it does not say when it was recorded, so it is left out; use prof convert"
                       : status.message());
}

// A step at a time, since any folder on the way may have become a symlink.
Descriptor Folder::Open(absl::string_view path) const {
  Descriptor at;
  for (const absl::string_view name : absl::StrSplit(path, '/')) {
    const int next = openat(at ? at.get() : folder_.get(), std::string(name).c_str(),
                            O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    // No fault of the file's, so its absence must not be remembered.
    if (next < 0 && (errno == EMFILE || errno == ENFILE || errno == ENOMEM)) {
      throw std::runtime_error(ErrnoToStatus(errno, "cannot open a file").message());
    }
    at = Descriptor(next);
    if (!at) break;
  }
  return at;
}

Descriptor Folder::Open(const WindowFile& window) {
  for (const std::string& path : {window.path, FinishedPathOf(window.path)}) {
    Descriptor file = Open(path);
    if (!file && errno != ENOENT) Warn(path, ErrnoToStatus(errno, "cannot open it").message());
    struct stat status{};
    if (file && fstat(file.get(), &status) == 0 && S_ISREG(status.st_mode) &&
        window.identity == FileIdentity{status.st_dev, status.st_ino}) {
      return file;
    }
  }
  return Descriptor();
}

void Folder::Read(const WindowFile& window, const Selection& selection, BatchSink sink) {
  const Descriptor file = Open(window);
  if (!file) return;
  // That a range cuts a file of totals is no fault of the file's.
  SilentLog silence;
  Selector selector(selection, silence);
  FileLog log(*this, window, file);
  const auto take = [&](Batch& batch) {
    if (selector.Apply(batch)) sink(batch);
  };
  const Status status = ReadProfileFile(PathTo(file), take, log);
  if (!status.ok()) log.Warn(status.message());
}

void Folder::Warn(const std::string& path, absl::string_view message) {
  const std::lock_guard lock(log_mutex_);
  if (!named_.insert(path).second) return;
  log_.Warn(absl::StrCat(ToPrintable(absl::StripSuffix(path_, "/")), "/", ToPrintable(path), ": ",
                         message));
}

size_t Folder::bad_files() const {
  const std::lock_guard lock(log_mutex_);
  return named_.size() - named_.count("");
}

}  // namespace prof
