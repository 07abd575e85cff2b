#include "cli/push/watcher.h"

#include <absl/hash/hash.h>
#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/strip.h>
#include <sys/stat.h>

#include <algorithm>
#include <tuple>
#include <utility>

#include "base/clock.h"
#include "base/text.h"
#include "cli/input/input_files.h"
#include "output/read/reader.h"

namespace prof {
namespace {

// Collapsed stacks have no times. The journal of another format is left to prof recover, whose
// files would otherwise be sent as well.
bool IsPushable(absl::string_view name) {
  const absl::string_view suffix = name.substr(SuffixAt(absl::StripSuffix(name, ".gz")));
  return IsProfileName(name) && !IsSeparateJournal(name) &&
         !absl::StartsWithIgnoreCase(suffix, ".collapsed") &&
         !absl::StartsWithIgnoreCase(suffix, ".folded");
}

}  // namespace

std::vector<Watcher::Found> Watcher::Look() {
  ++looks_;
  for (const std::string& input : inputs_) LookAt(input);
  // A listing can miss a file, so it is forgotten only after two.
  for (auto entry = seen_.begin(); entry != seen_.end();) {
    entry = entry->second + 1 < looks_ ? seen_.erase(entry) : std::next(entry);
  }
  std::ranges::sort(found_, {},
                    [](const Found& file) { return std::tie(file.modified_ns, file.path); });
  return std::exchange(found_, {});
}

void Watcher::LookAt(const std::string& input) {
  namespace fs = std::filesystem;
  std::error_code error;
  const fs::path path = fs::canonical(input, error);
  if (!error && fs::is_directory(path, error)) {
    if (access(path.c_str(), R_OK | X_OK) != 0) error.assign(errno, std::generic_category());
    std::error_code passing;  // As when retention removes a folder meanwhile.
    for (fs::recursive_directory_iterator entry(path, fs::directory_options::skip_permission_denied,
                                                passing);
         !passing && entry != fs::end(entry); entry.increment(passing)) {
      if (IsPushable(entry->path().filename().native())) Consider(entry->path());
    }
  } else if (!error && fs::is_regular_file(path, error)) {
    Consider(path);
  } else if (!error) {
    error = std::make_error_code(std::errc::not_a_directory);
  }
  if (!error) {
    unreadable_.erase(input);
  } else if (unreadable_.insert(input).second) {
    log_.Warn(absl::StrCat("cannot read ", ToPrintable(input), ": ", error.message()));
  }
}

void Watcher::Consider(const std::filesystem::path& path) {
  struct stat status{};
  if (lstat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return;
  const bool is_journal = !FinishedPathOf(path.native()).empty();
  if (is_journal && (status.st_size == 0 || IsLocked(OpenToInspect(path)))) return;
  const int64_t modified_ns =
      std::clamp<int64_t>(status.st_mtim.tv_sec, 0, kLatestTime / kSecond) * kSecond +
      status.st_mtim.tv_nsec;
  const std::tuple version(path.native(), status.st_size, modified_ns);
  if (!seen_.insert_or_assign(absl::Hash<decltype(version)>()(version), looks_).second) return;

  const Receipt receipt = receipts_.Read(path);
  if (receipt.Settles(FingerprintOf(path).value_or("none")) &&
      !(wants_refused_ && receipt.Has(Receipt::kRefused))) {
    ++(receipt.Has(Receipt::kRefused) || receipt.Has(Receipt::kUnfit) ? refused_before_
                                                                      : sent_before_);
    return;
  }
  const auto [start_ns, end_ns] = PeekTimeRange(path).value_or(std::pair<int64_t, int64_t>());
  found_.push_back({path, modified_ns, end_ns - start_ns});
}

}  // namespace prof
