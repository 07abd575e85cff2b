// A window as JFR that is whole on disk after each batch, and so outlives a sudden end.
// Context: waits on the disk; never in a signal handler. Threads: one at a time.
// What the disk does not take waits in memory. It has no limit of its own: its owner watches
// bytes(), and has it skip batches.
#pragma once

#include <absl/functional/function_ref.h>

#include <deque>
#include <memory>
#include <optional>
#include <string>

#include "base/status.h"
#include "output/jfr/jfr_writer.h"
#include "output/output_file.h"
#include "profile/batch.h"

namespace prof {

// Settings that only the journal of another format has: that format, and each file made so far.
inline constexpr char kFormatNote[] = "journalFormat";
inline constexpr char kFileNote[] = "journalFile";

// The value of a kFileNote, "SIZE CHECKSUM NAME". `start` is the file's first kSinkPieceBytes.
std::string DescribeFile(absl::string_view path, uint64_t size, absl::string_view start);

// A batch's tallies, but with the weight of all its samples as `dropped_weight`: what is needed to
// give it up later. Nothing for a snapshot, which a later one replaces.
Tallies StakeOf(const Batch& batch);
// The tallies for giving up a stake.
Tallies AllDropped(Tallies stake);
void AddTallies(Tallies& sum, const Tallies& more);

class Journal {
 public:
  using FileMaker = absl::FunctionRef<StatusOr<std::shared_ptr<OutputFile>>()>;

  explicit Journal(const JfrPlan& plan) : writer_(std::in_place, plan) {}

  // These four leave the disk alone.
  void Add(const Batch& batch);
  // Counts the batch's samples as dropped. Not for a snapshot.
  void Skip(const Batch& batch);
  void Note(absl::string_view name, absl::string_view value);
  // Frees what only further batches would need, and what waits too unless `keeps_waiting`.
  void Seal(bool keeps_waiting);

  // Writes what waits. Goes on in a new file if the last one has been deleted, finished or
  // discarded, belongs to an earlier user, or is not in `folder`.
  Status Sync(const std::string& folder, FileMaker make);
  // Makes it the window's finished file.
  Status Commit(const std::string& folder, FileMaker make);
  // Removes it from the disk, once the window's files are there. It can still go on.
  void Discard();
  // Leaves it on disk for good, if it is there, and returns the stake that it holds.
  Tallies Leave();

  // Unless it is lost.
  Status WriteTo(ByteSink sink, const JfrWriter::Ending& ending) const;
  JfrWriter::Ending End() const { return writer_ ? writer_->End() : ending_; }

  // Null until something has been written.
  const std::shared_ptr<OutputFile>& file() const { return file_; }
  uint64_t size_on_disk() const { return size_; }
  bool is_behind() const { return !waiting_.empty(); }
  bool wants_new_ids() const { return writer_ && !skipped_ && writer_->wants_new_ids(); }
  bool has_skipped() const { return has_skipped_; }
  // Some of its bytes are gone. It then ignores all calls.
  bool is_lost() const { return is_lost_; }
  size_t bytes() const;

 private:
  // From one whole file to the next.
  struct Step {
    PlacedChunks jvm_chunks;  // They come first.
    std::string bytes;
    jfr::HeaderAt header;
    Tallies stake{};

    size_t memory() const;
  };

  void AddBatch(const Batch& batch, const Tallies& stake);
  void AddStep(Step step, absl::FunctionRef<void(ByteSink)> write);
  void EndSkipping();
  Status Move(FileMaker make);
  Status Append(absl::FunctionRef<void(ByteSink)> write, const jfr::HeaderAt& header);
  void Undo();
  bool IsInPlace() const;
  void Lose();

  std::optional<JfrWriter> writer_;  // Until it is sealed.
  JfrWriter::Ending ending_;         // From then on.
  std::deque<Step> waiting_;
  size_t waiting_bytes_ = 0;
  // Has the definitions of those that were skipped, since later batches refer to them.
  std::optional<Batch> skipped_;

  std::shared_ptr<OutputFile> file_;
  uid_t owner_ = 0;
  // What `file_` holds, less any ending.
  jfr::HeaderAt header_;  // Of its last chunk of ours.
  uint64_t size_ = 0;
  Tallies stake_{};

  bool has_skipped_ = false;
  bool is_lost_ = false;
};

}  // namespace prof
