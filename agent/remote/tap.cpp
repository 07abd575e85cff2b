#include "agent/remote/tap.h"

#include <absl/strings/str_cat.h>

#include <algorithm>
#include <utility>

#include "control/messages.h"

namespace prof {

void SendJvmChunks(const PlacedChunks& chunks, const std::string& header, Outbox& outbox) {
  for (const PlacedChunk& chunk : chunks) {
    outbox.AddMadeLater([chunk, header](absl::FunctionRef<void(absl::string_view)> send) {
      chunk.WriteTo(
          [&](absl::string_view piece) { send(EncodeMessage(MessageType::kProfileBytes, piece)); });
      send(EncodeMessage(MessageType::kProfileHeader, header));
    });
  }
}

void Tap::Add(const Batch& batch) {
  if (batch.is_snapshot) {
    if (plan_.live) snapshot_ = WantedPartOf(batch);
    return;
  }
  Batch part = WantedPartOf(batch);
  has_gap_ = !HasRoom() || (has_gap_ && !batch.restarts_ids);
  if (has_gap_) return Skip(part);
  if (skipped_) Send(*std::exchange(skipped_, std::nullopt));
  Send(part);
}

void Tap::End() {
  if (skipped_) Send(*std::exchange(skipped_, std::nullopt));
  if (snapshot_) Send(*std::exchange(snapshot_, std::nullopt));
  if (!writer_) return;
  const JfrWriter::Ending ending = writer_->End();
  outbox_->Add(EncodeMessage(MessageType::kProfileBytes, ending.last_bytes));
  outbox_->Add(EncodeMessage(MessageType::kProfileHeader, ending.header));
  SendJvmChunks(ending.jvm_chunks, ending.header, *outbox_);
  writer_.reset();
}

bool Tap::Wants(EventKind kind) const {
  return plan_.engines[static_cast<size_t>(SpecOf(kind).engine)];
}

Batch Tap::WantedPartOf(const Batch& batch) {
  if (batch.source != whole_source_) {
    whole_source_ = batch.source;
    Source source = *batch.source;
    std::erase_if(source.engines, [&](const EngineInfo& engine) { return !Wants(engine.kind); });
    for (EngineInfo& engine : source.engines) engine.live &= plan_.live;
    source_ = std::make_shared<Source>(std::move(source));
  }
  Batch part = batch;
  part.source = source_;
  if (!plan_.jfr.sync) part.jvm_chunks = nullptr;
  std::erase_if(part.samples, [&](const Sample& sample) { return !Wants(sample.kind); });
  for (size_t kind = 0; kind < kEventKindCount; ++kind) {
    if (!Wants(static_cast<EventKind>(kind))) part.tallies[kind] = {};
  }
  return part;
}

void Tap::Skip(const Batch& batch) {
  if (!skipped_) skipped_ = Batch{.start_ns = batch.start_ns, .restarts_ids = true};
  skipped_->source = batch.source;
  skipped_->end_ns = batch.end_ns;
  skipped_->cost += batch.cost;
  skipped_->monotonic_zero_ns = batch.monotonic_zero_ns;
  skipped_->jvm_chunks = JoinJvmChunks(skipped_->jvm_chunks, batch.jvm_chunks);
  for (size_t kind = 0; kind < kEventKindCount; ++kind) {
    const Tally& tally = batch.tallies[kind];
    skipped_->tallies[kind] +=
        {.taken = tally.taken, .dropped = tally.taken, .dropped_weight = tally.dropped_weight};
  }
  for (const Sample& sample : batch.samples) {
    skipped_->tallies[static_cast<size_t>(sample.kind)].dropped_weight += sample.weight;
  }
  WarnOfDrops("prof did not keep up with the process");
}

void Tap::WarnOfDrops(absl::string_view cause) {
  if (!std::exchange(has_warned_, true))
    outbox_->Warn(absl::StrCat(cause, ", so samples were dropped"));
}

void Tap::Send(const Batch& batch) {
  if (!writer_ || (is_chunk_full_ && batch.restarts_ids)) {
    chunk_start_ns_ = batch.start_ns;
    chunk_offset_ = writer_ ? writer_->size() : 0;
  }
  if (!writer_) writer_.emplace(batch.start_ns);
  writer_->Add(batch, [&](absl::string_view piece) {
    outbox_->Add(EncodeMessage(MessageType::kProfileBytes, piece));
  });
  outbox_->Add(EncodeMessage(MessageType::kProfileHeader, writer_->Header()));
  is_chunk_full_ =
      IsChunkFull(plan_.jfr, writer_->size() - chunk_offset_, batch.end_ns - chunk_start_ns_);
}

Status Taps::Add(std::shared_ptr<Tap> tap) {
  const std::lock_guard lock(mutex_);
  if (has_ended_) return Failure("the recording is just ending; try again");
  if (joined_.size() + joining_.size() == kMost) {
    return Failure(absl::StrCat(
        kMost, " other commands are collecting from this process, which is the limit"));
  }
  (tap->owns_recording() ? joined_ : joining_).push_back(std::move(tap));
  return OkStatus();
}

int64_t Taps::next_change_ns() const {
  const std::lock_guard lock(mutex_);
  int64_t next_ns = joining_.empty() ? INT64_MAX : 0;
  for (const auto& tap : joined_) next_ns = std::min(next_ns, tap->end_ns());
  return next_ns;
}

bool Taps::OwnerHasEnded(int64_t now_ns) const {
  return std::any_of(joined_.begin(), joined_.end(), [&](const auto& tap) {
    return tap->owns_recording() && tap->end_ns() <= now_ns;
  });
}

void Taps::Feed(const Batch& batch) {
  for (const auto& tap : joined_) tap->Add(batch);
}

void Taps::WarnOfSlowDisk() {
  for (const auto& tap : joined_) tap->WarnOfDrops("the process's disk is not keeping up");
}

bool Taps::Update(int64_t now_ns) {
  const std::lock_guard lock(mutex_);
  std::erase_if(joined_, [&](const auto& tap) {
    if (tap->owns_recording() || tap->end_ns() > now_ns) return false;
    tap->End();
    tap->outbox().Close(OkStatus());
    return true;
  });
  const bool has_newcomer = !joining_.empty();
  for (auto& tap : std::exchange(joining_, {})) joined_.push_back(std::move(tap));
  return has_newcomer || std::any_of(joined_.begin(), joined_.end(),
                                     [](const auto& tap) { return tap->needs_new_ids(); });
}

void Taps::End(int64_t now_ns, absl::string_view why) {
  const std::lock_guard lock(mutex_);
  if (std::exchange(has_ended_, true)) return;
  for (const auto& tap : std::exchange(joining_, {})) tap->outbox().Close(Failure(why));
  for (const auto& tap : joined_) {
    tap->End();
    if (tap->end_ns() > now_ns)
      tap->outbox().Warn(absl::StrCat(why, ", so the profile ends early"));
  }
}

void Taps::Close(int64_t deadline_ns) {
  for (const auto& tap : joined_) tap->outbox().Close(OkStatus());
  for (const auto& tap : joined_) tap->outbox().AwaitSent(deadline_ns);
  const std::lock_guard lock(mutex_);
  joined_.clear();
}

}  // namespace prof
