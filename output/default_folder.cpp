#include "output/default_folder.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <dirent.h>
#include <sys/stat.h>

#include <algorithm>
#include <memory>
#include <tuple>
#include <vector>

#include "output/file_pattern.h"
#include "output/files.h"
#include "output/jfr/jfr_writer.h"

namespace prof {
namespace {

// A JFR file says who wrote it. The other formats cannot, so their default names do.
constexpr char kNameMark[] = ".libprof";

// A full folder holds tens of thousands of files, so it is listed only each time that this part of
// the limit has been written.
constexpr uint64_t kListingsPerLimit = 64;

// In the temp folder, another user may have got there first.
bool IsMissingOrOwn(const std::string& folder) {
  struct stat status{};
  return lstat(folder.c_str(), &status) != 0 ||
         (S_ISDIR(status.st_mode) && status.st_uid == geteuid());
}

StatusOr<std::string> ChooseFolder(const Surroundings& surroundings) {
  const std::string& start = surroundings.start_folder;
  std::string usual = absl::StrCat(start, absl::EndsWith(start, "/") ? "" : "/", "profiles");
  const Status writable = CheckWritableFolder(usual);
  if (writable.ok()) return usual;

  const auto variable = surroundings.environment.find("TMPDIR");
  const bool is_set =
      variable != surroundings.environment.end() && absl::StartsWith(variable->second, "/");
  const std::string temp = is_set ? variable->second : "/tmp";
  for (const std::string& folder :
       {absl::StrCat(temp, "/profiles"), absl::StrCat(temp, "/profiles-", geteuid())}) {
    if (IsMissingOrOwn(folder) && CheckWritableFolder(folder).ok()) return folder;
  }
  return Failure(absl::StrCat(writable.message(),
                              ", and the temp folder will not do either; name a place with file="));
}

// Whether the name holds what "-%p-%t" expands to.
bool HasDefaultShape(std::string name) {
  std::replace_if(name.begin(), name.end(), absl::ascii_isdigit, '0');
  return absl::StrContains(name, "0-00000000-000000");
}

struct Candidate {
  timespec modified;
  std::string path;
  uint64_t size;
};

std::vector<Candidate> ListCandidates(const std::string& folder) {
  std::vector<Candidate> candidates;
  DIR* const listing = opendir(folder.c_str());
  if (listing == nullptr) return candidates;
  const auto close_listing = [](DIR* opened) { closedir(opened); };
  const std::unique_ptr<DIR, decltype(close_listing)> closer(listing);
  const uid_t user = geteuid();
  while (const dirent* entry = readdir(listing)) {
    if (!HasDefaultShape(entry->d_name)) continue;
    std::string path = absl::StrCat(folder, "/", entry->d_name);
    struct stat status{};
    if (lstat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode) && status.st_uid == user) {
      candidates.push_back(
          {status.st_mtim, std::move(path), static_cast<uint64_t>(status.st_size)});
    }
  }
  return candidates;
}

bool IsFromLibprof(const std::string& path) {
  if (absl::StrContains(BaseNameOf(path), kNameMark)) return true;
  const Descriptor file = OpenToInspect(path);
  std::string start(kJfrMarkBytes, '\0');
  const ssize_t got = read(file.get(), start.data(), start.size());
  return got > 0 && HasJfrMark(absl::string_view(start.data(), got));
}

uint64_t TotalSize(const std::vector<Candidate>& files) {
  uint64_t total = 0;
  for (const Candidate& file : files) total += file.size;
  return total;
}

void TrimFolder(const std::string& folder, uint64_t limit) {
  std::vector<Candidate> files = ListCandidates(folder);
  if (TotalSize(files) <= limit) return;
  std::erase_if(files, [](const Candidate& file) { return !IsFromLibprof(file.path); });
  std::sort(files.begin(), files.end(), [](const Candidate& left, const Candidate& right) {
    return std::tie(left.modified.tv_sec, left.modified.tv_nsec, left.path) <
           std::tie(right.modified.tv_sec, right.modified.tv_nsec, right.path);
  });
  uint64_t total = TotalSize(files);
  for (const Candidate& file : files) {
    if (total <= limit) break;
    if (!IsLocked(OpenToInspect(file.path)) && unlink(file.path.c_str()) == 0) total -= file.size;
  }
}

}  // namespace

StatusOr<std::string> DefaultPattern(const Format& format, const Surroundings& surroundings) {
  const StatusOr<std::string> folder = ChooseFolder(surroundings);
  if (!folder.ok()) return folder.status();
  return absl::StrCat(EscapePattern(*folder), "/%e-%p-%t",
                      format.name == kJfrFormat ? "" : kNameMark, format.suffixes[0]);
}

void FolderCap::AfterWriting(const std::string& path, uint64_t size) {
  if (size < room_) {
    room_ -= size;
    return;
  }
  room_ = limit_ / kListingsPerLimit;
  TrimFolder(FolderOf(path), limit_ - room_);
}

}  // namespace prof
