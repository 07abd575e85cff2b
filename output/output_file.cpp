#include "output/output_file.h"

#include <absl/strings/str_cat.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>

#include "base/text.h"

namespace prof {
namespace {

// How long a stream's reader may take nothing before the write fails.
constexpr int kStreamPatienceMs = 2000;

Status TakenError(absl::string_view path) {
  return Status(absl::StrCat("cannot write ", ToPrintable(path), ": in use"), EEXIST);
}

bool IsOwn(const std::string& path, OutputFile::OwnFiles own) {
  return std::any_of(own.begin(), own.end(),
                     [&](const OutputFile* file) { return file != nullptr && file->IsAt(path); });
}

bool IsTaken(const std::string& path, OutputFile::IfExists if_exists, OutputFile::OwnFiles own) {
  if (IsOwn(path, own)) return false;
  const Descriptor file = OpenToInspect(path);
  // Another user's file cannot be asked whether its writer lives.
  if (!file) return errno == EACCES;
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
void RemoveIfAbandoned(const std::string& path) {
  const Descriptor file = OpenToInspect(path);
  if (file ? LockAs(file, path) : errno == ELOOP) unlink(path.c_str());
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
  RemoveIfAbandoned(temporary);
  // O_EXCL follows no symlink.
  Descriptor file(open(temporary.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0640));
  if (!file) return errno == EEXIST ? TakenError(path) : FileError("create", path);
  if (!LockAs(file, temporary)) return TakenError(path);

  auto created = std::make_unique<OutputFile>(path, std::move(temporary), std::move(file));
  // Another process may have renamed its file into place since the first look.
  if (IsTaken(path, if_exists, own)) return TakenError(path);
  return created;
}

OutputFile::OutputFile(std::string path, std::string temporary_path, Descriptor descriptor)
    : path_(std::move(path)),
      temporary_path_(std::move(temporary_path)),
      descriptor_(std::move(descriptor)) {}

OutputFile::~OutputFile() {
  if (!committed_ && IsAt(temporary_path_)) unlink(temporary_path_.c_str());
}

void OutputFile::Append(absl::string_view bytes) {
  Write(bytes, size_);
  size_ += bytes.size();
}

void OutputFile::OverwriteStart(absl::string_view bytes) { Write(bytes, 0); }

void OutputFile::Write(absl::string_view bytes, uint64_t offset) {
  const int number = descriptor_.get();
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
  } else if (rename(temporary_path_.c_str(), path_.c_str()) != 0) {
    return FileError("rename a file to", path_);
  }
  committed_ = true;
  return OkStatus();
}

Status OutputFile::CopyTo(ByteSink sink, uint64_t begin, uint64_t end) const {
  if (!status_.ok()) return status_;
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

}  // namespace prof
