#include "output/read/pprof_reader.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/strip.h>

#include <algorithm>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "output/files.h"
#include "output/proto/pprof_comments.h"
#include "output/proto/pprof_schema.h"
#include "output/proto/tables.h"
#include "output/read/bad_parts.h"
#include "output/read/pprof_message.h"
#include "output/read/pprof_stacks.h"
#include "output/read/pprof_values.h"
#include "output/spelled_stacks.h"

namespace prof {
namespace {

using namespace pprof;

constexpr size_t kBytesOfEmptyProcess = 8192;
constexpr size_t kBytesOfEmptyLabel = 128;

bool IsOneOf(absl::string_view key, std::initializer_list<absl::string_view> keys) {
  return std::find(keys.begin(), keys.end(), key) != keys.end();
}

// What a sample's labels say.
struct Tags {
  std::string program;
  uint32_t pid = 0;
  std::optional<std::string> host;
  Thread thread;
  ThreadState state = ThreadState::kRunning;
  Labels labels;
};

// The samples of one batch.
struct Group {
  Group(const PprofMessage& message, bool is_ours, MemoryBudget& budget)
      : stacks(message, is_ours, budget, dictionary) {}

  Dictionary dictionary;
  PprofStacks stacks;
  Batch batch{.restarts_ids = true};
};

struct ProcessGroups {
  Profile::Process facts;
  bool is_declared = false;
  std::unique_ptr<Group> flowing;
  std::unique_ptr<Group> snapshot;
};

class PprofReader {
 public:
  explicit PprofReader(absl::string_view bytes)
      : budget_(bytes.size()), message_(DecodePprof(bytes, budget_)), strings_(message_, budget_) {}

  Status Read(BatchSink sink, Log& log) {
    Status status = ReadHeader();
    BadParts bad_samples("sample");
    for (size_t i = 0; status.ok() && i < message_.samples.size() && !budget_.is_overspent(); ++i) {
      bad_samples.Note(i + 1, AddSample(message_.samples[i]));
    }
    if (budget_.is_overspent()) return budget_.Refusal();
    if (!has_samples_) {
      // Damage comes first, since the other failures follow from it.
      if (!message_.damage.ok()) return message_.damage;
      if (!status.ok()) return status;
      if (!bad_samples.empty())
        return Failure(absl::StrCat("no sample can be used; ", bad_samples.Describe()));
    }
    if (!message_.damage.ok()) {
      log.Warn(absl::StrCat(message_.damage.message(), "; using the samples before that"));
    }
    if (!layout_.unknown_types.empty()) {
      log.Warn(absl::StrCat("skipped the unknown sample types ", layout_.unknown_types));
    }
    if (!bad_samples.empty()) log.Warn(bad_samples.Describe());
    if (processes_.empty()) ProcessOf({});
    const auto [start_ns, end_ns] = TimeCovered(log);
    for (ProcessGroups& process : processes_) Emit(process, start_ns, end_ns, sink);
    return OkStatus();
  }

 private:
  using Identity = std::tuple<std::string, uint32_t, std::string>;  // Program, pid and host.

  Status ReadHeader() {
    if (message_.sample_types.empty()) return Failure("it has no sample types");
    if (message_.strings.empty()) return Failure("it has no string table, so it may be cut short");
    std::vector<EventKind> engines;
    for (const uint64_t index : message_.comments) {
      const absl::string_view comment = strings_[index];
      if (const std::optional<uint32_t> version = ParseFormatComment(comment)) {
        if (*version > kPprofFormatVersion) {
          return Failure(absl::StrCat("it has version ", *version,
                                      " of libprof's pprof format; read it with a newer prof"));
        }
        is_ours_ = true;
      } else if (std::optional<Profile::Process> facts = ParseProcessComment(comment)) {
        for (const EngineInfo& engine : facts->source->engines) {
          if (std::ranges::count(engines, engine.kind) == 0) engines.push_back(engine.kind);
        }
        Declare(*std::move(facts));
      }
    }
    std::vector<NamedType> types;
    types.reserve(message_.sample_types.size());
    for (const PprofMessage::ValueType& type : message_.sample_types) types.push_back(Name(type));
    layout_ = ValueLayout::Of(types, Name(message_.period_type), message_.period, engines);
    if (!layout_.kinds.empty()) return OkStatus();
    return Failure(
        absl::StrCat("none of its sample types is CPU time, wall time, memory or waits: ",
                     layout_.unknown_types));
  }

  NamedType Name(PprofMessage::ValueType type) const {
    return {strings_[type.type], strings_[type.unit]};
  }

  ProcessGroups& ProcessFor(const Identity& identity) {
    const auto [entry, is_new] = process_indexes_.try_emplace(identity, processes_.size());
    if (is_new) {
      budget_.Spend(kBytesOfEmptyProcess);
      processes_.emplace_back();
    }
    return processes_[entry->second];
  }

  // `go tool pprof` keeps the comments of all the files that it merges.
  void Declare(Profile::Process facts) {
    const Source& source = *facts.source;
    ProcessGroups& process = ProcessFor({source.program, source.pid, source.host});
    for (size_t kind = 0; kind < kEventKindCount; ++kind) {
      facts.tallies[kind] += process.facts.tallies[kind];
    }
    facts.cost += process.facts.cost;
    process.facts = std::move(facts);
    process.is_declared = true;
  }

  ProcessGroups& ProcessOf(const Tags& tags) {
    Identity identity{is_ours_ ? tags.program : std::string(BaseNameOf(strings_[message_.program])),
                      tags.pid, tags.host.value_or("")};
    const auto& [program, pid, host] = identity;
    // Samples name their host only where there are several.
    if (const auto next = process_indexes_.lower_bound(identity);
        !tags.host && next != process_indexes_.end() && std::get<0>(next->first) == program &&
        std::get<1>(next->first) == pid) {
      return processes_[next->second];
    }
    ProcessGroups& process = ProcessFor(identity);
    if (!process.facts.source) {
      process.facts.source =
          std::make_shared<Source>(Source{.program = program, .pid = pid, .host = host});
    }
    return process;
  }

  Group& GroupOf(ProcessGroups& process, bool is_snapshot) {
    std::unique_ptr<Group>& group = is_snapshot ? process.snapshot : process.flowing;
    if (!group) group = std::make_unique<Group>(message_, is_ours_, budget_);
    return *group;
  }

  // False if it is not one of the labels that only our files give a meaning.
  static bool TakeOwnLabel(absl::string_view key, absl::string_view text, Tags& tags) {
    if (key == kProcessLabel) {
      tags.program = std::string(text);
    } else if (key == kHostLabel) {
      tags.host.emplace(text);
    } else if (key == kStateLabel) {
      const auto* name = std::ranges::find(kStateNames, text);
      if (name != std::end(kStateNames)) tags.state = static_cast<ThreadState>(name - kStateNames);
    } else {
      return false;
    }
    return true;
  }

  void TakeLabel(const PprofMessage::Label& label, Tags& tags) {
    const absl::string_view key = strings_[label.key];
    const absl::string_view text = strings_[label.text];
    const bool is_number = label.text == 0;
    if (is_ours_ && TakeOwnLabel(key, text, tags)) return;
    const auto is_key = [&](absl::string_view own,
                            std::initializer_list<absl::string_view> others) {
      return key == own || (!is_ours_ && IsOneOf(key, others));
    };
    if (!is_number && is_key(kThreadLabel, {"thread name", "thread_name", "thread.name"})) {
      tags.thread.os_name = std::string(text);
    } else if (is_number && is_key(kTidLabel, {"thread id", "thread_id", "thread.id"})) {
      tags.thread.tid = label.number;
    } else if (is_number && key == kPidLabel) {
      tags.pid = label.number;
    } else if (!is_number || key != "bytes") {  // Go repeats an object's size there.
      budget_.Spend(kBytesOfEmptyLabel);
      tags.labels[std::string(is_ours_ ? absl::StripPrefix(key, kUserLabelPrefix) : key)] =
          is_number ? absl::StrCat(static_cast<int64_t>(label.number)) : std::string(text);
    }
  }

  // Reads the values into `amounts_`.
  Status ReadValues() {
    if (sample_.values.size() != message_.sample_types.size()) {
      return Failure(absl::StrCat("it has ", sample_.values.size(), " values for ",
                                  message_.sample_types.size(), " sample types"));
    }
    amounts_.clear();
    for (const KindValues& kind : layout_.kinds) {
      if (Status status = kind.Read(sample_.values, amounts_); !status.ok()) return status;
    }
    auto sums = sums_;
    for (const Sample& amount : amounts_) {
      auto& [count, weight] = sums[static_cast<size_t>(amount.kind)];
      if (__builtin_add_overflow(count, amount.count, &count) ||
          __builtin_add_overflow(weight, amount.weight, &weight)) {
        return Failure("the values add up to over 2^63");
      }
    }
    sums_ = sums;
    return OkStatus();
  }

  Status AddSample(absl::string_view bytes) {
    if (Status status = DecodeSample(bytes, budget_, sample_); !status.ok()) return status;
    if (Status status = ReadValues(); !status.ok()) return status;
    Tags tags;
    for (const PprofMessage::Label& label : sample_.labels) TakeLabel(label, tags);
    ProcessGroups& process = ProcessOf(tags);
    const Labels& common = process.facts.source->labels;
    std::erase_if(tags.labels, [&](const auto& label) {
      const auto same = common.find(label.first);
      return same != common.end() && same->second == label.second;
    });

    for (Sample sample : amounts_) {
      Group& group = GroupOf(process, IsSnapshotKind(sample.kind));
      const StatusOr<StackId> stack = group.stacks.StackOf(sample_.locations);
      if (!stack.ok()) return stack.status();
      has_samples_ = true;
      Tally& tally = group.batch.tallies[static_cast<size_t>(sample.kind)];
      tally.taken += sample.count;
      if (IsDropped(group.dictionary.all(), *stack)) {
        tally += {.dropped = sample.count, .dropped_weight = sample.weight};
        continue;
      }
      sample.stack = *stack;
      sample.thread = group.dictionary.Intern(tags.thread);
      sample.labels = group.dictionary.Intern(tags.labels);
      sample.state = tags.state;
      budget_.Spend(sizeof sample);
      group.batch.samples.push_back(sample);
    }
    return OkStatus();
  }

  static bool IsDropped(const Definitions& all, StackId id) {
    const std::span<const FrameId> stack = all.stacks[id];
    return stack.size() == 1 && all.functions[all.frames[stack[0]].function].name == kDroppedFrame;
  }

  static bool HasSamples(const ProcessGroups& process, EventKind kind) {
    const auto& group = IsSnapshotKind(kind) ? process.snapshot : process.flowing;
    return group && group->batch.tallies[static_cast<size_t>(kind)].taken > 0;
  }

  // With an engine for each kind that the comments have not given one.
  std::shared_ptr<const Source> CompleteSource(const ProcessGroups& process) const {
    auto source = std::make_shared<Source>(*process.facts.source);
    std::vector<EngineInfo>& engines = source->engines;
    for (const KindValues& values : layout_.kinds) {
      if (process.is_declared && !HasSamples(process, values.kind())) continue;
      const EventKind kind = SpecOf(values.kind()).engine;
      auto engine = std::ranges::find(engines, kind, &EngineInfo::kind);
      if (engine == engines.end()) {
        engine = engines.insert(
            engine, {.kind = kind, .interval = values.interval(), .event = SpecOf(kind).name});
      }
      if (engine->name.empty()) engine->name = "pprof";
      engine->live |= IsSnapshotKind(values.kind());
    }
    return source;
  }

  // Zeros if it is not known.
  std::pair<int64_t, int64_t> TimeCovered(Log& log) const {
    const uint64_t start = message_.time_ns;
    if (start == 0) return {0, 0};  // Without a start, a duration has no place.
    if (!EndsByLatestTime(start, message_.duration_ns)) {
      log.Warn("its time is not between 1970 and 2116; reading it as undated");
      return {0, 0};
    }
    return {start, start + message_.duration_ns};
  }

  void Emit(ProcessGroups& process, int64_t start_ns, int64_t end_ns, BatchSink sink) {
    const std::shared_ptr<const Source> source = CompleteSource(process);
    const auto emit = [&](bool is_snapshot, int64_t from_ns, int64_t to_ns) {
      Group& group = GroupOf(process, is_snapshot);
      Batch& batch = group.batch;
      batch.source = source;
      batch.start_ns = from_ns;
      batch.end_ns = to_ns;
      batch.is_snapshot = is_snapshot;
      if (!is_snapshot) batch.cost = process.facts.cost;
      batch.added = group.dictionary.TakeNew();
      for (Sample& sample : batch.samples) sample.time_ns = from_ns;
      for (size_t kind = 0; kind < kEventKindCount; ++kind) {
        Tally& tally = batch.tallies[kind];
        tally.broken = std::min(process.facts.tallies[kind].broken, tally.taken);
        tally.overflowed = std::min(process.facts.tallies[kind].overflowed, tally.taken);
      }
      sink(batch);
    };
    emit(false, start_ns, end_ns);
    const bool is_live = std::ranges::any_of(source->engines, &EngineInfo::live);
    if (process.snapshot || (is_live && (process.facts.snapshot_ns || !process.is_declared))) {
      const int64_t time_ns = std::min(process.facts.snapshot_ns.value_or(end_ns), kLatestTime);
      emit(true, time_ns, time_ns);
    }
    process = {};
  }

  MemoryBudget budget_;
  const PprofMessage message_;
  const PprofStrings strings_;
  bool is_ours_ = false;
  bool has_samples_ = false;
  ValueLayout layout_;
  std::vector<ProcessGroups> processes_;
  std::map<Identity, size_t> process_indexes_;
  std::array<std::pair<int64_t, int64_t>, kEventKindCount> sums_{};  // Of counts and of weights.
  PprofMessage::Sample sample_;
  std::vector<Sample> amounts_;
};

}  // namespace

bool LooksLikePprof(absl::string_view bytes) { return StartsLikePprof(bytes); }

Status ReadPprof(absl::string_view bytes, BatchSink sink, Log& log) {
  if (StartsLikeOtlp(bytes)) {
    return Failure("it is OTLP, which can be written but not read; record as JFR or pprof");
  }
  return PprofReader(bytes).Read(sink, log);
}

}  // namespace prof
