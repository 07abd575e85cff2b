#include "agent/recording.h"

#include <absl/cleanup/cleanup.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include "agent/context/gc_pauses.h"
#include "agent/settings.h"
#include "base/units.h"
#include "control/messages.h"
#include "host/blocking_calls.h"

namespace prof {
namespace {

constexpr int64_t kDrainPeriod = 50 * kMillisecond;
// For a while after Java code has been freed before its samples were named.
constexpr int64_t kHastyDrainPeriod = 5 * kMillisecond;
constexpr int64_t kHasteLasts = 10 * kSecond;
constexpr int64_t kMonitorDelay = 3 * kMillisecond;
constexpr int64_t kBatchPeriod = kSecond;
constexpr int64_t kHelpersMostCpu = 100 * kMillisecond;
constexpr int64_t kEngineStopWait = kSecond;
constexpr int64_t kLastSendWait = kSecond;
constexpr int64_t kCheckpointWait = kSecond;
constexpr int64_t kLastWriteWait = 60 * kSecond;

std::string DescribeDestination(const OutputSettings& output, const Config& config) {
  if (config.lookback_ns) {
    const auto add_text = [](std::string* all, const Trigger& one) { all->append(one.text); };
    return absl::StrCat(
        "keeping the last ", FormatDuration(*config.lookback_ns), " for a dump",
        config.triggers.empty()
            ? ""
            : absl::StrCat(", and ", output.file.empty() ? "sending it" : "writing " + output.file,
                           " when ", absl::StrJoin(config.triggers, " or ", add_text)));
  }
  if (output.file.empty() && config.push.backend)
    return "kept in memory, with no folder to write to";
  if (output.file.empty()) {
    return output.format.empty() ? "kept in memory for a stop or a dump"
                                 : "printed here at the end";
  }
  if (!config.loop) return absl::StrCat("writing ", output.file);
  return absl::StrCat("writing ", output.file, " every ",
                      config.loop->is_time_of_day ? "day" : FormatDuration(config.loop->nanos));
}

}  // namespace

Recording::Recording(Plan plan, Host& host, AgentLog& log)
    : plan_(std::move(plan)),
      host_(host),
      log_(log),
      probation_end_ns_(start_.monotonic_ns + (plan_.on_probation ? kProbation : 0)),
      buffer_(MemoryShares(config()).sample_buffer, config().max_depth, wakeup_),
      walker_(host.modules, host.jvm, WalkSettingsFor(config()), log),
      namer_(host.modules, host.jvm),
      tickets_(MemoryShares(config()).live_samples),
      live_(tickets_, MemoryShares(config()).live_stacks),
      collector_(buffer_, namer_, host.threads,
                 {config().max_depth, config().kept_depth, MemoryShares(config()).collector},
                 start_, config().live ? &live_ : nullptr),
      monitor_(host.threads, vitals_, log),
      engines_({host.threads, host.modules, host.jvm, recorder_, tickets_, monitor_.wakeup(), log,
                static_cast<uint64_t>(start_.epoch_ns) ^ plan_.source.pid, meter_},
               config().signal) {
  if (!config().lookback_ns) return;
  incidents_ = std::make_unique<Incidents>(config().triggers, *config().lookback_ns,
                                           MemoryShares(config()).lookback, log_);
  for (const Trigger& trigger : config().triggers) {
    if (!plan_.in_jvm &&
        (trigger.measure == Trigger::kHeap || trigger.measure == Trigger::kGcPause))
      log_.Warn(absl::StrCat("trigger=", trigger.text, " never holds outside a JVM"));
  }
}

Status Recording::Start(WriterThread& writer) {
  writer_ = &writer;
  host_.modules.Refresh();
  walker_.Update();
  host_.threads.Add(CurrentTid());

  const bool announce = !plan_.on_probation;
  spans_.Open();
  if (plan_.in_jvm) WatchGcPauses(host_.jvm, recorder_);
  Status status = engines_.Start();
  if (status.ok()) status = flight_.Start(plan_.in_jvm, plan_.on_probation);
  if (status.ok() && !plan_.on_probation) status = monitor_.Start(engines_);
  if (status.ok()) status = thread_.Start(kCollectorName, Descriptors::kShared, [this] { Run(); });
  if (!status.ok()) {
    StopEngines();
    flight_.Stop();
  } else if (announce) {
    Announce();
  }
  return status;
}

Status Recording::AddTap(std::shared_ptr<Tap> tap) {
  has_written_.store(true);
  Status status = taps_.Add(std::move(tap));
  wakeup_.Signal();
  return status;
}

bool Recording::Flush(int64_t deadline_ns, bool for_counts) {
  if (!for_counts) jvm_events_wanted_.store(true);
  const uint64_t ticket = flushes_wanted_.fetch_add(1) + 1;
  return Await([&] { return flushes_done_.load() >= ticket; }, deadline_ns);
}

bool Recording::Checkpoint(int64_t deadline_ns) {
  if (plan_.output.file.empty() || MonotonicNanos() < probation_end_ns_) return true;
  checkpoint_wanted_.store(true);
  return Flush(deadline_ns);
}

bool Recording::Stop(int64_t deadline_ns, bool at_exit) {
  exiting_.store(at_exit);
  stop_wanted_.store(true);
  return Await([] { return false; }, deadline_ns);
}

bool Recording::Await(absl::FunctionRef<bool()> is_done, int64_t deadline_ns) {
  bool in_time = true;
  WaitAsIfHooked([&] {
    wakeup_.Signal();
    while (in_time && running() && !is_done()) in_time = progress_.WaitUntil(deadline_ns);
  });
  return in_time;
}

RecordingCounts Recording::counts() const {
  const std::lock_guard lock(counts_mutex_);
  return counts_;
}

void Recording::Run() {
  // Also when memory runs out: engines must not outlive the thread that empties their buffer.
  const absl::Cleanup report_the_end = [this] {
    StopEngines();
    flight_.Stop();
    taps_.End(0, "the profiler ran out of memory");
    // A host that is exiting waits for finished_, whereas a client may start again once it is told.
    if (exiting_.load()) taps_.Close(MonotonicNanos() + kLastSendWait);
    finished_.store(true);
    progress_.Signal();
    taps_.Close(0);
  };
  if (plan_.on_probation && !StartMonitorLate()) return;
  const auto loop_from = [&](Moment start) {
    return Schedule(IsWriting() ? config().loop : std::nullopt, plan_.time_zone, start);
  };
  Schedule loop = loop_from(start_);
  Schedule timeout(config().timeout, plan_.time_zone, start_);
  int64_t next_batch_ns = start_.monotonic_ns + kBatchPeriod;
  while (true) {
    const int64_t period = MonotonicNanos() < haste_end_ns_ ? kHastyDrainPeriod : kDrainPeriod;
    wakeup_.WaitUntil(std::min({MonotonicNanos() + period, next_batch_ns, loop.next_ns(),
                                timeout.next_ns(), taps_.next_change_ns()}));
    const Moment now = Moment::Now();
    if (stop_wanted_.load() || timeout.TakeIfDue(now) || taps_.OwnerHasEnded(now.monotonic_ns)) {
      return Finish();
    }

    const uint64_t flushes = flushes_wanted_.load();
    if (now.monotonic_ns >= probation_end_ns_) EndProbation();
    const bool rotates = loop.TakeIfDue(now);
    const bool is_asked =
        flushes > flushes_done_.load() || taps_.next_change_ns() <= now.monotonic_ns;
    const bool closes_batch = rotates || is_asked || now.monotonic_ns >= next_batch_ns;
    if (closes_batch) {
      costs_.Update(collector_.records());  // First, so that the engines' next round has its rates.
      monitor_.Flush();
    }
    Collect();
    if (closes_batch || collector_.WantsBatchTaken()) {
      if (!closes_batch) costs_.Update(collector_.records());
      const bool was_writing = IsWriting();
      CloseBatch(now, rotates, is_asked);
      if (IsWriting() != was_writing) loop = loop_from(now);
      if (is_asked && checkpoint_wanted_.exchange(false)) {
        writer_->Publish();
        writer_->Finish(MonotonicNanos() + kCheckpointWait);
      }
      next_batch_ns = now.monotonic_ns + kBatchPeriod;
      flushes_done_.store(flushes);
      progress_.Signal();
    }
    if (!plan_.on_probation) log_.Flush();
  }
}

// Most helpers have ended by then.
bool Recording::StartMonitorLate() {
  if (wakeup_.WaitUntil(start_.monotonic_ns + kMonitorDelay)) wakeup_.Signal();
  const Status status = monitor_.Start(engines_);
  if (!status.ok()) log_.Error(status.message());
  return status.ok();
}

void Recording::CloseBatch(Moment now, bool rotates, bool is_asked) {
  using enum FlightRecorder::Cut;
  const bool wants_jvm_events = is_asked && (jvm_events_wanted_.exchange(false) ||
                                             taps_.next_change_ns() <= now.monotonic_ns);
  const bool emitted = EmitBatch(now, wants_jvm_events ? kAsked : rotates ? kRotation : kNone);
  const bool ends_incident = emitted && incidents_ && incidents_->is_over();
  const bool ends_window = ends_incident || (emitted && rotates);
  if (ends_window || (emitted && is_asked)) EmitSnapshot();
  if (ends_incident) incidents_->End();
  if (ends_window) {
    has_written_.store(true);
    writer_->Rotate();
    collector_.StartWindow(now);
  } else if (emitted && incidents_ && incidents_->wants_new_ids()) {
    // A new window also catches up with any change to the time of day.
    IsWriting() ? collector_.RestartIds() : collector_.StartWindow(now);
  }
  if (taps_.Update(now.monotonic_ns) || (emitted && writer_->counts().wants_new_ids))
    collector_.RestartIds();
}

void Recording::Finish() {
  if (engines_.Hush()) Collect();
  StopEngines();
  const Moment end = Moment::Now();
  // A process that ends this young is most likely a helper in a script, and of no interest.
  const bool too_young = plan_.on_probation && exiting_.load();
  const bool is_unwanted = too_young && !IsWantedThoughYoung();
  if (is_unwanted && taps_.empty()) return;
  Collect();
  costs_.Update(collector_.records());
  const bool is_printed = plan_.output.file.empty() && !plan_.output.format.empty();
  if (is_printed && incidents_) incidents_->WriteOnce();
  EmitBatch(end, FlightRecorder::Cut::kEnd);
  EmitSnapshot();
  taps_.End(end.monotonic_ns,
            exiting_.load() ? "the process is exiting" : "the recording was stopped");
  if (too_young) {
    if (is_unwanted || std::all_of(emitted_.begin(), emitted_.end(),
                                   [](auto& tally) { return tally.taken == 0; })) {
      return;
    }
  } else {
    EndProbation();
  }

  const int64_t deadline_ns = end.monotonic_ns + kLastWriteWait;
  if (is_printed) {
    const StatusOr<std::string> text = writer_->Dump(plan_.output, deadline_ns);
    text.ok() ? log_.WriteReply(*text) : log_.Error(text.status().message());
  } else {
    writer_->Publish();
    if (plan_.pusher) writer_->HandOverLast();
    writer_->Finish(deadline_ns);
  }
  if (plan_.pusher && exiting_.load()) {
    plan_.pusher->Finish(MonotonicNanos() + kLastPushWait);
    plan_.pusher->WarnOfUnsent();
  }
  log_.Flush();
}

bool Recording::IsHelper() const {
  const bool is_young = MonotonicNanos() < probation_end_ns_ - kProbation / 2;
  return is_young && !has_written_.load() && !IsWantedThoughYoung();
}

bool Recording::IsWantedThoughYoung() const {
  if (config().file.empty()) return false;
  const bool is_one_off = !config().loop && !plan_.is_forked;
  return is_one_off || has_written_.load() ||
         ReadClock(CLOCK_PROCESS_CPUTIME_ID) >= kHelpersMostCpu;
}

void Recording::StopEngines() {
  if (std::exchange(is_stopping_, true)) return;
  spans_.Close();
  if (plan_.in_jvm) IgnoreGcPauses();
  monitor_.Stop();
  const auto stop = [this] {
    engines_.Stop();
    engines_stopped_.store(true);
    engines_done_.Signal();
  };
  // An engine may wait for ever on a suspended Java thread, or on a JVM that is exiting for want of
  // memory. The last window is worth more than its last few samples.
  if (!plan_.in_jvm || !stopper_.Start("prof-stop", Descriptors::kShared, stop).ok()) return stop();
  if (engines_done_.WaitUntil(MonotonicNanos() + kEngineStopWait)) stopper_.Join();
}

void Recording::Collect() {
  host_.modules.Refresh();
  const NamingCounts before = namer_.java_counts();
  walker_.Update(before);
  collector_.Drain();
  if (namer_.java_counts().nameless() > before.nameless())
    haste_end_ns_ = MonotonicNanos() + kHasteLasts;
}

bool Recording::EmitBatch(Moment now, FlightRecorder::Cut cut) {
  const bool is_last = cut == FlightRecorder::Cut::kEnd;
  const size_t backlog = MemoryShares(config()).backlog;
  // No helper has that many samples.
  if (!is_last && writer_->waiting_bytes() > backlog / 4) EndProbation();
  if (!is_last && writer_->waiting_bytes() > backlog) {
    UpdateCounts(collector_.DropOpenSamples());
    taps_.WarnOfSlowDisk();
    writer_->WarnOfSlowDisk();
    return false;
  }
  Batch batch = collector_.TakeBatch(now, CurrentSource());
  batch.cost = costs_.TakeCost();
  vitals_.AddTo(batch);
  flight_.AddTo(batch, cut);
  for (size_t kind = 0; kind < kEventKindCount; ++kind) emitted_[kind] += batch.tallies[kind];
  UpdateCounts();
  HandOn(std::move(batch));
  return true;
}

void Recording::EmitSnapshot() {
  if (config().live) HandOn(collector_.TakeSnapshot(source_));
}

void Recording::HandOn(Batch batch) {
  taps_.Feed(batch);
  if (!incidents_) return writer_->Add(std::move(batch));
  incidents_->Add(std::move(batch), [&](const Batch& due) { writer_->Add(due); });
}

void Recording::UpdateCounts(const std::array<uint64_t, kEventKindCount>& dropped_for_disk) {
  const std::lock_guard lock(counts_mutex_);
  counts_.tallies = emitted_;
  for (size_t kind = 0; kind < kEventKindCount; ++kind) {
    counts_.tallies[kind] += collector_.open_tallies()[kind];
    counts_.dropped_for_disk[kind] += dropped_for_disk[kind];
    counts_.dropped_for_limit[kind] = recorder_.LimitedOf(kind);
  }
  counts_.cost = costs_.total();
  counts_.slowdowns = costs_.slowdowns();
  counts_.dropped_spans = collector_.dropped_spans();
  counts_.collector_bytes = collector_.bytes();
  counts_.symbol_bytes = namer_.symbol_bytes();
}

std::shared_ptr<const Source> Recording::CurrentSource() {
  Source source = plan_.source;
  source.jvm_name = host_.jvm.name();
  source.jvm_version = host_.jvm.version();
  source.engines = engines_.infos();
  if (source_ == nullptr || *source_ != source)
    source_ = std::make_shared<Source>(std::move(source));
  return source_;
}

void Recording::EndProbation() {
  if (!std::exchange(plan_.on_probation, false)) return;
  has_written_.store(true);
  if (!exiting_.load()) plan_.after_probation();
  Announce();
  writer_->Release();
}

void Recording::Announce() {
  if (config().quiet) return;
  log_.Info(absl::StrCat("profiling ", plan_.source.program, " (pid ", plan_.source.pid,
                         "): ", DescribeEngines(engines()), "; ",
                         DescribeDestination(plan_.output, config()),
                         plan_.pusher ? "; pushing to " + plan_.pusher->destination() : ""));
}

}  // namespace prof
