#include "output/read/jfr/batches.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "profile/profile.h"

namespace prof::jfr_in {
namespace {

constexpr size_t kBatchSamples = 4096;
constexpr size_t kMaxSnapshotSamples = size_t{4} << 20;

// A sample that counts for several is written as that many events in a row.
bool IsRepeat(const Sample& left, const Sample& right) {
  const auto identity = [](const Sample& s) {
    return std::tie(s.time_ns, s.stack, s.thread, s.kind, s.state, s.labels, s.size, s.address,
                    s.holder);
  };
  return identity(left) == identity(right);
}

size_t TextBytes(const Source& source) {
  size_t bytes = 0;
  for (const std::string* text :
       {&source.program, &source.host, &source.os, &source.jvm_name, &source.jvm_version,
        &source.command_line, &source.options, &source.profiler_version}) {
    bytes += text->size();
  }
  for (const EngineInfo& engine : source.engines) {
    bytes += engine.name.size() + engine.note.size() + engine.event.size();
  }
  for (const auto& [key, value] : source.labels)
    bytes += sizeof(Labels::value_type) + key.size() + value.size();
  return bytes;
}

}  // namespace

Source& Batches::ChangeSource() {
  EndPeriod();
  source_changed_ = true;
  return source_;
}

void Batches::StartPeriod(int64_t start_ns, int64_t end_ns) {
  EndPeriod();
  batch_.start_ns = latest_ns_ = start_ns;
  period_end_ns_ = std::max(start_ns, end_ns);
}

void Batches::RequirePeriod() {
  if (!period_end_ns_) StartPeriod(chunk_.header().start_ns, chunk_.header().end_ns);
}

void Batches::StartSnapshot(int64_t time_ns) {
  const bool has_samples = !batch_.samples.empty() || !batch_.spans.empty() ||
                           !batch_.vitals.empty() || !batch_.episodes.empty() ||
                           !batch_.neighbours.empty() || lacks_samples_;
  if (period_end_ns_ != time_ns || has_samples || batch_.is_snapshot) StartPeriod(time_ns, time_ns);
  names_.TakeNew();
  names_.RestartIds();
  batch_.is_snapshot = batch_.restarts_ids = true;
}

void Batches::EndPeriod() {
  if (!period_end_ns_) return;
  const int64_t end_ns = *std::exchange(period_end_ns_, std::nullopt);
  const bool is_snapshot = batch_.is_snapshot;
  // A part of a snapshot would pass for all that was live.
  const bool is_misleading = is_snapshot && lacks_samples_;
  const bool is_nothing = batch_.samples.empty() && !has_emitted_ && !chunk_.damage().empty();
  if (is_misleading || is_nothing) {
    names_.TakeNew();
    batch_ = {};
  } else {
    Emit(end_ns);
  }
  if (is_snapshot || is_misleading || is_nothing) {
    names_.RestartIds();
    batch_.restarts_ids = true;
  }
  lacks_samples_ = false;
}

void Batches::EndSection() {
  EndPeriod();
  names_.EndSection();
  batch_.restarts_ids = true;
}

void Batches::Add(const Sample& sample) {
  RequirePeriod();
  Tally& tally = batch_.tallies[static_cast<size_t>(sample.kind)];
  if (tally.taken == 0) RequireEngine(sample.kind);
  tally.taken += sample.count;
  std::vector<Sample>& samples = batch_.samples;
  if (!samples.empty() && IsRepeat(samples.back(), sample)) {
    samples.back().count += sample.count;
    samples.back().weight += sample.weight;
    return;
  }
  if (samples.size() == kMaxSnapshotSamples) {
    tally.dropped += sample.count;
    tally.dropped_weight += sample.weight;
    return;
  }
  samples.push_back(sample);
  latest_ns_ = std::max(latest_ns_, sample.time_ns);
  if (samples.size() == kBatchSamples && !batch_.is_snapshot) {
    Emit(std::min(latest_ns_, *period_end_ns_));
  }
}

template <typename Item>
void Batches::AddBesideSamples(std::vector<Item>& list, Item item) {
  RequirePeriod();
  if (batch_.is_snapshot) return;
  list.push_back(std::move(item));
  if (list.size() == kBatchSamples) Emit(std::min(latest_ns_, *period_end_ns_));
}

void Batches::Add(const Span& span) { AddBesideSamples(batch_.spans, span); }
void Batches::Add(Episode episode) { AddBesideSamples(batch_.episodes, std::move(episode)); }
void Batches::Add(const Vitals& vitals) { AddBesideSamples(batch_.vitals, vitals); }
void Batches::Add(Neighbour process) { AddBesideSamples(batch_.neighbours, std::move(process)); }

void Batches::AddNameless(uint64_t count) {
  RequirePeriod();
  stream_.nameless_samples += count;
  lacks_samples_ = true;
}

void Batches::Add(EventKind kind, const Tally& tally) {
  RequirePeriod();
  if (IsSnapshotKind(kind) != batch_.is_snapshot) return;
  Tally rest = tally;
  rest.taken = tally.dropped;
  if (rest.taken > 0) RequireEngine(kind);
  batch_.tallies[static_cast<size_t>(kind)] += rest;
}

void Batches::Add(const Cost& cost) {
  RequirePeriod();
  batch_.cost += cost;
}

void Batches::Finish() {
  if (!has_emitted_) RequirePeriod();
  if (chunk_.header().is_cut && period_end_ns_) {
    // The rest of the period is lost, and must not make rates look lower.
    period_end_ns_ = latest_ns_;
    lacks_samples_ = true;
  }
  EndPeriod();
}

void Batches::RequireEngine(EventKind kind) {
  const EventKind engine = SpecOf(kind).engine;
  if (std::ranges::count(source_.engines, engine, &EngineInfo::kind) > 0) return;
  source_.engines.push_back({.kind = engine,
                             .name = "unknown",
                             .event = SpecOf(engine).name,
                             .live = IsSnapshotKind(kind)});
  source_changed_ = true;
}

void Batches::Emit(int64_t end_ns) {
  if (std::exchange(source_changed_, false)) {
    stream_.allowance.Spend(TextBytes(source_));
    if (!stream_.source || *stream_.source != source_) {
      stream_.source = std::make_shared<const Source>(source_);
    }
  }
  batch_.source = stream_.source;
  batch_.end_ns = stream_.end_ns = end_ns;
  batch_.monotonic_zero_ns = monotonic_zero_ns_;
  batch_.added = names_.TakeNew();
  ++stream_.batches;
  for (const Tally& tally : batch_.tallies) stream_.samples += tally.taken - tally.dropped;
  has_emitted_ = true;
  const size_t size = batch_.is_snapshot ? 0 : batch_.samples.size();
  stream_.sink(batch_);

  std::vector<Sample> samples = std::move(batch_.samples);
  samples.clear();
  samples.reserve(size);
  // The period may go on in the next batch.
  const Cost rest = period_end_ns_ ? Cost{.slowdowns = batch_.cost.slowdowns} : Cost{};
  batch_ = {.start_ns = end_ns, .samples = std::move(samples), .cost = rest};
  latest_ns_ = end_ns;
}

}  // namespace prof::jfr_in
