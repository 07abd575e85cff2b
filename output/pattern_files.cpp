#include "output/pattern_files.h"

#include <absl/hash/hash.h>
#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>
#include <dirent.h>

#include <algorithm>
#include <cerrno>
#include <memory>
#include <tuple>
#include <utility>

#include "base/clock.h"
#include "base/text.h"
#include "output/default_folder.h"
#include "output/file_mark.h"
#include "output/files.h"
#include "output/formats.h"
#include "output/jfr/jfr_writer.h"
#include "output/output_file.h"

namespace prof {
namespace {

// Passing over a name takes about this part of the time that it takes to inspect a file.
constexpr uint64_t kNamesPerFile = 8;
// A file may be this far ahead of the last look at the clock without a step being the cause.
constexpr int64_t kClockSlack = 60 * kSecond;

// Anyone may have set the time, so it is cut to where sums cannot overflow.
int64_t ModifiedNanos(const struct stat& status) {
  constexpr int64_t kLatest = INT64_MAX / kSecond / 2;
  return std::clamp<int64_t>(status.st_mtim.tv_sec, 0, kLatest) * kSecond + status.st_mtim.tv_nsec;
}

uint64_t IdentityOf(const struct stat& status) {
  const std::tuple parts(status.st_ino, status.st_size, ModifiedNanos(status));
  return absl::Hash<decltype(parts)>()(parts);
}

// The weaker proof that is left where files take no mark.
bool SaysItIsFromLibprof(const std::string& path) {
  if (HasDefaultNameMark(BaseNameOf(path))) return true;
  const Descriptor file = OpenToInspect(path);
  std::string start(kJfrMarkBytes, '\0');
  const ssize_t got = read(file.get(), start.data(), start.size());
  return got > 0 && HasJfrMark(absl::string_view(start.data(), got));
}

std::string PathIn(const std::string& folder, absl::string_view name) {
  return absl::StrCat(absl::StripSuffix(folder, "/"), "/", name);
}

std::vector<absl::string_view> PartsOf(absl::string_view path) {
  return absl::StrSplit(path, '/', absl::SkipEmpty());
}

// With no doubled slash, so that one file has one path.
std::string Tidy(absl::string_view path) {
  std::string tidy = "/";
  for (const absl::string_view part : PartsOf(path)) tidy = PathIn(tidy, part);
  return tidy;
}

}  // namespace

struct PatternFiles::Listing {
  absl::FunctionRef<void(StoredFile)> visit;
  uint64_t names = 0;
  uint64_t files = 0;
};

PatternFiles::PatternFiles(const OutputSettings& settings, const Surroundings& surroundings,
                           Log& log)
    : log_(log), root_("/"), name_(NameShape(BaseNameOf(settings.file), surroundings)) {
  const std::string folder = FolderOf(settings.file);
  for (const absl::string_view part : PartsOf(folder)) {
    NameShape shape(part, surroundings);
    if (const std::optional<std::string> fixed = shape.fixed_name(); fixed && folders_.empty()) {
      root_ = PathIn(root_, *fixed);
    } else {
      folders_.push_back(std::move(shape));
    }
  }
  const StatusOr<const Format*> format = FormatNamed(settings.format);
  by_event_ = format.ok() && (*format)->holds_one_event;
}

bool PatternFiles::FitsFolders(absl::string_view folder) const {
  if (folders_.empty() || !absl::ConsumePrefix(&folder, PathIn(root_, ""))) return false;
  return std::ranges::equal(folders_, PartsOf(folder), &NameShape::Fits);
}

bool PatternFiles::LookAround(const std::string& path) {
  const std::string folder = Tidy(FolderOf(path));
  // The folder changed when the file came into it. A file server has a clock of its own.
  struct stat status{};
  const int64_t now_ns = BootNanos();
  int64_t there_ns = stat(folder.c_str(), &status) == 0 ? ModifiedNanos(status) : 0;
  if (lstat(path.c_str(), &status) == 0) there_ns = std::max(there_ns, ModifiedNanos(status));
  offset_ns_ = there_ns - now_ns;

  depth_ = FitsFolders(folder) ? folders_.size() : 0;
  const std::string& top = depth_ > 0 ? root_ : folder;
  if (top == top_) return false;
  top_ = top;
  first_offset_ns_ = offset_ns_;
  first_look_ns_ = now_ns;
  takes_marks_ = TakesMarks(folder);
  return true;
}

std::optional<StoredFile> PatternFiles::Adopt(const std::string& path) {
  struct stat status{};
  const std::optional<std::string> window = WindowOf(BaseNameOf(path));
  if (!window || lstat(path.c_str(), &status) != 0) return std::nullopt;
  if (!ReadMark(path, status, /*is_temporary=*/false)) {
    unmarked_[IdentityOf(status)] = BootNanos();
    if ((takes_marks_ || !SaysItIsFromLibprof(path)) && !std::exchange(has_warned_, true)) {
      log_.Warn(absl::StrCat("cannot mark files in ", ToPrintable(top_),
                             " with an extended attribute, so later runs will not delete them"));
    }
  }
  return Inspect(Tidy(path), *window, /*is_temporary=*/false);
}

uint64_t PatternFiles::ForEach(absl::FunctionRef<void(StoredFile)> visit) {
  HashMap<uint64_t, int64_t> still_unmarked;
  const auto note_and_visit = [&](StoredFile file) {
    if (unmarked_.contains(file.identity)) still_unmarked[file.identity] = file.boot_ns;
    visit(std::move(file));
  };
  Listing listing{note_and_visit};
  List(top_, 0, listing);
  unmarked_ = std::move(still_unmarked);
  return listing.files + listing.names / kNamesPerFile;
}

void PatternFiles::List(const std::string& folder, size_t depth, Listing& listing) {
  const auto close_entries = [](DIR* opened) { closedir(opened); };
  const std::unique_ptr<DIR, decltype(close_entries)> entries(opendir(folder.c_str()));
  if (entries == nullptr) return;
  while (const dirent* entry = readdir(entries.get())) {
    const absl::string_view name = entry->d_name;
    ++listing.names;
    if (depth < depth_) {
      if (!folders_[depth].Fits(name)) continue;
      ++listing.files;
      const std::string path = PathIn(folder, name);
      struct stat status{};
      if (lstat(path.c_str(), &status) == 0 && S_ISDIR(status.st_mode) &&
          status.st_uid == geteuid()) {
        List(path, depth + 1, listing);
      }
      continue;
    }
    NoteIfReceipt(name);
    std::optional<std::string> window = WindowOfTemporary(name);
    const bool is_temporary = window.has_value();
    if (!is_temporary) window = WindowOf(name);
    if (!window) continue;
    ++listing.files;
    if (std::optional<StoredFile> file = Inspect(PathIn(folder, name), *window, is_temporary)) {
      listing.visit(*std::move(file));
    }
  }
}

void PatternFiles::NoteIfReceipt(absl::string_view name) {
  constexpr size_t kMostBackends = 16;
  constexpr size_t kSuffixBytes = sizeof kReceiptMark - 1 + kReceiptIdBytes;
  if (name.size() <= kSuffixBytes || name[0] != '.') return;
  const absl::string_view suffix = name.substr(name.size() - kSuffixBytes);
  if (absl::StartsWith(suffix, kReceiptMark) && receipt_suffixes_.size() < kMostBackends) {
    receipt_suffixes_.emplace(suffix);
  }
}

std::optional<std::string> PatternFiles::WindowOf(absl::string_view name) const {
  if (name_) return name_->WindowOf(name, by_event_);
  return IsDefaultName(name) ? std::optional(std::string(name)) : std::nullopt;
}

// Such a name is a dot, a finished file's name, perhaps more after a further dot, and ".part".
std::optional<std::string> PatternFiles::WindowOfTemporary(absl::string_view name) const {
  if (!absl::ConsumePrefix(&name, ".") || !absl::EndsWith(name, kTemporarySuffix)) {
    return std::nullopt;
  }
  for (size_t dot = 0; (dot = name.rfind('.')) != name.npos;) {
    name = name.substr(0, dot);
    if (std::optional<std::string> window = WindowOf(name)) return window;
  }
  return std::nullopt;
}

std::optional<StoredFile> PatternFiles::Inspect(const std::string& path, const std::string& window,
                                                bool is_temporary) const {
  struct stat status{};
  if (lstat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode) || status.st_uid != geteuid()) {
    return std::nullopt;
  }
  const uint64_t identity = IdentityOf(status);
  std::optional<FileMark> mark = ReadMark(path, status, is_temporary);
  if (const auto own = unmarked_.find(identity); own != unmarked_.end()) {
    mark = FileMark{own->second};
  }
  // A journal under its temporary name is no one's saved copy.
  if (!mark && ((takes_marks_ && !is_temporary) || !SaysItIsFromLibprof(path))) return std::nullopt;
  if (is_temporary && IsLocked(OpenToInspect(path))) return std::nullopt;
  const int64_t modified_ns = ModifiedNanos(status);
  return StoredFile{
      .path = path,
      .window = absl::Hash<std::string>()(PathIn(FolderOf(path), window)),
      .identity = identity,
      .size = static_cast<uint64_t>(status.st_size),
      .modified_ns = modified_ns,
      .boot_ns = mark.value_or(FileMark{}).finished_boot_ns.value_or(BootTimeOf(modified_ns))};
}

// If the clock has stepped, the file may be from before or after, and gets the benefit of the
// doubt.
int64_t PatternFiles::BootTimeOf(int64_t modified_ns) const {
  const int64_t now_ns = BootNanos();
  const auto [smaller, larger] = std::minmax(first_offset_ns_, offset_ns_);
  for (const int64_t boot_ns : {modified_ns - smaller, modified_ns - larger}) {
    if (boot_ns <= now_ns + kClockSlack) return std::min(boot_ns, now_ns);
  }
  // From the future, so the clock was set back before this process came.
  return first_look_ns_ - kClockSlack;
}

StatusOr<bool> PatternFiles::Delete(const StoredFile& file) const {
  struct stat status{};
  if (lstat(file.path.c_str(), &status) != 0 || IdentityOf(status) != file.identity) return false;
  if (unlink(file.path.c_str()) != 0) {
    if (errno == ENOENT) return false;
    return FileError("delete", file.path);
  }
  std::string folder = FolderOf(file.path);
  for (const std::string& suffix : receipt_suffixes_) {
    unlink(PathIn(folder, absl::StrCat(".", BaseNameOf(file.path), suffix)).c_str());
  }
  // Folders that the pattern makes for each pid or time go with their last file.
  for (size_t left = depth_; left > 0 && rmdir(folder.c_str()) == 0; --left) {
    folder = FolderOf(folder);
  }
  return true;
}

}  // namespace prof
