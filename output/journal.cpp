#include "output/journal.h"

#include <absl/strings/str_cat.h>

#include <utility>

#include "output/checksum.h"

namespace prof {
namespace {

template <typename T>
void AppendAll(std::vector<T>& all, const std::vector<T>& more) {
  all.insert(all.end(), more.begin(), more.end());
}

void AddDefinitions(Definitions& all, const Definitions& more) {
  AppendAll(all.functions, more.functions);
  AppendAll(all.frames, more.frames);
  AppendAll(all.threads, more.threads);
  AppendAll(all.labels, more.labels);
  for (size_t i = 0; i < more.stacks.size(); ++i) all.stacks.Add(more.stacks[i]);
}

}  // namespace

std::string DescribeFile(absl::string_view path, uint64_t size, absl::string_view start) {
  const auto checksum = Checksum(start);
  return absl::StrCat(size, " ", checksum, " ", BaseNameOf(path));
}

Tallies StakeOf(const Batch& batch) {
  if (batch.is_snapshot) return {};
  Tallies stake = batch.tallies;
  for (const Sample& sample : batch.samples) {
    stake[static_cast<size_t>(sample.kind)].dropped_weight += sample.weight;
  }
  return stake;
}

Tallies AllDropped(Tallies stake) {
  for (Tally& tally : stake) {
    tally = {.taken = tally.taken, .dropped = tally.taken, .dropped_weight = tally.dropped_weight};
  }
  return stake;
}

void AddTallies(Tallies& sum, const Tallies& more) {
  for (size_t kind = 0; kind < kEventKindCount; ++kind) sum[kind] += more[kind];
}

void Journal::Add(const Batch& batch) {
  if (skipped_ && batch.restarts_ids) skipped_->added = {};
  EndSkipping();
  AddBatch(batch, StakeOf(batch));
}

void Journal::Skip(const Batch& batch) {
  if (!writer_) return;
  has_skipped_ = true;
  if (!skipped_) skipped_ = Batch{.start_ns = batch.start_ns};
  if (batch.restarts_ids) {
    skipped_->restarts_ids = true;
    skipped_->added = {};
  }
  skipped_->source = batch.source;
  skipped_->end_ns = batch.end_ns;
  skipped_->cost += batch.cost;
  skipped_->jvm_chunks = JoinJvmChunks(skipped_->jvm_chunks, batch.jvm_chunks);
  AddDefinitions(skipped_->added, batch.added);
  AddTallies(skipped_->tallies, AllDropped(StakeOf(batch)));
}

void Journal::EndSkipping() {
  if (!skipped_) return;
  const Batch gap = *std::exchange(skipped_, std::nullopt);
  AddBatch(gap, gap.tallies);
}

void Journal::Note(absl::string_view name, absl::string_view value) {
  AddStep({}, [&](ByteSink sink) { writer_->AddSetting(name, value, sink); });
}

size_t Journal::Step::memory() const {
  size_t memory = sizeof *this + bytes.capacity();
  for (const PlacedChunk& chunk : jvm_chunks) memory += chunk.memory();
  return memory;
}

void Journal::AddBatch(const Batch& batch, const Tallies& stake) {
  if (!writer_) return;
  AddStep({.jvm_chunks = writer_->EndChunkBefore(batch), .stake = stake},
          [&](ByteSink sink) { writer_->Add(batch, sink); });
}

void Journal::AddStep(Step step, absl::FunctionRef<void(ByteSink)> write) {
  if (!writer_) return;
  write([&](absl::string_view piece) { absl::StrAppend(&step.bytes, piece); });
  step.header = {writer_->header_offset(), writer_->Header()};
  waiting_bytes_ += step.memory();
  waiting_.push_back(std::move(step));
}

void Journal::Seal(bool keeps_waiting) {
  if (!writer_) return;
  if (skipped_) skipped_->added = {};
  EndSkipping();
  if (!keeps_waiting && is_behind()) return Lose();
  ending_ = writer_->End();
  writer_.reset();
}

void Journal::Lose() {
  is_lost_ = true;
  writer_.reset();
  skipped_.reset();
  waiting_.clear();
  waiting_bytes_ = 0;
}

Status Journal::Sync(const std::string& folder, FileMaker make) {
  if (is_lost_) return OkStatus();
  // An earlier user's file can still be written, but perhaps not renamed or removed.
  const uid_t user = geteuid();
  Status moved;
  if (!IsInPlace() || (user != owner_ && user != 0) || FolderOf(file_->path()) != folder) {
    moved = Move(make);
    if (!moved.ok() && !IsInPlace()) return moved;
  }
  while (!waiting_.empty()) {
    const Step& step = waiting_.front();
    const auto write = [&](ByteSink sink) {
      for (const PlacedChunk& chunk : step.jvm_chunks) chunk.WriteTo(sink);
      sink(step.bytes);
    };
    if (Status status = Append(write, step.header); !status.ok()) return status;
    header_ = step.header;
    size_ = file_->size();
    AddTallies(stake_, step.stake);
    waiting_bytes_ -= step.memory();
    waiting_.pop_front();
  }
  return moved;
}

Status Journal::Move(FileMaker make) {
  StatusOr<std::shared_ptr<OutputFile>> made = make();
  if (!made.ok()) return made.status();
  OutputFile& copy = **made;
  if (size_ > 0) {
    // A finished file's last header promises its ending, so that is never copied.
    const auto append = [&](absl::string_view piece) { copy.Append(piece); };
    Status read = file_->CopyTo(append, 0, header_.offset);
    copy.Append(header_.bytes);
    read.Update(file_->CopyTo(append, header_.offset + header_.bytes.size(), size_));
    if (!read.ok()) {
      Lose();
      return read;
    }
    if (!copy.status().ok()) return copy.status();
  }
  if (file_) file_->Discard();
  file_ = *std::move(made);
  owner_ = geteuid();
  return OkStatus();
}

// The header comes last, so that it never promises bytes that are not there.
Status Journal::Append(absl::FunctionRef<void(ByteSink)> write, const jfr::HeaderAt& header) {
  if (!file_->status().ok()) Undo();
  if (size_ == 0) file_->Append(header.bytes);
  write([&](absl::string_view piece) { file_->Append(piece); });
  file_->Overwrite(header.offset, header.bytes);
  Status status = file_->status();
  if (!status.ok()) Undo();
  return status;
}

void Journal::Undo() {
  file_->Rewind(size_);
  file_->Overwrite(header_.offset, header_.bytes);
}

Status Journal::Commit(const std::string& folder, FileMaker make) {
  EndSkipping();
  if (Status status = Sync(folder, make); !status.ok()) return status;
  const JfrWriter::Ending ending = End();
  const auto write = [&](ByteSink sink) {
    sink(ending.last_bytes);
    for (const PlacedChunk& chunk : ending.jvm_chunks) chunk.WriteTo(sink);
  };
  const jfr::HeaderAt last_header =
      ending.later_headers.empty() ? jfr::HeaderAt{0, ending.header} : ending.later_headers.back();
  if (Status status = Append(write, last_header); !status.ok()) return status;
  Status status = file_->Commit();
  if (!status.ok()) Undo();
  return status;
}

void Journal::Discard() {
  if (!file_) return;
  file_->Discard();
  if (file_->size() < size_) Lose();
}

Tallies Journal::Leave() {
  if (size_ == 0 || !IsInPlace()) return {};
  file_->Leave();
  return stake_;
}

bool Journal::IsInPlace() const { return file_ && file_->IsAt(file_->temporary_path()); }

Status Journal::WriteTo(ByteSink sink, const JfrWriter::Ending& ending) const {
  const auto write_body = [&](ByteSink body) {
    Status status = size_ > 0 ? file_->CopyTo(body, jfr::kChunkHeaderBytes, size_) : OkStatus();
    for (const Step& step : waiting_) {
      for (const PlacedChunk& chunk : step.jvm_chunks) chunk.WriteTo(body);
      body(step.bytes);
    }
    return status;
  };
  return ending.WriteFile(write_body, sink);
}

size_t Journal::bytes() const {
  size_t bytes = waiting_bytes_ + ending_.last_bytes.size();
  if (!skipped_) return bytes;
  constexpr size_t kTypicalFunction = sizeof(Function) + 128;
  const Definitions& added = skipped_->added;
  return bytes + added.stacks.bytes() + added.frames.capacity() * sizeof(Frame) +
         added.functions.size() * kTypicalFunction;
}

}  // namespace prof
