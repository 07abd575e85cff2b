#include "output/window_files.h"

#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <utility>
#include <vector>

#include "base/clock.h"
#include "base/text.h"
#include "output/formats.h"
#include "output/user_folder.h"

namespace prof {
namespace {

// Not a symlink, and not one that another user may fill. Not access(), which goes by the real uid.
bool IsPrivateTo(uid_t user, const std::string& folder) {
  struct stat status{};
  return lstat(folder.c_str(), &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == user &&
         (status.st_mode & S_IRWXU) == S_IRWXU;
}

// Empty if there is none.
std::string FolderInPlaceOf(const std::string& folder, uid_t user,
                            const Surroundings& surroundings) {
  if (std::string below = FolderForUser(folder, user); IsPrivateTo(user, below)) return below;
  const auto variable = surroundings.environment.find("TMPDIR");
  const std::string named = variable == surroundings.environment.end() ? "" : variable->second;
  // The variable may name a place that only the earlier user could write to.
  for (const std::string& temp : {named, std::string("/tmp")}) {
    if (!absl::StartsWith(temp, "/")) continue;
    std::string own = absl::StrCat(temp, "/profiles-", user);
    mkdir(own.c_str(), S_IRWXU);
    if (IsPrivateTo(user, own)) return own;
  }
  return "";
}

}  // namespace

Status WindowFiles::Name(Window& window, const JfrPlan& plan) {
  const StatusOr<FileName> name = windows_.Next(settings_.file, surroundings_, plan.start_ns);
  if (!name.ok()) return name.status();
  window.name = *name;
  window.meant_path = name->path;
  if (KindOfTarget(name->path) == TargetKind::kStream) return OkStatus();

  window.journal.emplace(plan);
  // Readers know a journal by its name.
  window.is_journal_the_file =
      settings_.format == kJfrFormat && absl::EndsWithIgnoreCase(name->path, ".jfr");
  if (!window.is_journal_the_file) window.journal->Note(kFormatNote, settings_.format);
  if (settings_.rotates && !name->has_time && !name->has_sequence &&
      !std::exchange(has_warned_of_replacing_, true)) {
    log_.Warn(absl::StrCat("each window replaces ", ToPrintable(name->path),
                           "; put %t or %n in file= to keep them all"));
  }
  return OkStatus();
}

Status WindowFiles::Claim(Window& window) {
  if (!window.journal || window.is_journal_the_file) return OkStatus();
  return AsPresentUser(window, [&] {
    const auto targets = TargetsOf(window, settings_, *window.name);
    if (!targets.ok()) return targets.status();
    for (const WindowTarget& target : *targets) {
      StatusOr<File> file = Create(window, target, Purpose::kWindow);
      if (!file.ok()) return file.status();
      window.parts[target.event].file = *std::move(file);
    }
    return OkStatus();
  });
}

Status WindowFiles::SyncJournal(Window& window) {
  if (!window.journal) return OkStatus();
  return AsPresentUser(window, [&] {
    return window.journal->Sync(FolderOf(window.name->path), [&] { return CreateJournal(window); });
  });
}

Status WindowFiles::Publish(Window& window, Written written) {
  Status status = AsPresentUser(window, [&] {
    if (window.is_journal_the_file && !window.journal->is_lost()) {
      Status renamed = PublishJournal(window, written);
      if (!window.journal->is_lost()) return renamed;
    }
    Status made = PublishTotals(window, written);
    if ((made.error() != ENOSPC && made.error() != EDQUOT) || !JournalIsInTheWay(window)) {
      return made;
    }
    window.journal->Discard();
    window.journal.reset();  // Its space comes free when it is closed.
    return PublishTotals(window, written);
  });
  if (!status.ok()) return status;
  window.published_stake = window.stake;
  window.is_up_to_date = true;
  return status;
}

Status WindowFiles::Dump(Window& window, const OutputSettings& request, int64_t time_ns,
                         size_t& count) {
  // A series of its own would run into the names of earlier windows.
  const bool is_own_name = window.name && request.file == settings_.file && !window.name->has_time;
  const StatusOr<FileName> name =
      is_own_name ? *window.name : dumps_.Next(request.file, surroundings_, time_ns);
  if (!name.ok()) return name.status();
  const auto targets = TargetsOf(window, request, *name);
  const auto dump = [&](const WindowTarget& target) {
    StatusOr<File> file = Write(window, request, target, Purpose::kDump);
    if (!file.ok()) return file.status();
    if (is_own_name) NoteInJournal(window, **file);
    if (Status status = (*file)->Commit(); !status.ok()) return status;
    ClaimsFor(target.event).Keep(*std::move(file), target.name, Purpose::kDump);
    has_written_ = true;
    ++count;
    return OkStatus();
  };
  Status status = targets.status();
  for (const WindowTarget& target : targets.value_or({})) status.Update(dump(target));
  return status;
}

Status WindowFiles::AsPresentUser(Window& window, absl::FunctionRef<Status()> attempt) {
  Status status = attempt();
  const uid_t user = geteuid();
  const bool is_refused = status.error() == EACCES || status.error() == EPERM;
  if (!is_refused || user == surroundings_.uid || !window.journal) return status;
  const std::string meant_folder = FolderOf(window.meant_path);
  const std::string folder = FolderInPlaceOf(meant_folder, user, surroundings_);
  if (folder.empty() || folder == FolderOf(window.name->path)) return status;

  window.name->path = absl::StrCat(folder, "/", BaseNameOf(window.meant_path));
  for (auto& [event, part] : window.parts) part.file.reset();
  if (std::exchange(announced_folder_, folder) != folder) {
    log_.Info(absl::StrCat("user ", user, " cannot write in ", ToPrintable(meant_folder),
                           ", so files go to ", ToPrintable(folder)));
  }
  return attempt();
}

StatusOr<WindowFiles::File> WindowFiles::CreateJournal(const Window& window) {
  if (window.is_journal_the_file) {
    // A stream cannot be rewound.
    if (KindOfTarget(window.name->path) == TargetKind::kStream) {
      return Failure(absl::StrCat(ToPrintable(window.name->path), " is no longer a file"));
    }
    return Create(window, {.name = *window.name}, Purpose::kWindow);
  }
  auto file = OutputFile::CreateJournal(window.name->path);
  if (!file.ok()) return file.status();
  WarnOfAbandonedJournal(**file);
  return File(*std::move(file));
}

Status WindowFiles::PublishJournal(Window& window, Written written) {
  Status status =
      window.journal->Commit(FolderOf(window.name->path), [&] { return CreateJournal(window); });
  if (status.ok()) Finished(window, {.name = *window.name}, window.journal->file(), written);
  return status;
}

// No file appears until all have been written, and the journal goes only after the last.
Status WindowFiles::PublishTotals(Window& window, Written written) {
  // After a change of user this moves it to where it can be removed.
  if (!window.is_journal_the_file) SyncJournal(window).IgnoreError();
  const auto targets = TargetsOf(window, settings_, *window.name);
  if (!targets.ok()) return targets.status();
  std::vector<File> files;
  for (const WindowTarget& target : *targets) {
    StatusOr<File> file = Write(window, settings_, target, Purpose::kWindow);
    if (!file.ok()) return file.status();
    files.push_back(*std::move(file));
  }
  for (const File& file : files) NoteInJournal(window, *file);
  for (size_t i = 0; i < files.size(); ++i) {
    if (Status status = files[i]->Commit(); !status.ok()) return status;
    Finished(window, (*targets)[i], files[i], written);
  }
  if (window.journal) window.journal->Discard();
  return OkStatus();
}

// Whether the window's files would fit in the room that its journal takes.
bool WindowFiles::JournalIsInTheWay(const Window& window) const {
  if (!window.journal || window.is_journal_the_file || settings_.format == kJfrFormat) return false;
  if (window.journal->size_on_disk() == 0) return false;
  constexpr uint64_t kBlockBytes = 4096;
  uint64_t size = 0;
  for (const WindowTarget& target : TargetsOf(window, settings_, *window.name).value_or({})) {
    size += kBlockBytes;
    WriteWindow(window, settings_, target, [&](absl::string_view piece) {
      size += piece.size();
    }).IgnoreError();
  }
  return size <= window.journal->size_on_disk();
}

void WindowFiles::Finished(Window& window, const WindowTarget& target, File file, Written written) {
  Window::Part& part = window.parts[target.event];
  part.file = std::move(file);
  ClaimsFor(target.event).Keep(part.file, target.name, Purpose::kWindow);
  has_written_ = true;
  written(part);
}

// So that a reader who finds both counts the window once. A JFR file shows that by its start.
void WindowFiles::NoteInJournal(Window& window, const OutputFile& file) {
  if (!window.journal || window.is_journal_the_file || file.is_stream()) return;
  std::string start;
  file.CopyTo([&](absl::string_view piece) { absl::StrAppend(&start, piece); }, 0,
              std::min<uint64_t>(file.size(), kSinkPieceBytes))
      .IgnoreError();
  window.journal->Note(kFileNote, DescribeFile(file.path(), file.size(), start));
  window.journal->Sync(FolderOf(window.name->path), [&] { return CreateJournal(window); })
      .IgnoreError();
}

StatusOr<WindowFiles::File> WindowFiles::Create(const Window& window, const WindowTarget& target,
                                                Purpose purpose) {
  NameClaims& claims = ClaimsFor(target.event);
  // A dump may take the window's name only if that is the very name that was asked for.
  const bool shares = purpose == Purpose::kWindow || !target.name.has_time;
  const OutputFile* const holder = shares ? window.HolderOf(target.event) : nullptr;
  if (purpose == Purpose::kWindow && holder == nullptr && window.journal) {
    // Until we have written, a newer file is that of a process that overlapped with us, such as the
    // child of a wrapper script.
    const int64_t start_ns = surroundings_.start_ns;
    claims.GiveWayIfWrittenBetween(target.name, std::min(spared_since_ns_, start_ns),
                                   has_written_ ? start_ns : EpochNanos());
  }
  StatusOr<File> file = claims.Create(target.name, purpose, holder);
  if (file.ok()) WarnOfAbandonedJournal(**file);
  return file;
}

StatusOr<WindowFiles::File> WindowFiles::Write(const Window& window, const OutputSettings& request,
                                               const WindowTarget& target, Purpose purpose) {
  StatusOr<File> file = Create(window, target, purpose);
  if (!file.ok()) return file;
  OutputFile& created = **file;
  Status status =
      WriteWindow(window, request, target, [&](absl::string_view piece) { created.Append(piece); });
  status.Update(created.status());
  if (!status.ok()) return status;
  return file;
}

NameClaims& WindowFiles::ClaimsFor(const std::string& event) {
  return claims_.try_emplace(event, surroundings_.pid).first->second;
}

void WindowFiles::WarnOfAbandonedJournal(const OutputFile& file) {
  const std::string& journal = file.abandoned_journal();
  if (journal.empty() || std::exchange(has_warned_of_journal_, true)) return;
  log_.Warn(absl::StrCat("an earlier run left an unfinished window, which is kept as ",
                         ToPrintable(journal), "; finish it with: prof recover ",
                         ToPrintable(FolderOf(journal))));
}

}  // namespace prof
