#include "output/read/jfr/events.h"

#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>

#include <algorithm>
#include <array>
#include <deque>
#include <optional>
#include <utility>

#include "output/jfr/metadata.h"
#include "output/read/jfr/context_records.h"
#include "output/read/jfr/foreign_source.h"
#include "output/read/jfr/names.h"
#include "profile/profile.h"

namespace prof::jfr_in {
namespace {

using enum EventKind;

constexpr absl::string_view kExecutionSample = "jdk.ExecutionSample";
constexpr absl::string_view kCpuTimeSample = "jdk.CPUTimeSample";
constexpr absl::string_view kInNewTlab = "jdk.ObjectAllocationInNewTLAB";
constexpr absl::string_view kOutsideTlab = "jdk.ObjectAllocationOutsideTLAB";
constexpr absl::string_view kAllocationSample = "jdk.ObjectAllocationSample";
constexpr absl::string_view kThreadPark = "jdk.ThreadPark";

// A type of event that is a sample, and the fields that have no common name.
struct SampleType {
  absl::string_view name;
  EventKind kind;
  absl::string_view weight;  // With none, a sample of time weighs an interval.
  absl::string_view size;    // Where another writer lacks this field, it is the weight.
  absl::string_view leaf_class;
  ThreadState state = ThreadState::kRunning;  // Unless it has a field for that.
};
constexpr SampleType kSampleTypes[] = {
    {kExecutionSample, kCpu},
    {kCpuTimeSample, kCpu, "samplingPeriod"},
    {"profiler.WallClockSample", kWall},
    {kInNewTlab, kAlloc, "tlabSize", "allocationSize", "objectClass"},
    {kOutsideTlab, kAlloc, "allocationSize", "allocationSize", "objectClass"},
    {kAllocationSample, kAlloc, "weight", "", "objectClass"},
    {"profiler.LiveObject", kLive, "allocationSize", "objectSize", "objectClass"},
    {"jdk.JavaMonitorEnter", kLock, "duration", "waitTime", "monitorClass", ThreadState::kBlocked},
    {kThreadPark, kLock, "duration", "waitTime", "parkedClass", ThreadState::kParked},
    {"libprof.LockHolder", kLockHolder, "duration", "waitTime", "lockClass"},
    {"profiler.Malloc", kNativeAlloc, "size", "objectSize", "objectClass"},
    {"profiler.Free", kNativeFree},
    {"libprof.NativeLiveBlock", kNativeLive, "weight", "objectSize", "objectClass"},
    {"profiler.NativeLock", kNativeLock, "duration", "waitTime", "lockClass",
     ThreadState::kBlocked},
    {"libprof.NativeLockHolder", kNativeLockHolder, "duration", "waitTime", "lockClass"},
    {"jdk.MethodTrace", kTrace, "duration", "callTime"},
};

// Where those fields are in one chunk.
struct SampleFields {
  SampleFields(const Record& record, const SampleType& of) : type(of) {
    const auto either = [&](absl::string_view first, absl::string_view second) {
      return record.IndexOf(record.Has(record.IndexOf(first)) ? first : second);
    };
    time = either("allocationTime", "startTime");
    span = either("timeSpan", "duration");
    thread = either("sampledThread", "eventThread");
    stack = record.IndexOf("stackTrace");
    state = record.IndexOf("state");
    count = record.IndexOf("samples");
    weight = record.IndexOf(of.weight);
    size = of.size.empty() ? record.IndexOf("") : either(of.size, of.weight);
    leaf_class = record.IndexOf(of.leaf_class);
    address = record.IndexOf("address");
    holder = record.IndexOf("previousOwner");
    failed = record.IndexOf("failed");
    method = record.IndexOf("method");
  }

  const SampleType& type;
  size_t time, span, thread, stack, state, count, weight, size, leaf_class, address, holder, failed,
      method;
};

std::optional<EventKind> KindNamed(absl::string_view name) {
  for (size_t kind = 0; kind < kEventKindCount; ++kind) {
    if (name == kKindSpecs[kind].name) return static_cast<EventKind>(kind);
  }
  return std::nullopt;
}

// A thread also parks to wait for work, a result or a time, and none of those is contention.
bool IsLockClass(absl::string_view name) {
  return absl::StartsWith(name, "java/util/concurrent/locks/Reentrant") ||
         absl::StartsWith(name, "java/util/concurrent/locks/StampedLock") ||
         absl::StartsWith(name, "java/util/concurrent/Semaphore");
}

class EventReader {
 public:
  EventReader(Chunk& chunk, Stream& stream)
      : chunk_(chunk),
        stream_(stream),
        names_(chunk, stream.allowance),
        out_(stream, chunk, names_) {}

  void ReadOwn(bool is_aggregated) {
    is_aggregated_ = is_aggregated;
    for (const SampleType& type : kSampleTypes) On(type);
    On("libprof.Library", &EventReader::OnDescription);
    On("libprof.Function", &EventReader::OnDescription);
    On("libprof.Label", &EventReader::OnDescription);
    On("libprof.Source", &EventReader::OnSource);
    On("libprof.SourceLabel", &EventReader::OnSourceLabel);
    On("libprof.Engine", &EventReader::OnEngine);
    On("libprof.Restart", &EventReader::OnRestart);
    On("libprof.Batch", &EventReader::OnBatch);
    On("libprof.Snapshot", &EventReader::OnSnapshot);
    On("libprof.Tally", &EventReader::OnTally);
    On("libprof.Cost", &EventReader::OnCost);
    On("libprof.Slowdown", &EventReader::OnSlowdown);
    On("libprof.SampleWeight", &EventReader::OnSampleWeight);
    On("libprof.SampleCount", &EventReader::OnSampleCount);
    On("libprof.SampleKind", &EventReader::OnSampleKind);
    On("libprof.Span", &EventReader::OnSpan);
    On("libprof.SampleLabels", &EventReader::OnSampleLabels);
    On("libprof.Vitals", &EventReader::OnVitals);
    On("libprof.GcPause", &EventReader::OnEpisode<EpisodeKind::kGcPause>);
    On("libprof.Trigger", &EventReader::OnEpisode<EpisodeKind::kTrigger>);
    On("libprof.Clock", &EventReader::OnClock);
    OnSharedContext();
    Dispatch();
    out_.Finish();
  }

  void ReadForeign() {
    ForeignSource foreign = ReadForeignSource(chunk_, stream_.source.get(), stream_.allowance);
    writer_ = foreign.is_async_profiler ? Writer::kAsyncProfiler : Writer::kJdk;
    for (const EngineInfo& engine : foreign.source.engines) NoteInterval(engine);
    out_.ChangeSource() = std::move(foreign.source);
    for (const SampleType& type : kSampleTypes) {
      if (!IsSnapshotKind(type.kind) && !HasBetterThan(type.name)) On(type);
    }
    On("jdk.CPUTimeSamplesLost", &EventReader::OnLostSamples);
    OnSharedContext();
    out_.StartPeriod(chunk_.header().start_ns, chunk_.header().end_ns);
    Dispatch();

    handlers_ = {};
    for (const SampleType& type : kSampleTypes) {
      if (IsSnapshotKind(type.kind)) On(type);
    }
    if (!handlers_.empty()) {
      out_.EndPeriod();
      out_.StartSnapshot(chunk_.header().end_ns);
      Dispatch();
    }
    out_.Finish();
  }

 private:
  enum class Writer : uint8_t { kLibprof, kAsyncProfiler, kJdk };
  using Handle = void (EventReader::*)(const Record&);
  struct Handler {
    Record record;
    Handle handle = nullptr;
    std::optional<SampleFields> sample;
  };

  // Whether the chunk has another type of event that tells of the same time or bytes.
  bool HasBetterThan(absl::string_view type) const {
    if (type == kExecutionSample) return chunk_.CountOf(kCpuTimeSample) > 0;
    // The JDK draws its allocation samples from the other two, which are not throttled.
    const bool has_tlabs = chunk_.CountOf(kInNewTlab) > 0;
    if (type == kAllocationSample) return has_tlabs;
    return type == kOutsideTlab && !has_tlabs && chunk_.CountOf(kAllocationSample) > 0;
  }

  Handler* On(absl::string_view name, Handle handle) {
    const Type& type = chunk_.schema().Named(name);
    if (type.event_count == 0) return nullptr;
    Handler& handler = storage_.emplace_back(Handler{Record(type), handle});
    return handlers_.Set(type.id, &handler);
  }
  void On(const SampleType& type) {
    if (Handler* handler = On(type.name, nullptr)) handler->sample.emplace(handler->record, type);
  }

  // What async-profiler writes too.
  void OnSharedContext() {
    On("profiler.Window", &EventReader::OnEpisode<EpisodeKind::kWindow>);
    On("profiler.ProcessSample", &EventReader::OnNeighbour);
  }

  void Dispatch() {
    chunk_.ForEachEvent([&](const Chunk::Event& event) {
      Handler* const* found = handlers_.Find(event.type);
      if (found == nullptr) return true;
      Handler& handler = **found;
      if (!chunk_.Decode(event, handler.record)) return true;
      if (handler.sample) {
        OnSample(handler.record, *handler.sample);
      } else {
        (this->*handler.handle)(handler.record);
      }
      return !stream_.allowance.IsSpent();
    });
  }

  void OnSample(const Record& event, const SampleFields& at) {
    Sample sample{.address = event[at.address], .kind = at.type.kind, .state = at.type.state};
    if (sample.kind == kCpu) sample.kind = execution_kind_;
    if (event.Has(at.count)) sample.count = event[at.count];
    if (next_count_) sample.count = *std::exchange(next_count_, std::nullopt);
    if (event.Has(at.state)) Classify(event[at.state], sample);
    Weigh(event, at, sample);
    sample.time_ns = chunk_.TimeOf(event[at.time] + (is_aggregated_ ? 0 : event[at.span]));

    if (writer_ == Writer::kJdk && at.type.state == ThreadState::kParked &&
        !IsLock(event[at.leaf_class])) {
      return;
    }
    if (IsSnapshotKind(sample.kind) != out_.in_snapshot()) {
      // Only where the event that starts a snapshot or a batch is lost.
      return out_.AddNameless(sample.count);
    }
    if (names_.HasLostThread(event[at.thread]) || names_.HasLostThread(event[at.holder])) {
      return out_.AddNameless(sample.count);
    }
    if (event[at.failed] != 0) {
      sample.stack = names_.FailedStack();
      out_.Add(sample.kind, {.broken = sample.count});
    } else if (const std::optional<StackId> stack = StackOf(event, at)) {
      sample.stack = *stack;
    } else {
      return out_.AddNameless(sample.count);
    }
    sample.thread = names_.Thread(event[at.thread]);
    if (event[at.holder] != 0) sample.holder = names_.Thread(event[at.holder]);
    if (labels_ != 0) sample.labels = names_.LabelSet(labels_);
    out_.Add(sample);
  }

  std::optional<StackId> StackOf(const Record& event, const SampleFields& at) {
    // The JDK's stack of a traced call begins with the caller.
    if (writer_ == Writer::kJdk && event[at.method] != 0)
      return names_.StackUnderMethod(event[at.stack], event[at.method]);
    return names_.Stack(event[at.stack], event[at.leaf_class]);
  }

  void Classify(uint64_t state_key, Sample& sample) const {
    if (sample.kind == kCpu) {
      // Under `nobatch`, and before version 4, async-profiler writes wall time as CPU samples that
      // have a state.
      if (writer_ != Writer::kAsyncProfiler || IntervalOf(kWall) == 0 || !names_.State(state_key)) {
        return;
      }
      sample.kind = kWall;
    }
    sample.state = names_.State(state_key).value_or(ThreadState::kRunning);
  }

  void Weigh(const Record& event, const SampleFields& at, Sample& sample) {
    if (at.type.weight.empty()) {
      if (sample.kind == kNativeFree) return;
      if (weighed_count_) {
        sample.weight = TakeStatedWeight(sample.count);
      } else {
        sample.weight = sample.count * IntervalOf(sample.kind);
      }
      return;
    }
    sample.weight = event[at.weight];
    sample.size = event[at.size];
    if (writer_ == Writer::kLibprof) return;
    if (SpecOf(sample.kind).unit == WeightUnit::kNanoseconds) {
      // The JDK's clocks may step back between CPUs.
      sample.weight = std::max<int64_t>(static_cast<int64_t>(chunk_.NanosOf(sample.weight)), 0);
      if (event.Has(at.size)) sample.size = sample.weight;
    } else if (sample.weight == 0) {
      sample.weight = sample.size;
    }
  }

  uint64_t TakeStatedWeight(uint64_t count) {
    if (count >= *weighed_count_) {
      weighed_count_.reset();
      return stated_weight_;
    }
    const uint64_t share = stated_weight_ / *weighed_count_ * count;
    *weighed_count_ -= count;
    stated_weight_ -= share;
    return share;
  }

  bool IsLock(uint64_t class_key) {
    const auto [known, is_new] = is_lock_.try_emplace(class_key);
    if (is_new) known.value() = IsLockClass(names_.ClassName(class_key));
    return known->second;
  }

  uint64_t IntervalOf(EventKind kind) const { return intervals_[static_cast<size_t>(kind)]; }
  void NoteInterval(const EngineInfo& engine) {
    intervals_[static_cast<size_t>(engine.kind)] = engine.interval;
  }

  std::string Text(const Record& event, absl::string_view field) {
    std::string text = event.Text(field);
    stream_.allowance.Spend(text.size());
    return text;
  }

  void OnDescription(const Record& event) { names_.Describe(event); }

  void OnSource(const Record& event) {
    intervals_ = {};
    out_.ChangeSource() = {.program = Text(event, "program"),
                           .pid = static_cast<uint32_t>(event.Number("pid")),
                           .host = Text(event, "host"),
                           .os = Text(event, "os"),
                           .cpus = static_cast<uint32_t>(event.Number("cpus")),
                           .jvm_name = Text(event, "jvmName"),
                           .jvm_version = Text(event, "jvmVersion"),
                           .command_line = Text(event, "commandLine"),
                           .options = Text(event, "options"),
                           .profiler_version = Text(event, "profilerVersion")};
  }

  void OnSourceLabel(const Record& event) {
    out_.ChangeSource().labels[Text(event, "key")] = Text(event, "value");
  }

  void OnEngine(const Record& event) {
    // A later release may have further kinds.
    const std::optional<EventKind> kind = KindNamed(Text(event, "event"));
    if (!kind) return;
    std::vector<EngineInfo>& engines = out_.ChangeSource().engines;
    std::erase_if(engines, [&](const EngineInfo& engine) { return engine.kind == kind; });
    engines.push_back({*kind, Text(event, "name"), event.Number("interval"), Text(event, "note"),
                       Text(event, "requestedAs"), event.Number("live") != 0});
    NoteInterval(engines.back());
  }

  void OnRestart(const Record& /*event*/) {
    out_.EndSection();
    chunk_.LoadNextSection();
  }

  void OnBatch(const Record& event) {
    const uint64_t start = event.Number("startTime");
    out_.StartPeriod(chunk_.TimeOf(start), chunk_.TimeOf(start + event.Number("duration")));
    labels_ = 0;
    execution_kind_ = kCpu;
    weighed_count_.reset();
    next_count_.reset();
  }

  void OnSnapshot(const Record& event) {
    out_.StartSnapshot(chunk_.TimeOf(event.Number("startTime")));
  }

  void OnTally(const Record& event) {
    const std::optional<EventKind> kind = KindNamed(Text(event, "event"));
    if (!kind) return;
    out_.Add(*kind, {.dropped = event.Number("dropped"),
                     .dropped_weight = event.Number("droppedWeight"),
                     .broken = event.Number("broken"),
                     .overflowed = event.Number("overflowed")});
  }

  void OnCost(const Record& event) {
    Cost cost{.basis_ns = event.Number("basis")};
    for (const CostPart& part : kCostParts) cost.*part.ns = event.Number(part.name);
    out_.Add(cost);
  }

  void OnSlowdown(const Record& event) {
    const std::optional<EventKind> kind = KindNamed(Text(event, "event"));
    if (!kind) return;
    Cost cost;
    cost.slowdowns[static_cast<size_t>(*kind)] = static_cast<uint32_t>(event.Number("factor"));
    out_.Add(cost);
  }

  void OnLostSamples(const Record& event) {
    const auto lost = static_cast<uint32_t>(event.Number("lostSamples"));
    out_.Add(kCpu, {.dropped = lost, .dropped_weight = lost * IntervalOf(kCpu)});
  }

  void OnSampleWeight(const Record& event) {
    weighed_count_ = event.Number("samples");
    stated_weight_ = event.Number("weight");
  }
  void OnSampleCount(const Record& event) { next_count_ = event.Number("samples"); }
  void OnSampleKind(const Record& event) {
    const EventKind kind = KindNamed(event.Text("event")).value_or(kCpu);
    execution_kind_ = kind == kCounter || kind == kWall ? kind : kCpu;
  }
  void OnClock(const Record& event) {
    const uint64_t time_ns = chunk_.TimeOf(event.Number("startTime"));
    out_.SetMonotonicZero(static_cast<int64_t>(time_ns - event.Number("monotonic")));
  }
  void OnSpan(const Record& event) {
    const uint64_t thread = event.Number("eventThread");
    const uint64_t length = event.Number("duration");
    const uint64_t weight = event.Number("weight");
    if (names_.HasLostThread(thread) || out_.in_snapshot() ||
        std::max(length, weight) > kLatestTime)
      return;
    const int64_t end_ns =
        std::clamp<int64_t>(chunk_.TimeOf(event.Number("startTime") + length), 0, kLatestTime);
    out_.Add(Span{end_ns, static_cast<int64_t>(length), static_cast<int64_t>(weight),
                  names_.Thread(thread), names_.LabelSet(event.Number("labels"))});
  }
  void OnSampleLabels(const Record& event) { labels_ = event.Number("set"); }

  void OnVitals(const Record& event) {
    if (const std::optional<Vitals> vitals = ReadVitals(chunk_, event)) out_.Add(*vitals);
  }
  template <EpisodeKind kKind>
  void OnEpisode(const Record& event) {
    std::optional<Episode> episode = ReadEpisode(chunk_, event, kKind);
    const uint64_t thread = event.Number("eventThread");
    if (!episode || out_.in_snapshot() || names_.HasLostThread(thread)) return;
    if (thread != 0) episode->thread = names_.Thread(thread);
    stream_.allowance.Spend(episode->condition.size());
    out_.Add(*std::move(episode));
  }
  void OnNeighbour(const Record& event) {
    Neighbour process = ReadNeighbour(chunk_, event);
    stream_.allowance.Spend(process.name.size() + process.command_line.size());
    out_.Add(std::move(process));
  }

  Chunk& chunk_;
  Stream& stream_;
  Names names_;
  Batches out_;
  Writer writer_ = Writer::kLibprof;
  bool is_aggregated_ = false;
  std::deque<Handler> storage_;
  KeyMap<Handler*> handlers_;        // By type.
  HashMap<uint64_t, bool> is_lock_;  // By class.
  std::array<uint64_t, kEventKindCount> intervals_{};

  // What earlier events have said of the samples to come.
  uint64_t labels_ = 0;
  EventKind execution_kind_ = kCpu;
  std::optional<uint64_t> next_count_;
  std::optional<uint64_t> weighed_count_;
  uint64_t stated_weight_ = 0;
};

}  // namespace

Status ReadEvents(Chunk& chunk, Stream& stream) {
  if (!chunk.schema().Has("libprof.Format")) {
    EventReader(chunk, stream).ReadForeign();
    return OkStatus();
  }
  uint64_t version = 0;
  bool is_aggregated = false;
  chunk.ForEachRecord({"libprof.Format"}, [&](const Record& format) {
    version = format.Number("version");
    is_aggregated = format.Number("aggregated") != 0;
    return false;
  });
  if (version > jfr::kFormatVersion) {
    return Failure(absl::StrCat("it has libprof's format version ", version,
                                ", and this release reads up to ", jfr::kFormatVersion,
                                "; use a newer prof"));
  }
  EventReader(chunk, stream).ReadOwn(is_aggregated);
  return OkStatus();
}

}  // namespace prof::jfr_in
