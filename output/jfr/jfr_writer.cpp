#include "output/jfr/jfr_writer.h"

#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>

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

constexpr absl::string_view kMagic("FLR\0", 4);
constexpr char kWriterName[] = "libprof";
constexpr uint64_t kHeaderBytes = 68;

// A tick is a nanosecond. Counting from near the window's start keeps the numbers short, and this
// head start keeps them positive for a sample taken just before it.
constexpr int64_t kStartTicks = 200 * kMillisecond;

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

class JfrChunk {
 public:
  JfrChunk(int64_t start_ns, Timing timing, uint64_t repeats)
      : timing_(timing),
        origin_ns_(start_ns),
        start_ns_(start_ns),
        end_ns_(start_ns),
        repeats_left_(repeats) {
    out_.PutEvent(Type::kFormat, kStartTicks, kWriterName, jfr::kFormatVersion,
                  timing == Timing::kAggregated);
    metadata_offset_ = size();
    jfr::PutMetadataEvent(out_, kStartTicks);
  }

  void Add(const Batch& batch, ByteSink sink) {
    if (batch.source != source_) PutSource(batch.source, batch.start_ns);
    if (batch.restarts_ids) {
      pools_.RestartIds();
      if (checkpoint_offset_ != 0) out_.PutEvent(Type::kRestart, Ticks(batch.start_ns));
    }
    StartBatch(batch.start_ns, batch.end_ns);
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
    pools_.Define(profile.definitions(), kStartTicks, out_);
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

  std::string Header() const {
    constexpr uint32_t kVersion = 2 << 16;
    // The state byte says finished, or the JDK would wait for more.
    constexpr uint32_t kFinishedWithVarints = 1;
    jfr::Encoder header;
    header.PutRaw(kMagic);
    header.PutBigEndian(kVersion, 4);
    for (const uint64_t offset : {size(), checkpoint_offset_, metadata_offset_}) {
      header.PutBigEndian(offset, 8);
    }
    for (const int64_t time : {start_ns_, end_ns_ - start_ns_, Ticks(start_ns_), kSecond}) {
      header.PutBigEndian(time, 8);
    }
    header.PutBigEndian(kFinishedWithVarints, 4);
    return header.bytes();
  }

  uint64_t flushed() const { return flushed_; }
  uint64_t uncounted() const { return uncounted_; }

 private:
  uint64_t size() const { return flushed_ + out_.size(); }
  int64_t Ticks(int64_t time_ns) const {
    // Unsigned, since times from another tool's file may be anything.
    return static_cast<int64_t>(static_cast<uint64_t>(time_ns) - origin_ns_ + kStartTicks);
  }

  void PutSource(const std::shared_ptr<const Source>& source, int64_t time_ns) {
    const std::shared_ptr<const Source> earlier = std::exchange(source_, source);
    if (earlier && *earlier == *source) return;
    intervals_ = {};
    for (const EngineInfo& engine : source->engines) {
      intervals_[static_cast<size_t>(engine.kind)] = engine.interval;
      owes_tally_[static_cast<size_t>(engine.kind)] = true;
    }
    jfr::PutSourceEvents(out_, Ticks(time_ns), *source, start_ns_);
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
    if (jfr::IsExecutionSample(sample.kind) &&
        std::exchange(execution_kind_, sample.kind) != sample.kind) {
      out_.PutEvent(Type::kSampleKind, Ticks(sample.time_ns), SpecOf(sample.kind).name);
    }
    const jfr::Circumstances circumstances{
        Ticks(sample.time_ns), snapshot_ticks_, intervals_[static_cast<size_t>(sample.kind)],
        timing_ == Timing::kAggregated, /*is_folded=*/!MayRepeat(sample)};
    jfr::PutSampleEvents(out_, pools_, sample, circumstances, [&] {
      if (out_.size() >= kSinkPieceBytes) Flush(sink);
    });
  }

  bool MayRepeat(const Sample& sample) {
    const uint64_t events = jfr::EventsFor(sample);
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
    uint64_t dropped = dropped_.value_or(0);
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
    if (dropped != dropped_) jfr::PutDroppedSetting(out_, Ticks(end_ns), dropped);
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
  const int64_t origin_ns_;  // The time of kStartTicks.
  int64_t start_ns_;
  int64_t end_ns_;
  uint64_t repeats_left_;
  uint64_t uncounted_ = 0;
  uint32_t label_set_ = 0;  // These two as last stated in this batch.
  EventKind execution_kind_ = EventKind::kCpu;
  jfr::Encoder out_;
  jfr::Pools pools_;
  uint64_t flushed_ = kHeaderBytes;
  uint64_t metadata_offset_ = 0;
  uint64_t checkpoint_offset_ = 0;
  std::shared_ptr<const Source> source_;
  std::array<uint64_t, kEventKindCount> intervals_{};
  std::array<bool, kEventKindCount> owes_tally_{};
  int64_t snapshot_ticks_ = 0;
  std::optional<uint64_t> dropped_;  // As last stated.
};

JfrWriter::JfrWriter(int64_t start_ns, uint64_t repeats)
    : chunk_(std::make_unique<JfrChunk>(std::max<int64_t>(start_ns, 0), Timing::kPerSample,
                                        repeats)) {}
JfrWriter::JfrWriter(JfrWriter&&) noexcept = default;
JfrWriter::~JfrWriter() = default;

void JfrWriter::Add(const Batch& batch, ByteSink sink) {
  if (!batch.is_snapshot) return chunk_->Add(batch, sink);
  snapshots_[{batch.source->host, batch.source->pid, batch.source->program}] = batch;
  // The file may have nothing else yet.
  chunk_->Add({.source = batch.source,
               .start_ns = batch.start_ns,
               .end_ns = batch.end_ns,
               .restarts_ids = true},
              sink);
}

void JfrWriter::AddSetting(absl::string_view name, absl::string_view value, ByteSink sink) {
  chunk_->AddSetting(name, value, sink);
}

JfrWriter::Ending JfrWriter::End() const {
  if (snapshots_.empty()) return {.header = Header()};
  Ending ending;
  JfrChunk longer = *chunk_;
  for (const auto& [process, snapshot] : snapshots_) {
    longer.Add(snapshot,
               [&](absl::string_view piece) { absl::StrAppend(&ending.last_bytes, piece); });
  }
  ending.header = longer.Header();
  return ending;
}

uint64_t JfrWriter::size() const { return chunk_->flushed(); }
uint64_t JfrWriter::uncounted() const { return chunk_->uncounted(); }
std::string JfrWriter::Header() const { return chunk_->Header(); }

void WriteJfr(const Profile& profile, const TextStyle& /*style*/, ByteSink sink) {
  const std::vector<Profile::Row> rows = profile.Rows();
  const auto write_body = [&](ByteSink body_sink) {
    JfrChunk chunk(profile.start_ns(), Timing::kAggregated, kJfrRepeats);
    chunk.Add(profile, rows, body_sink);
    return chunk.Header();
  };
  // The header holds sizes and a sink cannot go back, so the first pass only measures.
  sink(write_body([](absl::string_view) {}));
  write_body(sink);
}

bool HasJfrMark(absl::string_view start) {
  return start.size() > kHeaderBytes && absl::StartsWith(start, kMagic) &&
         absl::StrContains(start.substr(kHeaderBytes, kJfrMarkBytes - kHeaderBytes), kWriterName);
}

}  // namespace prof
