#include "output/push/receipt.h"

#include <absl/strings/match.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>
#include <dirent.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <cerrno>
#include <memory>
#include <utility>
#include <vector>

#include "base/text.h"
#include "output/checksum.h"
#include "output/output_file.h"

namespace prof {
namespace {

constexpr char kReceiptFormat[] = "libprof-receipt 1";
constexpr size_t kFingerprintBytes = 4096;
constexpr size_t kLongestReceipt = size_t{1} << 20;

std::string StartOf(const Descriptor& file, size_t most) {
  struct stat status{};
  if (fstat(file.get(), &status) != 0) return "";
  std::string bytes(std::min<size_t>(status.st_size, most), '\0');
  bytes.resize(std::max<ssize_t>(pread(file.get(), bytes.data(), bytes.size(), 0), 0));
  return bytes;
}

// What cannot be understood says that nothing was sent.
Receipt ParseReceipt(const Descriptor& file) {
  const std::vector<std::string> lines = absl::StrSplit(StartOf(file, kLongestReceipt), '\n');
  if (lines.size() < 6 || lines[0] != kReceiptFormat) return {};
  Receipt receipt{.fingerprint = lines[1], .fates = lines[3], .reason = lines[4]};
  const std::vector<absl::string_view> numbers = absl::StrSplit(lines[2], ' ');
  const bool is_whole = numbers.size() >= 5 && absl::SimpleAtoi(numbers[0], &receipt.start_ns) &&
                        absl::SimpleAtoi(numbers[1], &receipt.from.batches) &&
                        absl::SimpleAtoi(numbers[2], &receipt.from.samples) &&
                        absl::SimpleAtoi(numbers[3], &receipt.until.batches) &&
                        absl::SimpleAtoi(numbers[4], &receipt.until.samples);
  return is_whole ? receipt : Receipt{};
}

// Not what another user has planted there, to have us write over it.
bool IsPlainFile(const Descriptor& file) {
  struct stat status{};
  return fstat(file.get(), &status) == 0 && S_ISREG(status.st_mode) && status.st_nlink == 1;
}

bool IsGone(const std::string& path) {
  struct stat status{};
  return lstat(path.c_str(), &status) != 0 && errno == ENOENT;
}

}  // namespace

StatusOr<std::string> FingerprintOf(const std::string& path) {
  const Descriptor file = OpenToInspect(path);
  struct stat status{};
  if (!file || fstat(file.get(), &status) != 0) return ErrnoToStatus(errno, "cannot open it");
  if (!S_ISREG(status.st_mode)) return ErrnoToStatus(EINVAL, "it is not a file");
  return absl::StrCat(status.st_size, " ", absl::Hex(Checksum(StartOf(file, kFingerprintBytes))));
}

// Text that is left over from a longer one comes after the last line that counts.
Status ReceiptFile::Write(const Receipt& receipt) {
  if (!status_.ok()) return status_;
  const std::string text = absl::StrCat(
      kReceiptFormat, "\n", receipt.fingerprint, "\n", receipt.start_ns, " ", receipt.from.batches,
      " ", receipt.from.samples, " ", receipt.until.batches, " ", receipt.until.samples, "\n",
      receipt.fates, "\n", ToPrintable(receipt.reason), "\n");
  // Before Linux 5.9 the host may close our descriptor, and get its number for a file of its own.
  struct stat opened{};
  struct stat named{};
  if (fstat(file_.get(), &opened) != 0 || lstat(path_.c_str(), &named) != 0 ||
      opened.st_dev != named.st_dev || opened.st_ino != named.st_ino) {
    return OkStatus();  // It has gone with its window.
  }
  errno = ENOSPC;
  const bool is_written = pwrite(file_.get(), text.data(), text.size(), 0) == std::ssize(text) &&
                          ftruncate(file_.get(), std::ssize(text)) == 0;
  return is_written ? OkStatus() : FileError("write", path_);
}

Receipts::Receipts(const std::string& id, std::string root)
    : suffix_(kReceiptMark + id), root_(std::move(root)) {}

std::string Receipts::PathOf(absl::string_view window) const {
  absl::string_view name = BaseNameOf(window);
  const absl::string_view folder = window.substr(0, window.size() - name.size());
  if (absl::StartsWith(name, ".") && absl::ConsumeSuffix(&name, kTemporarySuffix))
    name.remove_prefix(1);
  return absl::StrCat(root_, folder, ".", name, suffix_);
}

StatusOr<ReceiptFile> Receipts::Open(const std::string& window) const {
  ReceiptFile receipt;
  const std::string& path = receipt.path_ = PathOf(window);
  if (!root_.empty()) receipt.status_ = CreateFolders(FolderOf(path));
  constexpr int kFlags = O_RDWR | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC;
  if (receipt.status_.ok()) {
    receipt.file_ = Descriptor(open(path.c_str(), kFlags, S_IRUSR | S_IWUSR | S_IRGRP));
    if (!receipt.file_) receipt.status_ = FileError("write", path);
  }
  if (!receipt.file_) receipt.file_ = OpenToInspect(path);
  if (!receipt.file_) return receipt;
  if (!IsPlainFile(receipt.file_)) {
    receipt.status_ = Failure(absl::StrCat(ToPrintable(path), " is not a plain file"));
    return receipt;
  }
  if (flock(receipt.file_.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    return FileError("lock", path);
  }
  receipt.contents_ = ParseReceipt(receipt.file_);
  return receipt;
}

Receipt Receipts::Read(const std::string& window) const {
  return ParseReceipt(OpenToInspect(PathOf(window)));
}

void Receipts::Settle(const std::string& window) const {
  const StatusOr<std::string> fingerprint = FingerprintOf(window);
  StatusOr<ReceiptFile> file = Open(window);
  if (fingerprint.ok() && file.ok()) file->Write({.fingerprint = *fingerprint}).IgnoreError();
}

size_t Receipts::Sweep(const std::string& folder) const {
  const std::string own_folder = root_ + folder;
  const auto close_entries = [](DIR* opened) { closedir(opened); };
  const std::unique_ptr<DIR, decltype(close_entries)> entries(opendir(own_folder.c_str()));
  size_t names = 0;
  while (const dirent* entry = entries != nullptr ? readdir(entries.get()) : nullptr) {
    ++names;
    absl::string_view name = entry->d_name;
    if (!absl::ConsumePrefix(&name, ".") || !absl::ConsumeSuffix(&name, suffix_)) continue;
    // In this order, since the first becomes the second.
    if (IsGone(absl::StrCat(folder, "/.", name, kTemporarySuffix)) &&
        IsGone(absl::StrCat(folder, "/", name))) {
      unlink(absl::StrCat(own_folder, "/", entry->d_name).c_str());
    }
  }
  return names;
}

}  // namespace prof
