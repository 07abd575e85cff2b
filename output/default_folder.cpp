#include "output/default_folder.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <sys/stat.h>

#include <algorithm>

#include "output/file_pattern.h"
#include "output/files.h"

namespace prof {
namespace {

// A JFR file says who wrote it. The other formats cannot, so their default names do.
constexpr char kNameMark[] = ".libprof";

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
  return Status(absl::StrCat(writable.message(),
                             ", and the temp folder will not do either; name a place with file="),
                writable.error());
}

}  // namespace

StatusOr<std::string> DefaultPattern(const Format& format, const Surroundings& surroundings) {
  const StatusOr<std::string> folder = ChooseFolder(surroundings);
  if (!folder.ok()) return folder.status();
  return absl::StrCat(EscapePattern(*folder), "/%e-%p-%t",
                      format.name == kJfrFormat ? "" : kNameMark, format.suffixes[0]);
}

bool IsDefaultName(absl::string_view name) {
  if (!absl::EndsWith(name, ".jfr") && !absl::StrContains(name, kNameMark)) return false;
  // What "-%p-%t" expands to.
  std::string shape(name);
  std::replace_if(shape.begin(), shape.end(), absl::ascii_isdigit, '0');
  return absl::StrContains(shape, "0-00000000-000000");
}

bool HasDefaultNameMark(absl::string_view name) {
  return absl::StrContains(name, kNameMark) && IsDefaultName(name);
}

}  // namespace prof
