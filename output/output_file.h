// A file that grows under a temporary name and appears by rename, or a stream written in place.
// Context: waits on the disk; never in a signal handler. Threads: one at a time.
// While the object lives it holds a lock on the file, under either name. That tells other
// processes that the name is in use, and ends with this process, however it ends.
#pragma once

#include <absl/strings/string_view.h>

#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "base/status.h"
#include "output/byte_sink.h"
#include "output/files.h"

namespace prof {

// The temporary name of NAME is .NAME.part, in the same folder.
inline constexpr char kTemporarySuffix[] = ".part";
// A journal that is not to be renamed is .NAME.journal.part, or .NAME.journal-2.part and so on.
inline constexpr char kJournalMark[] = ".journal";
// The receipt of NAME from a backend is .NAME.push-ID (output/push/receipt.h).
inline constexpr char kReceiptMark[] = ".push-";
inline constexpr size_t kReceiptIdBytes = 8;

class OutputFile {
 public:
  enum class IfExists : uint8_t { kReplace, kRefuse };
  // The caller's other files, whose locks are no obstacle. Some may be null.
  using OwnFiles = std::span<const OutputFile* const>;

  // Creates missing folders. The error is EEXIST if the name is taken. A journal that an ended
  // process left under the temporary name takes it too, or, under kReplace, is moved aside.
  static StatusOr<std::unique_ptr<OutputFile>> Create(const std::string& path, IfExists if_exists,
                                                      OwnFiles own);
  // A journal for the window `path`, under the first free name. It is never committed.
  static StatusOr<std::unique_ptr<OutputFile>> CreateJournal(const std::string& path);

  OutputFile(std::string path, std::string temporary_path, Descriptor descriptor);
  // Removes the file unless it was committed or left.
  ~OutputFile();

  // After a failure these do nothing, and status() has the error.
  void Append(absl::string_view bytes);
  void Overwrite(uint64_t offset, absl::string_view bytes);  // Not for streams.
  const Status& status() const { return status_; }
  // Cuts the file back to `size`, and forgets a failure if that works. Not for streams.
  void Rewind(uint64_t size);

  // Removes an uncommitted file. One that is out of reach, as after a change of user, is emptied.
  void Discard();
  // The file stays under its temporary name when this object ends.
  void Leave() { is_left_ = true; }
  // Where permitted.
  void SetOwner(uid_t user, gid_t group);

  // Gives the file its name. It must not be written afterwards.
  Status Commit();
  // The bytes from `begin` to `end`. Works after a commit too, and after the file has been deleted.
  // Not for streams.
  Status CopyTo(ByteSink sink, uint64_t begin, uint64_t end) const;

  const std::string& path() const { return path_; }
  const std::string& temporary_path() const { return temporary_path_; }
  // Where an ended process's journal of the same name is, if creating this file met one.
  const std::string& abandoned_journal() const { return abandoned_journal_; }
  uint64_t size() const { return size_; }
  bool committed() const { return committed_; }
  bool is_stream() const { return temporary_path_.empty(); }
  // Whether `path` leads to this very file.
  bool IsAt(const std::string& path) const;

 private:
  void Write(absl::string_view bytes, uint64_t offset);
  // Before Linux 5.9 the host may close our descriptor, and get its number for a file of its own.
  bool HasOwnDescriptor() const;

  std::string path_;
  std::string temporary_path_;
  std::string abandoned_journal_;
  Descriptor descriptor_;
  dev_t device_ = 0;
  ino_t inode_ = 0;
  Status status_;
  uint64_t size_ = 0;
  bool committed_ = false;
  bool is_left_ = false;
};

// Whether a file starts as a JFR file of libprof's does.
bool StartsAsOwnJfr(const Descriptor& file);

}  // namespace prof
