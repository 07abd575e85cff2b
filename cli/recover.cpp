#include "cli/recover.h"

#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <set>

#include "base/logs.h"
#include "base/text.h"
#include "cli/attach/signals_held.h"
#include "cli/input/input_files.h"
#include "cli/input/journal_facts.h"
#include "cli/input/scratch_file.h"
#include "cli/report/add_up.h"
#include "cli/report/merged_jfr.h"
#include "control/parse_options.h"
#include "output/event_views.h"
#include "output/formats.h"
#include "output/name_claims.h"
#include "output/output_file.h"

namespace prof {
namespace {

namespace fs = std::filesystem;

// A file that is already there, under our lock. It stays unless it is removed by name.
using HeldFile = std::unique_ptr<OutputFile>;

// The error is EWOULDBLOCK if its writer lives.
StatusOr<HeldFile> Hold(const std::string& path) {
  Descriptor file = OpenToInspect(path);
  if (!file) return FileError("read", path);
  if (flock(file.get(), LOCK_EX | LOCK_NB) != 0) return FileError("lock", path);
  auto held = std::make_unique<OutputFile>(path, path, std::move(file));
  held->Leave();
  // Its writer may have finished it, and ended, since it was opened.
  if (!held->IsAt(path)) return ErrnoToStatus(ENOENT, "it is gone");
  return held;
}

Status Remove(const OutputFile& file) {
  if (!file.IsAt(file.path()) || unlink(file.path().c_str()) == 0) return OkStatus();
  return FileError("remove", file.path());
}

// Makes the files of one dead journal.
class Recovery {
 public:
  Recovery(const OutputFile& journal, const JournalFacts& facts, Terminal& terminal)
      : journal_(journal),
        facts_(facts),
        terminal_(terminal),
        log_(ToPrintable(journal.path()), terminal) {}

  Status Run() {
    for (const std::string& path : facts_.lesser_files) {
      // One that is locked is a running process's, which merely has the same contents.
      if (StatusOr<HeldFile> file = Hold(path); file.ok()) lesser_.push_back(*std::move(file));
    }
    const std::string path = FinishedPathOf(journal_.path());
    const StatusOr<const Format*> format = FormatNamed(facts_.format);
    if (!format.ok()) return format.status();
    Status status = (*format)->name == kJfrFormat ? WriteJfrFile(path) : WriteViews(path, **format);
    return status.ok() ? Commit() : status;
  }

 private:
  Status Read(BatchSink sink) {
    const auto take = [&](Batch& batch) {
      if (source_ == nullptr) source_ = batch.source;
      sink(batch);
    };
    Status status = ReadProfileFile(journal_.path(), take, log_, JvmEvents::kKept);
    return status.ok() && source_ == nullptr ? Failure("it holds nothing") : status;
  }

  // Written afresh, since other tools refuse a file that ends in part of a batch.
  Status WriteJfrFile(const std::string& path) {
    StatusOr<Descriptor> scratch = CreateScratchFile(FolderOf(path));
    if (!scratch.ok()) return scratch.status();
    MergedJfr jfr(*std::move(scratch));
    Status status = Read([&](Batch& batch) { jfr.Add(batch); });
    status.Update(jfr.status());
    return status.ok() ? Write(path, [&](ByteSink sink) { return jfr.WriteTo(sink); }) : status;
  }

  Status WriteViews(const std::string& path, const Format& format) {
    Profile profile(kMostProfileBytes, format.time_axis);
    Status status = Read([&](Batch& batch) { profile.Add(batch); });
    if (!status.ok()) return status;
    const TextStyle style = OutputSettingsFor(ParseOptions(source_->options).config).style;
    const std::vector<EventView> views = ViewsOf(profile, format, style);
    if (format.holds_one_event && std::ranges::any_of(views, [](const EventView& view) {
          return IsSnapshotKind(view.style.event);
        })) {
      log_.Warn("a journal has no snapshot for live, so all its allocations are kept, as JFR");
      lesser_.clear();  // They have the last snapshot.
      return WriteJfrFile(absl::StrCat(path.substr(0, SuffixAt(path)), ".jfr"));
    }
    for (const EventView& view : views) {
      status.Update(Write(PathOfView(path, view.event), [&](ByteSink sink) {
        format.write(profile, view.style, sink);
        return OkStatus();
      }));
    }
    return status;
  }

  // Replaces no file but one that was made from this journal.
  Status Write(const std::string& path, absl::FunctionRef<Status(ByteSink)> write) {
    std::vector<const OutputFile*> own = {&journal_};
    for (const HeldFile& file : lesser_) own.push_back(file.get());
    for (int attempt = 0;; ++attempt) {
      const std::string name = NameForAttempt(path, source_->pid, attempt);
      struct stat there{};
      const bool is_odd = lstat(name.c_str(), &there) == 0 && !S_ISREG(there.st_mode);
      StatusOr<HeldFile> file = is_odd
                                    ? ErrnoToStatus(EEXIST, ToPrintable(name))
                                    : OutputFile::Create(name, OutputFile::IfExists::kRefuse, own);
      if (!file.ok() && file.status().error() == EEXIST && attempt < kMaxNameAttempts) continue;
      if (!file.ok()) return file.status();
      OutputFile& created = *files_.emplace_back(*std::move(file));
      Status status = write([&](absl::string_view piece) { created.Append(piece); });
      status.Update(created.status());
      return status;
    }
  }

  Status Commit() {
    const SignalsHeld until_the_journal_is_gone;
    struct stat journal{};
    const bool knows_owner = lstat(journal_.path().c_str(), &journal) == 0;
    std::string names;
    for (const HeldFile& file : files_) {
      // So that the service can still delete it in its turn.
      if (knows_owner) file->SetOwner(journal.st_uid, journal.st_gid);
      if (Status status = file->Commit(); !status.ok()) return status;
      absl::StrAppend(&names, ToPrintable(file->path()), "\n");
    }
    Status status = Remove(journal_);
    for (const HeldFile& file : lesser_) status.Update(Remove(*file));
    terminal_.Out(names);
    return status;
  }

  const OutputFile& journal_;
  const JournalFacts& facts_;
  Terminal& terminal_;
  NamingLog log_;
  std::shared_ptr<const Source> source_;
  std::vector<HeldFile> lesser_;
  std::vector<HeldFile> files_;
};

// By size, since of two copies of a journal the larger must come first.
using Journals = std::multimap<uint64_t, std::string, std::greater<>>;

// Follows no symlink but the one that was named.
Status FindJournals(const fs::path& path, Journals& journals) {
  std::error_code error;
  const auto consider = [&](const fs::path& file) {
    const std::string name = file.filename();
    struct stat status{};
    if (!FinishedPathOf(name).empty() && IsProfileName(name) && lstat(file.c_str(), &status) == 0 &&
        S_ISREG(status.st_mode) && status.st_size > 0) {
      journals.emplace(status.st_size, fs::absolute(file, error));
    }
  };
  if (fs::is_directory(path, error)) {
    for (fs::recursive_directory_iterator entry(path, fs::directory_options::skip_permission_denied,
                                                error);
         !error && entry != fs::end(entry); entry.increment(error)) {
      consider(entry->path());
    }
    if (!error && access(path.c_str(), R_OK) != 0) return FileError("read", path.string());
  } else if (!error) {
    const size_t before = journals.size();
    consider(path);
    if (journals.size() == before) {
      return Failure(absl::StrCat(ToPrintable(path.string()), ": it is not a folder or a journal"));
    }
  }
  return ErrnoToStatus(error.value(), absl::StrCat("cannot read ", ToPrintable(path.string())));
}

Status RecoverIfDead(const std::string& path, std::set<JournalFacts::WindowKey>& done,
                     Terminal& terminal) {
  const StatusOr<HeldFile> journal = Hold(path);
  if (!journal.ok()) {
    const int error = journal.status().error();
    if (error == EWOULDBLOCK) {
      terminal.Info(absl::StrCat(ToPrintable(path), " is still being written"));
    }
    return error == EWOULDBLOCK || error == ENOENT ? OkStatus() : journal.status();
  }
  const std::optional<JournalFacts> facts = InspectJournal(path, path);
  if (!facts || !StartsAsOwnJfr(OpenToInspect(path))) {
    NamingLog(ToPrintable(path), terminal)
        .Warn("it is not a journal of libprof's, and is left alone");
    return OkStatus();
  }
  if (!facts->longer_file.empty() || done.contains(facts->window)) return Remove(**journal);
  Status status = Recovery(**journal, *facts, terminal).Run();
  if (status.ok()) done.insert(facts->window);
  return status;
}

ExitCode Recover(const Arguments& arguments, Terminal& terminal) {
  if (arguments.operands.empty()) {
    return Fail(terminal, ExitCode::kUsage, "name the folders or journals to recover");
  }
  ExitCode code = ExitCode::kOk;
  Journals journals;
  for (const std::string& path : arguments.operands) {
    const Status status = FindJournals(path, journals);
    if (!status.ok()) code = Fail(terminal, ExitCode::kNoInput, status.message());
  }
  std::set<JournalFacts::WindowKey> done;
  for (const auto& [size, path] : journals) {
    const Status status = RecoverIfDead(path, done, terminal);
    if (status.ok()) continue;
    code = Fail(terminal, ExitCode::kFailure,
                absl::StrCat("cannot recover ", ToPrintable(path), ": ", status.message()));
  }
  if (journals.empty() && code == ExitCode::kOk) terminal.Info("There is nothing to recover");
  return code;
}

constexpr Example kRecoverExamples[] = {
    {"prof recover profiles/", "Finish the windows that killed processes left open"},
};

}  // namespace

constexpr Command kRecoverCommand{
    .name = "recover",
    .operands = "FOLDER...",
    .summary = "Finish the windows of processes that ended suddenly",
    .description =
        "A process that is killed, or that calls exec, leaves its open window as a hidden journal. "
        "This turns each such journal, in a FOLDER or below it, into the files that it was meant "
        "to become, and prints their paths.\n\n"
        "The journals of running processes are left alone, and no other window's file is replaced.",
    .examples = kRecoverExamples,
    .run = Recover};

}  // namespace prof
