#include "output/output_file.h"

#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <tuple>

#include "base/text.h"
#include "output/file_mark.h"
#include "output/jfr/jfr_writer.h"

namespace prof {
namespace {

// How long a stream's reader may take nothing before the write fails.
constexpr int kStreamPatienceMs = 2000;
constexpr int kMaxJournalsOfName = 1000;

bool Exists(const std::string& path) {
  struct stat status{};
  return lstat(path.c_str(), &status) == 0;
}

std::string JournalPath(const std::string& path, int number) {
  return absl::StrCat(FolderOf(path), "/.", BaseNameOf(path), kJournalMark,
                      number > 1 ? absl::StrCat("-", number) : "", kTemporarySuffix);
}

// O_EXCL follows no symlink.
Descriptor CreateNew(const std::string& path) {
  return Descriptor(open(path.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0640));
}

Status TakenError(absl::string_view path) {
  return Status(absl::StrCat("cannot write ", ToPrintable(path), ": in use"), EEXIST);
}

Status ClosedError(absl::string_view path) {
  return Failure(absl::StrCat("the descriptor of ", ToPrintable(path), " is no longer valid"));
}

bool IsOwn(const std::string& path, OutputFile::OwnFiles own) {
  return std::any_of(own.begin(), own.end(),
                     [&](const OutputFile* file) { return file != nullptr && file->IsAt(path); });
}

bool IsTaken(const std::string& path, OutputFile::IfExists if_exists, OutputFile::OwnFiles own) {
  if (IsOwn(path, own)) return false;
  const Descriptor file = OpenToInspect(path);
  // Another user's file cannot be asked whether its writer lives.
  if (!file) return errno == EACCES && Exists(path);
  return if_exists == OutputFile::IfExists::kRefuse || IsLocked(file);
}

bool IsSameFile(const Descriptor& file, const std::string& path) {
  struct stat opened{};
  struct stat named{};
  return fstat(file.get(), &opened) == 0 && lstat(path.c_str(), &named) == 0 &&
         opened.st_dev == named.st_dev && opened.st_ino == named.st_ino;
}

// A file system without locks cannot keep processes apart, but is still worth writing to.
bool LockAs(const Descriptor& file, const std::string& path) {
  const bool refused = flock(file.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
  return !refused && IsSameFile(file, path);
}

// Removes what an ended process left under a temporary name, or a symlink that was put there.
// A journal is never removed. If it is moved, returns where to.
std::string ClearIfAbandoned(const std::string& temporary, const std::string& path,
                             OutputFile::IfExists if_exists) {
  const Descriptor file = OpenToInspect(temporary);
  if (file ? !LockAs(file, temporary) : errno != ELOOP) return "";
  if (!file || !absl::EndsWithIgnoreCase(path, ".jfr") || !StartsAsOwnJfr(file)) {
    unlink(temporary.c_str());
    return "";
  }
  if (if_exists == OutputFile::IfExists::kRefuse) return "";
  for (int number = 1; number <= kMaxJournalsOfName; ++number) {
    const std::string aside = JournalPath(path, number);
    if (!Exists(aside)) return rename(temporary.c_str(), aside.c_str()) == 0 ? aside : "";
  }
  return "";
}

StatusOr<std::unique_ptr<OutputFile>> OpenStream(const std::string& path) {
  // Without O_NONBLOCK, a FIFO that nobody reads would hold this thread for good.
  Descriptor stream(open(path.c_str(), O_WRONLY | O_APPEND | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
  if (!stream) return FileError(errno == ENXIO ? "find a reader of" : "open", path);
  return std::make_unique<OutputFile>(path, "", std::move(stream));
}

}  // namespace

StatusOr<std::unique_ptr<OutputFile>> OutputFile::Create(const std::string& path,
                                                         IfExists if_exists, OwnFiles own) {
  const TargetKind kind = KindOfTarget(path);
  if (kind == TargetKind::kStream) return OpenStream(path);
  if (kind == TargetKind::kUnusable) return UnusableTargetError(path);
  if (Status folder = CreateFolders(FolderOf(path)); !folder.ok()) return folder;
  if (IsTaken(path, if_exists, own)) return TakenError(path);

  std::string temporary = absl::StrCat(FolderOf(path), "/.", BaseNameOf(path), kTemporarySuffix);
  while (IsOwn(temporary, own)) temporary += kTemporarySuffix;
  std::string abandoned = ClearIfAbandoned(temporary, path, if_exists);
  Descriptor file = CreateNew(temporary);
  if (!file) return errno == EEXIST ? TakenError(path) : FileError("create", path);
  if (!LockAs(file, temporary)) return TakenError(path);
  MarkUnfinished(file);

  auto created = std::make_unique<OutputFile>(path, std::move(temporary), std::move(file));
  // Another process may have renamed its file into place since the first look.
  if (IsTaken(path, if_exists, own)) return TakenError(path);
  created->abandoned_journal_ = std::move(abandoned);
  return created;
}

StatusOr<std::unique_ptr<OutputFile>> OutputFile::CreateJournal(const std::string& path) {
  if (Status folder = CreateFolders(FolderOf(path)); !folder.ok()) return folder;
  std::string abandoned;
  for (int number = 1; number <= kMaxJournalsOfName; ++number) {
    std::string name = JournalPath(path, number);
    Descriptor file = CreateNew(name);
    if (!file && errno != EEXIST) return FileError("create", path);
    if (file && LockAs(file, name)) {
      MarkUnfinished(file);
      auto created = std::make_unique<OutputFile>(path, std::move(name), std::move(file));
      created->abandoned_journal_ = std::move(abandoned);
      return created;
    }
    if (!abandoned.empty()) continue;
    const Descriptor other = OpenToInspect(name);
    if (other && !IsLocked(other) && StartsAsOwnJfr(other)) abandoned = std::move(name);
  }
  return Failure(absl::StrCat("cannot journal ", ToPrintable(path), ": it has ", kMaxJournalsOfName,
                              " journals already, which prof recover would clear"));
}

OutputFile::OutputFile(std::string path, std::string temporary_path, Descriptor descriptor)
    : path_(std::move(path)),
      temporary_path_(std::move(temporary_path)),
      descriptor_(std::move(descriptor)) {
  struct stat status{};
  fstat(descriptor_.get(), &status);
  device_ = status.st_dev;
  inode_ = status.st_ino;
}

OutputFile::~OutputFile() {
  if (!is_left_) Discard();
}

void OutputFile::Discard() {
  if (committed_ || is_stream() || !HasOwnDescriptor()) return;
  is_left_ = true;
  if (IsAt(temporary_path_) && unlink(temporary_path_.c_str()) == 0) return;
  struct stat status{};
  if (fstat(descriptor_.get(), &status) == 0 && status.st_nlink > 0) Rewind(0);
}

void OutputFile::Rewind(uint64_t size) {
  if (!HasOwnDescriptor() || ftruncate(descriptor_.get(), static_cast<off_t>(size)) != 0) return;
  size_ = size;
  status_ = OkStatus();
}

void OutputFile::SetOwner(uid_t user, gid_t group) {
  std::ignore = fchown(descriptor_.get(), user, group);
}

bool OutputFile::HasOwnDescriptor() const {
  struct stat status{};
  return fstat(descriptor_.get(), &status) == 0 && status.st_dev == device_ &&
         status.st_ino == inode_;
}

void OutputFile::Append(absl::string_view bytes) {
  Write(bytes, size_);
  size_ += bytes.size();
}

void OutputFile::Overwrite(uint64_t offset, absl::string_view bytes) { Write(bytes, offset); }

void OutputFile::Write(absl::string_view bytes, uint64_t offset) {
  const int number = descriptor_.get();
  if (!HasOwnDescriptor()) status_.Update(ClosedError(path_));
  while (status_.ok() && !bytes.empty()) {
    const ssize_t written =
        is_stream() ? write(number, bytes.data(), bytes.size())
                    : pwrite(number, bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (written >= 0) {
      bytes.remove_prefix(written);
      offset += written;
      continue;
    }
    if (errno == EAGAIN) {
      pollfd stream{.fd = number, .events = POLLOUT};
      if (poll(&stream, 1, kStreamPatienceMs) > 0) continue;
      if (errno != EINTR) errno = ETIMEDOUT;
    }
    if (errno != EINTR) status_ = FileError("write", path_);
  }
}

Status OutputFile::Commit() {
  if (!status_.ok()) return status_;
  if (is_stream()) {
    descriptor_ = Descriptor();  // A FIFO's reader waits for this.
  } else if (KindOfTarget(path_) != TargetKind::kFile) {
    return Failure(absl::StrCat("cannot replace ", ToPrintable(path_), ": it is no longer a file"));
  } else if (!IsAt(temporary_path_)) {
    return Failure(absl::StrCat(ToPrintable(temporary_path_), " has been removed"));
  } else if (MarkFinished(descriptor_, path_);
             rename(temporary_path_.c_str(), path_.c_str()) != 0) {
    return FileError("rename a file to", path_);
  }
  committed_ = true;
  return OkStatus();
}

Status OutputFile::CopyTo(ByteSink sink, uint64_t begin, uint64_t end) const {
  if (!HasOwnDescriptor()) return ClosedError(path_);
  std::string piece(kSinkPieceBytes, '\0');
  for (uint64_t offset = begin; offset < end;) {
    const size_t wanted = std::min<uint64_t>(piece.size(), end - offset);
    const ssize_t got = pread(descriptor_.get(), piece.data(), wanted, static_cast<off_t>(offset));
    if (got < 0 && errno == EINTR) continue;
    if (got < 0) return FileError("read", path_);
    if (got == 0) return Failure(absl::StrCat(ToPrintable(path_), " was cut short"));
    sink(absl::string_view(piece.data(), got));
    offset += got;
  }
  return OkStatus();
}

bool OutputFile::IsAt(const std::string& path) const { return IsSameFile(descriptor_, path); }

bool StartsAsOwnJfr(const Descriptor& file) {
  std::string start(kJfrMarkBytes, '\0');
  const ssize_t got = pread(file.get(), start.data(), start.size(), 0);
  return got > 0 && HasJfrMark(absl::string_view(start.data(), got));
}

}  // namespace prof
