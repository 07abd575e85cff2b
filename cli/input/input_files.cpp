#include "cli/input/input_files.h"

#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/strip.h>
#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <map>
#include <set>
#include <tuple>

#include "base/logs.h"
#include "base/text.h"
#include "cli/input/journal_facts.h"
#include "cli/input/scratch_file.h"
#include "output/output_file.h"
#include "output/read/reader.h"

namespace prof {
namespace {

// Leaves descriptors for other work. Only a running process renames its file, and few run at once.
constexpr size_t kMostHeldFiles = 512;
constexpr uint64_t kMostPipeBytes = uint64_t{4} << 30;

// What a folder's files are taken by. Their contents say how they are read.
constexpr absl::string_view kProfileSuffixes[] = {
    ".jfr", ".jfr.gz",    ".pb.gz",        ".pprof",  ".pprof.gz",
    ".pb",  ".collapsed", ".collapsed.gz", ".folded", ".folded.gz"};

StatusOr<std::set<std::string>> ListFolder(const std::string& path) {
  DIR* const folder = opendir(path.c_str());
  if (folder == nullptr) return FileError("read", path);
  std::set<std::string> names;
  // One pass can miss a file that is renamed meanwhile, under both of its names.
  for (int pass = 0; pass < 2; ++pass) {
    rewinddir(folder);
    while (const dirent* entry = readdir(folder)) names.insert(entry->d_name);
  }
  closedir(folder);
  return names;
}

StatusOr<Descriptor> CopyToScratchFile(int pipe) {
  StatusOr<Descriptor> copy = CreateScratchFile(TemporaryFolder());
  if (!copy.ok()) return copy;
  OutputFile writer(TemporaryFolder(), "", Descriptor(fcntl(copy->get(), F_DUPFD_CLOEXEC, 0)));
  std::string piece(kSinkPieceBytes, '\0');
  while (writer.status().ok()) {
    const ssize_t got = read(pipe, piece.data(), piece.size());
    if (got == 0) return copy;
    if (got < 0 && errno != EINTR) return ErrnoToStatus(errno, "cannot read it");
    if (got > 0) writer.Append(absl::string_view(piece.data(), got));
    if (writer.size() > kMostPipeBytes) return Failure("a pipe may bring 4 GiB; name a file");
  }
  return writer.status();
}

// Takes ".journal" or ".journal-2" from the end of `name`.
bool ConsumeJournalMark(absl::string_view& name) {
  absl::string_view rest = name.substr(0, name.find_last_not_of("0123456789") + 1);
  if (rest.size() < name.size() && !absl::ConsumeSuffix(&rest, "-")) return false;
  if (!absl::ConsumeSuffix(&rest, kJournalMark)) return false;
  name = rest;
  return true;
}

class Finder {
 public:
  explicit Finder(Log& log) : log_(log) {}

  void AddNamed(const std::string& path) {
    struct stat status{};
    const bool is_stdin = path == "-";
    if ((is_stdin ? fstat(STDIN_FILENO, &status) : stat(path.c_str(), &status)) != 0) {
      const Status error = FileError("read", path);
      const std::string finished = FinishedPathOf(path);
      return !IsSeparateJournal(path) && IdentityOf(finished) ? AddNamed(finished)
                                                              : log_.Warn(error.message());
    }
    if (is_stdin && isatty(STDIN_FILENO) != 0) return Warn("stdin", "it is a terminal");
    if (is_stdin || S_ISFIFO(status.st_mode)) return AddPipe(path, status);
    if (S_ISREG(status.st_mode)) return AddFile(path, status, /*is_named=*/true);
    if (!S_ISDIR(status.st_mode)) return Warn(path, "it is not a file, a folder or a pipe");

    const size_t found_before = files_.size() + repeats_;
    AddFolder(path, status);
    if (files_.size() + repeats_ == found_before) {
      Warn(path, "it has no profiles, such as .jfr, .pb.gz, .pprof, .collapsed or .folded files");
    }
  }

  std::vector<InputFile> Finish() && {
    if (repeats_ > 0) {
      Warn(first_repeat_,
           absl::StrCat("it is given more than once, and counts once",
                        repeats_ > 1 ? absl::StrCat("; so do ", repeats_ - 1, " more") : ""));
    }
    KeepOneCopyOfEachWindow();
    std::stable_sort(files_.begin(), files_.end(), [](const auto& left, const auto& right) {
      return std::tuple(left.time.is_everything(), left.time.start_ns) <
             std::tuple(right.time.is_everything(), right.time.start_ns);
    });
    return std::move(files_);
  }

 private:
  void KeepOneCopyOfEachWindow() {
    std::set<FileIdentity> lesser;
    std::map<JournalFacts::WindowKey, std::pair<uint64_t, FileIdentity>> largest;
    for (const InputFile& file : files_) {
      if (FinishedPathOf(file.path).empty()) continue;
      const std::optional<JournalFacts> facts = InspectJournal(file.path, file.ReadablePath());
      if (!facts) continue;
      const std::optional<FileIdentity> longer = IdentityOf(facts->longer_file);
      if (longer && seen_.contains(*longer)) lesser.insert(file.identity);
      for (const std::string& path : facts->lesser_files) {
        const std::optional<FileIdentity> identity = IdentityOf(path);
        if (identity && identity != file.identity) lesser.insert(*identity);
      }
      const std::pair copy(facts->size, file.identity);
      if (const auto [known, is_new] = largest.try_emplace(facts->window, copy); !is_new) {
        lesser.insert(std::min(known->second, copy).second);
        known->second = std::max(known->second, copy);
      }
    }
    std::erase_if(files_, [&](const InputFile& file) { return lesser.contains(file.identity); });
  }

  void Warn(absl::string_view path, absl::string_view message) {
    log_.Warn(absl::StrCat(ToPrintable(path), ": ", message));
  }

  void NoteRepeat(const std::string& path) {
    if (repeats_++ == 0) first_repeat_ = path;
  }

  void AddFolder(const std::string& path, const struct stat& folder) {
    if (!seen_.try_emplace({folder.st_dev, folder.st_ino}, SIZE_MAX).second)
      return NoteRepeat(path);
    const StatusOr<std::set<std::string>> names = ListFolder(path);
    if (!names.ok()) return log_.Warn(names.status().message());
    for (const std::string& name : *names) {
      if (name.front() == '.' && !IsProfileName(name)) continue;
      std::string entry = absl::StrCat(absl::StripSuffix(path, "/"), "/", name);
      struct stat status{};
      if (name.front() == '.' && !IdentityOf(entry)) {
        if (IsSeparateJournal(name) || names->contains(FinishedPathOf(name))) continue;
        entry = FinishedPathOf(entry);
      }
      if (stat(entry.c_str(), &status) != 0) {
        if (IsProfileName(name)) log_.Warn(FileError("read", entry).message());
      } else if (S_ISDIR(status.st_mode)) {
        AddFolder(entry, status);
      } else if (IsProfileName(name) && !S_ISREG(status.st_mode)) {
        Warn(entry, "it is not a file");
      } else if (IsProfileName(name) && (name.front() != '.' || status.st_size > 0)) {
        AddFile(entry, status, /*is_named=*/false);
      }
    }
  }

  void AddFile(const std::string& path, struct stat status, bool is_named) {
    InputFile file{.path = path, .is_named = is_named};
    if (const std::string finished = FinishedPathOf(path); !finished.empty() && CanHoldMore()) {
      Descriptor held(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
      if (!held && errno == ENOENT) {
        if (IsSeparateJournal(path)) return;
        held = OpenToInspect(finished);
      }
      if (held && fstat(held.get(), &status) == 0) {
        file.held = std::make_shared<Descriptor>(std::move(held));
        ++held_count_;
      }
    }
    Add(std::move(file), status);
  }

  // It is copied, since a command may read its inputs more than once.
  void AddPipe(const std::string& path, const struct stat& status) {
    const std::string name = path == "-" ? "stdin" : path;
    if (seen_.contains({status.st_dev, status.st_ino})) return NoteRepeat(name);
    const Descriptor opened(path == "-" ? -1 : open(path.c_str(), O_RDONLY | O_CLOEXEC));
    if (path != "-" && !opened) return log_.Warn(FileError("read", path).message());
    StatusOr<Descriptor> copy = CopyToScratchFile(opened ? opened.get() : STDIN_FILENO);
    if (!copy.ok()) return Warn(name, copy.status().message());
    Add({.path = name, .is_named = true, .held = std::make_shared<Descriptor>(*std::move(copy))},
        status);
  }

  void Add(InputFile file, const struct stat& status) {
    file.identity = {status.st_dev, status.st_ino};
    if (const auto [seen, is_new] = seen_.try_emplace(file.identity, files_.size()); !is_new) {
      InputFile& first = files_[seen->second];
      first.is_named |= file.is_named;
      // One that was renamed as we looked is no mistake of the user's.
      if (FinishedPathOf(first.path) != file.path) NoteRepeat(file.path);
      return;
    }
    file.time = TimeOfProfile(file.ReadablePath());
    files_.push_back(std::move(file));
  }

  bool CanHoldMore() const {
    return held_count_ < kMostHeldFiles && access("/proc/self/fd", X_OK) == 0;
  }

  Log& log_;
  std::vector<InputFile> files_;
  std::map<FileIdentity, size_t> seen_;  // For a file, its place in `files_`.
  size_t held_count_ = 0;
  size_t repeats_ = 0;
  std::string first_repeat_;
};

}  // namespace

std::string FinishedPathOf(absl::string_view path) {
  absl::string_view name = BaseNameOf(path);
  const absl::string_view folder = path.substr(0, path.size() - name.size());
  if (!absl::ConsumePrefix(&name, ".") || !absl::EndsWith(name, kTemporarySuffix)) return "";
  while (absl::ConsumeSuffix(&name, kTemporarySuffix)) {
  }
  ConsumeJournalMark(name);
  return absl::StrCat(folder, name);
}

bool IsSeparateJournal(absl::string_view path) {
  absl::string_view name = BaseNameOf(path);
  return absl::ConsumePrefix(&name, ".") && absl::ConsumeSuffix(&name, kTemporarySuffix) &&
         ConsumeJournalMark(name);
}

bool IsProfileName(absl::string_view name) {
  if (IsSeparateJournal(name)) return true;
  // In any other format, an unfinished file is of no use.
  if (absl::StartsWith(name, ".")) return absl::EndsWithIgnoreCase(FinishedPathOf(name), ".jfr");
  return std::any_of(std::begin(kProfileSuffixes), std::end(kProfileSuffixes),
                     [&](auto suffix) { return absl::EndsWithIgnoreCase(name, suffix); });
}

TimeRange TimeOfProfile(const std::string& path) {
  if (const auto peeked = PeekTimeRange(path)) return {peeked->first, peeked->second};
  TimeRange time;
  if (absl::EndsWith(path, ".collapsed") || absl::EndsWith(path, ".folded")) return time;
  // What is wrong with it is said when it is read for its samples.
  SilentLog silence;
  const auto widen = [&](Batch& batch) {
    if (batch.start_ns > 0) time.Widen({batch.start_ns, batch.end_ns});
  };
  ReadProfileFile(path, widen, silence).IgnoreError();
  return time;
}

std::optional<FileIdentity> IdentityOf(const std::string& path) {
  struct stat status{};
  if (path.empty() || stat(path.c_str(), &status) != 0) return std::nullopt;
  return FileIdentity{status.st_dev, status.st_ino};
}

std::string InputFile::ReadablePath() const {
  if (held != nullptr) return absl::StrCat("/proc/self/fd/", held->get());
  const std::string finished = FinishedPathOf(path);
  return IdentityOf(finished) == identity ? finished : path;
}

std::vector<InputFile> FindInputFiles(const std::vector<std::string>& paths, Log& log) {
  Finder finder(log);
  for (const std::string& path : paths) finder.AddNamed(path);
  return std::move(finder).Finish();
}

}  // namespace prof
