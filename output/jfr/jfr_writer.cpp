#include "output/jfr/jfr_writer.h"

#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "base/clock.h"
#include "output/jfr/context_events.h"
#include "output/jfr/encoder.h"
#include "output/jfr/metadata.h"
#include "output/jfr/pools.h"
#include "output/jfr/sample_events.h"
#include "output/jfr/source_events.h"

namespace prof {
namespace {

using jfr::Type;

constexpr char kWriterName[] = "libprof";

// A tick is a nanosecond. Counting from near the window's start keeps the numbers short, and this
// head start keeps them positive for a sample taken just before it.
constexpr int64_t kStartTicks = 200 * kMillisecond;

// Batches do not end exactly on the second.
constexpr int64_t kChunkTimeSlack = 500 * kMillisecond;

// The time of tick 0. Unsigned, since times from another tool's file may be anything.
uint64_t ZeroOf(const JfrPlan& plan) {
  if (plan.options.clock == JfrClock::kMonotonic && plan.monotonic_zero_ns != 0)
    return plan.monotonic_zero_ns;
  return std::max<int64_t>(plan.start_ns, 0) - kStartTicks;
}

enum class Timing : uint8_t { kPerSample, kAggregated };

// Its size is the one that keeps the estimated number of objects or waits.
Sample SampleFor(const Profile::Row& row, int64_t time_ns) {
  const Profile::Key& key = row.key;
  const double size = row.occurrences > 0 ? static_cast<double>(row.weight) / row.occurrences : 0;
  return {.time_ns = time_ns,
          .weight = row.weight,
          .count = row.count,
          .size = static_cast<uint64_t>(std::llround(size)),
          .stack = key.stack,
          .thread = key.thread,
          .kind = key.kind,
          .state = key.state,
          .labels = key.labels};
}

}  // namespace

// The open chunk, and what it has from those before.
class JfrChunk {
 public:
  JfrChunk(const JfrPlan& plan, Timing timing)
      : timing_(timing),
        no_batch_(plan.options.no_batch),
        has_jvm_chunks_(plan.options.sync.has_value()),
        zero_ns_(ZeroOf(plan)),
        declared_{.locks = !has_jvm_chunks_, .traces = !has_jvm_chunks_},
        repeats_left_(plan.repeats) {
    Open(std::max<int64_t>(plan.start_ns, 0));
  }

  // Begins another, after `gap` bytes that are not its business. Its header is not yet right.
  void StartNext(int64_t start_ns, uint64_t gap, ByteSink sink) {
    offset_ = flushed_ + gap;
    Open(start_ns);
    sink(Header());
  }

  void Add(const Batch& batch, ByteSink sink) {
    if (batch.source != source_) PutSource(batch.source, batch.start_ns);
    if (batch.restarts_ids) {
      pools_.RestartIds();
      if (checkpoint_offset_ != 0) out_.PutEvent(Type::kRestart, Ticks(batch.start_ns));
    }
    StartBatch(batch.start_ns, batch.end_ns);
    PutClock(batch);
    jfr::PutCostEvents(out_, Ticks(batch.start_ns), batch.cost);
    pools_.Define(batch.added, Ticks(batch.start_ns), out_);
    if (batch.is_snapshot) StartSnapshot(batch.end_ns);
    for (const Sample& sample : batch.samples) PutSamples(sample, sink);
    for (const Span& span : batch.spans) {
      out_.PutEvent(Type::kSpan, Ticks(span.end_ns - span.length_ns), span.length_ns,
                    pools_.ThreadKey(span.thread), span.weight_ns, pools_.LabelSetKey(span.labels));
      if (out_.size() >= kSinkPieceBytes) Flush(sink);
    }
    PutContext(batch);
    PutTallies(batch.tallies, batch.start_ns, batch.end_ns, batch.is_snapshot);
    Finish(batch.end_ns, sink);
  }

  void Add(const Profile& profile, const std::vector<Profile::Row>& rows, ByteSink sink) {
    pools_.Define(profile.definitions(), Ticks(start_ns_), out_);
    for (uint32_t index = 0; index < profile.processes().size(); ++index) {
      const Profile::Process& process = profile.processes()[index];
      const auto put_rows = [&](bool of_snapshot) {
        for (const Profile::Row& row : rows) {
          if (row.key.process != index || IsSnapshotKind(row.key.kind) != of_snapshot) continue;
          PutSamples(SampleFor(row, start_ns_), sink);
        }
      };
      PutSource(process.source, start_ns_);
      StartBatch(start_ns_, profile.end_ns());
      jfr::PutCostEvents(out_, Ticks(start_ns_), process.cost);
      put_rows(/*of_snapshot=*/false);
      PutTallies(process.tallies, start_ns_, profile.end_ns(), /*of_snapshot=*/false);
      if (!process.snapshot_ns) continue;
      StartBatch(*process.snapshot_ns, *process.snapshot_ns);
      StartSnapshot(*process.snapshot_ns);
      put_rows(/*of_snapshot=*/true);
      PutTallies(process.tallies, *process.snapshot_ns, *process.snapshot_ns, /*of_snapshot=*/true);
    }
    Finish(profile.end_ns(), sink);
  }

  void AddSetting(absl::string_view name, absl::string_view value, ByteSink sink) {
    out_.PutEvent(Type::kActiveSetting, Ticks(end_ns_), Type::kActiveRecording, name, value);
    Flush(sink);
  }

  // `jfr view` knows only the types of a file's first chunk.
  void DeclareTypesOf(const PlacedChunk& jvms, ByteSink sink) {
    if (!has_jvm_chunks_ || offset_ > 0) return;
    PutMetadata(jvms.Metadata());
    Flush(sink);
  }

  std::string Header() const {
    return jfr::EncodeHeader({.size = size(),
                              .checkpoint = checkpoint_offset_,
                              .metadata = metadata_offset_,
                              .start_ns = start_ns_,
                              .end_ns = end_ns_,
                              .start_ticks = static_cast<uint64_t>(Ticks(start_ns_))});
  }

  uint64_t offset() const { return offset_; }
  uint64_t size() const { return flushed_ + out_.size() - offset_; }
  bool is_empty() const { return checkpoint_offset_ == 0; }
  int64_t start_ns() const { return start_ns_; }
  int64_t end_ns() const { return end_ns_; }
  uint64_t flushed() const { return flushed_; }
  uint64_t uncounted() const { return uncounted_; }

 private:
  int64_t Ticks(int64_t time_ns) const {
    return static_cast<int64_t>(static_cast<uint64_t>(time_ns) - zero_ns_);
  }

  void Open(int64_t start_ns) {
    flushed_ = offset_ + jfr::kChunkHeaderBytes;
    start_ns_ = end_ns_ = start_ns;
    checkpoint_offset_ = 0;
    source_ = nullptr;
    monotonic_zero_ns_ = 0;
    has_stated_drops_ = false;
    pools_.StartChunk();
    out_.PutEvent(Type::kFormat, Ticks(start_ns), kWriterName, jfr::kFormatVersion,
                  timing_ == Timing::kAggregated);
    metadata_offset_ = 0;
    if (!has_jvm_chunks_) PutMetadata();
  }

  // The header names the last.
  void PutMetadata(absl::string_view jvms = {}) {
    metadata_offset_ = size();
    jfr::PutMetadataEvent(out_, Ticks(start_ns_), declared_, jvms);
  }

  void DeclareEventsOf(const Source& source) {
    const jfr::Declarations before = declared_;
    for (const EngineInfo& engine : source.engines) {
      declared_.locks |= engine.kind == EventKind::kLock;
      declared_.traces |= engine.kind == EventKind::kTrace;
    }
    if (metadata_offset_ == 0 || declared_ != before) PutMetadata();
  }

  void PutClock(const Batch& batch) {
    const int64_t zero_ns = batch.monotonic_zero_ns;
    if (zero_ns == 0 || std::exchange(monotonic_zero_ns_, zero_ns) == zero_ns) return;
    out_.PutEvent(Type::kClock, Ticks(batch.start_ns),
                  static_cast<uint64_t>(batch.start_ns) - zero_ns);
  }

  void PutSource(const std::shared_ptr<const Source>& source, int64_t time_ns) {
    const std::shared_ptr<const Source> earlier = std::exchange(source_, source);
    if (earlier && *earlier == *source) return;
    DeclareEventsOf(*source);
    intervals_ = {};
    for (const EngineInfo& engine : source->engines) {
      intervals_[static_cast<size_t>(engine.kind)] = engine.interval;
      owes_tally_[static_cast<size_t>(engine.kind)] = true;
    }
    jfr::PutSourceEvents(out_, Ticks(time_ns), *source, start_ns_);
    if (no_batch_) jfr::PutNoBatchSettings(out_, Ticks(time_ns), *source);
  }

  void StartBatch(int64_t start_ns, int64_t end_ns) {
    if (start_ns > 0 && (start_ns_ == 0 || start_ns < start_ns_)) start_ns_ = start_ns;
    end_ns_ = std::max(end_ns_, start_ns_);
    out_.PutEvent(Type::kBatch, Ticks(start_ns), std::max<int64_t>(end_ns - start_ns, 0));
    label_set_ = 0;
    execution_kind_ = EventKind::kCpu;
  }

  void PutContext(const Batch& batch) {
    for (const Vitals& vitals : batch.vitals)
      jfr::PutVitalsEvents(out_, Ticks(vitals.start_ns), vitals);
    for (const Episode& episode : batch.episodes) {
      jfr::PutEpisodeEvent(out_, Ticks(episode.end_ns - episode.length_ns), episode,
                           pools_.ThreadKey(episode.thread));
    }
    for (const Neighbour& process : batch.neighbours)
      jfr::PutNeighbourEvent(out_, Ticks(process.time_ns), process);
  }

  void StartSnapshot(int64_t time_ns) {
    snapshot_ticks_ = Ticks(time_ns);
    out_.PutEvent(Type::kSnapshot, snapshot_ticks_);
  }

  void PutSamples(const Sample& sample, ByteSink sink) {
    if (sample.count == 0 && sample.weight == 0) return;
    if (const uint32_t set = pools_.LabelSetKey(sample.labels); set != label_set_) {
      label_set_ = set;
      out_.PutEvent(Type::kSampleLabels, Ticks(sample.time_ns), set);
    }
    if (jfr::IsExecutionSample(sample.kind, no_batch_) &&
        std::exchange(execution_kind_, sample.kind) != sample.kind) {
      out_.PutEvent(Type::kSampleKind, Ticks(sample.time_ns), SpecOf(sample.kind).name);
    }
    const jfr::Circumstances circumstances{Ticks(sample.time_ns),
                                           snapshot_ticks_,
                                           intervals_[static_cast<size_t>(sample.kind)],
                                           timing_ == Timing::kAggregated,
                                           /*is_folded=*/!MayRepeat(sample),
                                           no_batch_};
    jfr::PutSampleEvents(out_, pools_, sample, circumstances, [&] {
      if (out_.size() >= kSinkPieceBytes) Flush(sink);
    });
  }

  bool MayRepeat(const Sample& sample) {
    const uint64_t events = jfr::EventsFor(sample, no_batch_);
    if (events == 0) return false;
    repeats_left_ += kJfrRepeatsPerSample;
    if (events - 1 > repeats_left_) {
      uncounted_ += sample.count - 1;
      return false;
    }
    repeats_left_ -= events - 1;
    return true;
  }

  // An engine's first is written even if all zero, so that every file states its drops.
  void PutTallies(const Tallies& tallies, int64_t start_ns, int64_t end_ns, bool of_snapshot) {
    uint64_t dropped = dropped_;
    for (size_t index = 0; index < kEventKindCount; ++index) {
      const auto kind = static_cast<EventKind>(index);
      if (IsSnapshotKind(kind) != of_snapshot) continue;
      const Tally& tally = tallies[index];
      dropped += tally.dropped;
      const bool is_owed = std::exchange(owes_tally_[index], false);
      if (!is_owed && (tally.taken | tally.dropped | tally.broken | tally.overflowed) == 0)
        continue;
      jfr::PutTallyEvent(out_, Ticks(start_ns), std::max<int64_t>(end_ns - start_ns, 0), kind,
                         tally);
    }
    if (!std::exchange(has_stated_drops_, true) || dropped != dropped_)
      jfr::PutDroppedSetting(out_, Ticks(end_ns), dropped);
    dropped_ = dropped;
  }

  void Finish(int64_t end_ns, ByteSink sink) {
    end_ns_ = std::max(end_ns_, end_ns);
    if (pools_.HasNew()) {
      const uint64_t offset = size();
      // Each checkpoint leads back to the one before, by a negative distance.
      const uint64_t distance = checkpoint_offset_ == 0 ? 0 : checkpoint_offset_ - offset;
      const size_t start = out_.size();
      out_.Put(Type::kCheckpoint, Ticks(end_ns_), /*duration=*/0, distance, /*flush=*/true);
      pools_.TakeNew(out_);
      out_.CloseEvent(start);
      checkpoint_offset_ = offset;
    }
    Flush(sink);
  }

  void Flush(ByteSink sink) {
    sink(out_.bytes());
    flushed_ += out_.size();
    out_.Clear();
  }

  const Timing timing_;
  const bool no_batch_;
  const bool has_jvm_chunks_;
  const uint64_t zero_ns_;
  jfr::Declarations declared_;
  int64_t start_ns_ = 0;
  int64_t end_ns_ = 0;
  uint64_t repeats_left_;
  uint64_t uncounted_ = 0;
  uint32_t label_set_ = 0;  // These two as last stated in this batch.
  EventKind execution_kind_ = EventKind::kCpu;
  jfr::Encoder out_;
  jfr::Pools pools_;
  uint64_t offset_ = 0;  // These two count from the file's start, and the next from the chunk's.
  uint64_t flushed_ = 0;
  uint64_t metadata_offset_ = 0;
  uint64_t checkpoint_offset_ = 0;
  std::shared_ptr<const Source> source_;
  std::array<uint64_t, kEventKindCount> intervals_{};
  std::array<bool, kEventKindCount> owes_tally_{};
  int64_t snapshot_ticks_ = 0;
  int64_t monotonic_zero_ns_ = 0;  // These two as last stated.
  uint64_t dropped_ = 0;
  bool has_stated_drops_ = false;
};

JfrWriter::JfrWriter(const JfrPlan& plan)
    : options_(plan.options),
      chunk_(std::make_unique<JfrChunk>(plan, Timing::kPerSample)),
      places_{.zero_ns = static_cast<int64_t>(ZeroOf(plan))} {}
JfrWriter::JfrWriter(int64_t start_ns, uint64_t repeats)
    : JfrWriter(JfrPlan{.start_ns = start_ns, .repeats = repeats}) {}
JfrWriter::JfrWriter(JfrWriter&&) noexcept = default;
JfrWriter::~JfrWriter() = default;

bool IsChunkFull(const JfrOptions& options, uint64_t bytes, int64_t length_ns) {
  return (options.chunk_bytes > 0 && bytes >= options.chunk_bytes) ||
         (options.chunk_ns > 0 && length_ns >= options.chunk_ns - kChunkTimeSlack);
}

bool JfrWriter::wants_new_ids() const {
  // The collector hears of it a batch later.
  return !held_.empty() ||
         IsChunkFull(options_, chunk_->size(), chunk_->end_ns() - chunk_->start_ns() + kSecond);
}

PlacedChunks JfrWriter::EndChunkBefore(const Batch& batch) {
  if (!batch.restarts_ids || batch.is_snapshot || chunk_->is_empty()) return {};
  const int64_t length_ns = std::max(batch.start_ns, chunk_->start_ns()) - chunk_->start_ns();
  if (held_.empty() && !IsChunkFull(options_, chunk_->size(), length_ns)) return {};
  if (!gap_) gap_ = 0;
  for (PlacedChunk& chunk : held_) *gap_ += chunk.Measure();
  return std::exchange(held_, {});
}

void JfrWriter::Add(const Batch& batch, ByteSink sink) {
  // It may be there only to carry the JVM's chunks.
  const bool is_carrier = batch.jvm_chunks != nullptr && batch.restarts_ids &&
                          batch.start_ns == batch.end_ns && batch.samples.empty();
  if (!is_carrier || chunk_->is_empty()) AddOwn(batch, sink);
  if (batch.jvm_chunks == nullptr) return;
  const bool are_first = places_.count == 0;
  for (const JvmChunk& chunk : batch.jvm_chunks->all) held_.emplace_back(chunk, places_);
  if (are_first && !held_.empty() && !gap_) chunk_->DeclareTypesOf(held_.back(), sink);
}

void JfrWriter::AddOwn(const Batch& batch, ByteSink sink) {
  if (gap_) {
    headers_.push_back({chunk_->offset(), chunk_->Header()});
    chunk_->StartNext(batch.start_ns, *std::exchange(gap_, std::nullopt), sink);
  }
  if (!batch.is_snapshot) return chunk_->Add(batch, sink);
  snapshots_[{batch.source->host, batch.source->pid, batch.source->program}] = batch;
  // The chunk may have nothing else yet.
  chunk_->Add({.source = batch.source,
               .start_ns = batch.start_ns,
               .end_ns = batch.end_ns,
               .restarts_ids = true},
              sink);
}

void JfrWriter::AddSetting(absl::string_view name, absl::string_view value, ByteSink sink) {
  if (!gap_) chunk_->AddSetting(name, value, sink);
}

JfrWriter::Ending JfrWriter::End() const {
  Ending ending{.jvm_chunks = held_};
  std::vector<jfr::HeaderAt> headers = headers_;
  headers.push_back({chunk_->offset(), chunk_->Header()});
  if (!snapshots_.empty()) {
    const auto append = [&](absl::string_view piece) {
      absl::StrAppend(&ending.last_bytes, piece);
    };
    JfrChunk longer = *chunk_;
    if (gap_) {
      longer.StartNext(snapshots_.begin()->second.start_ns, *gap_, append);
      headers.emplace_back();
    }
    for (const auto& [process, snapshot] : snapshots_) longer.Add(snapshot, append);
    headers.back() = {longer.offset(), longer.Header()};
    jfr::MendHeaders(headers, size(), ending.last_bytes);
  }
  ending.header = std::move(headers.front().bytes);
  ending.later_headers.assign(headers.begin() + 1, headers.end());
  return ending;
}

Status JfrWriter::Ending::WriteFile(absl::FunctionRef<Status(ByteSink)> write_body,
                                    ByteSink sink) const {
  sink(header);
  uint64_t offset = header.size();
  Status status = write_body([&](absl::string_view piece) {
    if (later_headers.empty()) return sink(piece);
    std::string mended(piece);
    jfr::MendHeaders(later_headers, offset, mended);
    offset += piece.size();
    sink(mended);
  });
  sink(last_bytes);
  for (const PlacedChunk& chunk : jvm_chunks) chunk.WriteTo(sink);
  return status;
}

uint64_t JfrWriter::size() const { return chunk_->flushed() + gap_.value_or(0); }
uint64_t JfrWriter::uncounted() const { return chunk_->uncounted(); }
std::string JfrWriter::Header() const { return chunk_->Header(); }
uint64_t JfrWriter::header_offset() const { return chunk_->offset(); }

void WriteJfr(const Profile& profile, const TextStyle& /*style*/, ByteSink sink) {
  const std::vector<Profile::Row> rows = profile.Rows();
  const auto write_body = [&](ByteSink body_sink) {
    JfrChunk chunk({.start_ns = profile.start_ns()}, Timing::kAggregated);
    chunk.Add(profile, rows, body_sink);
    return chunk.Header();
  };
  // The header holds sizes and a sink cannot go back, so the first pass only measures.
  sink(write_body([](absl::string_view) {}));
  write_body(sink);
}

bool HasJfrMark(absl::string_view start) {
  return absl::StartsWith(start, jfr::kChunkMagic) &&
         absl::StrContains(
             absl::ClippedSubstr(start.substr(0, kJfrMarkBytes), jfr::kChunkHeaderBytes),
             kWriterName);
}

}  // namespace prof
