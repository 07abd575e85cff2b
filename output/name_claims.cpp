#include "output/name_claims.h"

#include <absl/strings/str_cat.h>
#include <sys/stat.h>

#include <cerrno>
#include <string>

#include "base/clock.h"

namespace prof {

std::string NameForAttempt(const std::string& path, uint32_t pid, int attempt) {
  if (attempt == 0) return path;
  std::string addition = absl::StrCat("-", pid);
  if (attempt > 1) absl::StrAppend(&addition, "-", attempt);
  return std::string(path).insert(SuffixAt(path), addition);
}

StatusOr<std::shared_ptr<OutputFile>> NameClaims::Create(const FileName& name, Purpose purpose,
                                                         const OutputFile* open) {
  // Windows of one millisecond share a time, and the earlier must not be replaced.
  const auto kept = [&](Slot slot) { return name.has_time ? nullptr : kept_[slot].get(); };
  const std::array<const OutputFile*, 4> own = {open, kept(kFirstOfSequence), kept(kLastWindow),
                                                kept(kLastDump)};
  const auto if_exists =
      name.has_time ? OutputFile::IfExists::kRefuse : OutputFile::IfExists::kReplace;
  const bool is_lasting = purpose == Purpose::kWindow && !name.has_time;

  for (int attempt = is_lasting ? first_attempt_ : 0;; ++attempt) {
    auto file = OutputFile::Create(NameForAttempt(name.path, pid_, attempt), if_exists, own);
    if (file.ok()) {
      if (is_lasting) first_attempt_ = attempt;
      return std::shared_ptr<OutputFile>(*std::move(file));
    }
    if (file.status().error() != EEXIST || attempt >= kMaxNameAttempts) return file.status();
  }
}

void NameClaims::GiveWayIfWrittenBetween(const FileName& name, int64_t after_ns, int64_t until_ns) {
  for (; after_ns < until_ns && !name.has_time; ++first_attempt_) {
    struct stat file{};
    if (stat(NameForAttempt(name.path, pid_, first_attempt_).c_str(), &file) != 0) return;
    const int64_t written_ns = file.st_mtim.tv_sec * kSecond + file.st_mtim.tv_nsec;
    if (written_ns <= after_ns || written_ns > until_ns) return;
  }
}

void NameClaims::Keep(std::shared_ptr<OutputFile> file, const FileName& name, Purpose purpose) {
  std::shared_ptr<OutputFile>& first = kept_[kFirstOfSequence];
  const bool starts_sequence = purpose == Purpose::kWindow && name.has_sequence && !name.has_time;
  if (first ? first->path() == file->path() : starts_sequence) first = file;
  kept_[purpose == Purpose::kWindow ? kLastWindow : kLastDump] = std::move(file);
}

}  // namespace prof
