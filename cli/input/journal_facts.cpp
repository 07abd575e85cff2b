#include "cli/input/journal_facts.h"

#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_split.h>
#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <set>

#include "cli/input/input_files.h"
#include "output/formats.h"
#include "output/journal.h"
#include "output/read/jfr_reader.h"

namespace prof {
namespace {

// A journal is not trusted: it can claim only files beside it that have its owner and the contents
// that it states. Returns the path, or nothing.
std::string FileOfNote(const std::string& note, absl::string_view folder, uid_t owner) {
  const std::vector<absl::string_view> words = absl::StrSplit(note, absl::MaxSplits(' ', 2));
  if (words.size() != 3 || absl::StrContains(words[2], '/')) return "";
  std::string path = absl::StrCat(folder, words[2]);
  struct stat status{};
  if (lstat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode) || status.st_uid != owner) {
    return "";
  }
  std::string start(kSinkPieceBytes, '\0');
  start.resize(std::max<ssize_t>(read(OpenToInspect(path).get(), start.data(), start.size()), 0));
  return DescribeFile(path, status.st_size, start) == note ? path : "";
}

}  // namespace

std::optional<JournalFacts> InspectJournal(const std::string& path,
                                           const std::string& readable_path) {
  const auto time = PeekTimeRange(readable_path);
  if (!time) return std::nullopt;
  const Descriptor file(open(readable_path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  struct stat status{};
  if (!file || fstat(file.get(), &status) != 0) return std::nullopt;
  const std::string finished = FinishedPathOf(path);
  JournalFacts facts{.window = {std::string(BaseNameOf(finished)), time->first},
                     .size = static_cast<uint64_t>(status.st_size),
                     .format = kJfrFormat};

  std::set<std::string> lesser;
  if (IsSeparateJournal(path)) {
    const std::string folder = path.substr(0, path.rfind('/') + 1);
    jfr_in::Input input(file.get(), facts.size);
    ReadJfrSettings(input, [&](const std::string& name, const std::string& value) {
      if (name == kFormatNote) facts.format = value;
      if (name == kFileNote) lesser.insert(FileOfNote(value, folder, status.st_uid));
    });
    lesser.erase("");
  }
  // After a dump, a JFR journal starts as a copy of the finished file and goes on from there.
  const auto other = PeekTimeRange(finished);
  const FileIdentity identity{status.st_dev, status.st_ino};
  if (other && other->first == time->first && IdentityOf(finished) != identity) {
    if (other->second > time->second) {
      facts.longer_file = finished;
      lesser.erase(finished);
    } else {
      lesser.insert(finished);
    }
  }
  facts.lesser_files.assign(lesser.begin(), lesser.end());
  return facts;
}

}  // namespace prof
