#include "profile/profile.h"

#include <absl/hash/hash.h>

#include <algorithm>
#include <bit>
#include <limits>
#include <tuple>
#include <utility>

#include "base/hash_map.h"
#include "profile/call_lengths.h"
#include "profile/dictionary.h"
#include "profile/timeline.h"
#include "profile/vitals_track.h"

namespace prof {
namespace {

// In place of the id of something that there was no room for.
constexpr uint32_t kNoRoom = std::numeric_limits<uint32_t>::max();
static_assert(kNoRoom == kNoLabels);

template <typename... Parts>
uint64_t Fingerprint(const Parts&... parts) {
  return absl::Hash<std::tuple<const Parts&...>>()(std::tie(parts...));
}

// Virtual threads and trace ids are new for each request, and would soon crowd out the stacks.
enum class Requests : uint8_t { kApart, kMerged };

Labels WithoutIds(Labels labels) {
  labels.erase(kTraceIdLabel);
  labels.erase(kSpanIdLabel);
  return labels;
}

// Turns a stream's ids into those of one dictionary. A stream may define a stack afresh after the
// dictionary has stopped taking anything new; a fingerprint of its contents then finds it.
class Translator {
 public:
  void Restart() {
    functions_.clear();
    frames_.clear();
    stacks_.clear();
    threads_.clear();
    labels_.clear();
  }

  void Define(const Definitions& added, size_t limit, Requests requests = Requests::kApart) {
    for (const Function& function : added.functions) {
      const FunctionId id = bytes() < limit ? dictionary_.Intern(function) : kNoRoom;
      if (id < function_fingerprints_.size()) {
        functions_.push_back({function_fingerprints_[id], id});
        continue;
      }
      functions_.push_back(
          {Fingerprint(function, function.build_id, function.modifiers, function.file), id});
      if (id != kNoRoom) function_fingerprints_.push_back(functions_.back().fingerprint);
    }
    for (const Frame& frame : added.frames) DefineFrame(frame, bytes() < limit);
    for (size_t i = 0; i < added.stacks.size(); ++i) DefineStack(added.stacks[i], bytes() < limit);
    const bool merges = requests == Requests::kMerged;
    const Thread any_virtual{.java_name = kVirtualThreadPrefix + std::string(kOverflowFrame)};
    for (const Thread& thread : added.threads)
      DefineThread(merges && IsVirtual(thread) ? any_virtual : thread, bytes() < limit);
    for (const Labels& labels : added.labels)
      DefineLabels(merges ? WithoutIds(labels) : labels, bytes() < limit);
  }

  StackId StackOf(StackId id) const { return id < stacks_.size() ? stacks_[id] : kNoRoom; }
  ThreadId ThreadOf(ThreadId id) const { return id < threads_.size() ? threads_[id] : kNoRoom; }
  LabelsId LabelsOf(LabelsId id) const { return id < labels_.size() ? labels_[id] : kNoLabels; }
  const Definitions& definitions() const { return dictionary_.all(); }

  size_t bytes() const {
    return dictionary_.bytes() + BucketBytes(stack_by_fingerprint_) +
           BucketBytes(thread_by_fingerprint_) + BucketBytes(labels_by_fingerprint_) +
           function_fingerprints_.capacity() * sizeof(uint64_t) +
           (functions_.capacity() + frames_.capacity()) * sizeof(Translated) +
           (stacks_.capacity() + threads_.capacity() + labels_.capacity()) * sizeof(uint32_t);
  }

 private:
  struct Translated {
    uint64_t fingerprint = 0;
    uint32_t id = kNoRoom;
  };
  using IdByFingerprint = HashMap<uint64_t, uint32_t>;

  static Translated At(const std::vector<Translated>& list, uint32_t id) {
    return id < list.size() ? list[id] : Translated{};
  }

  void DefineFrame(Frame frame, bool has_room) {
    const Translated function = At(functions_, frame.function);
    frame.function = function.id;
    // No format that is written from totals has a use for it, and it would multiply the stacks.
    if (frame.type == FrameType::kNative || frame.type == FrameType::kCpp) frame.position = 0;
    frames_.push_back({Fingerprint(function.fingerprint, frame.line, frame.position, frame.type),
                       has_room && function.id != kNoRoom ? dictionary_.Intern(frame) : kNoRoom});
  }

  void DefineStack(std::span<const FrameId> stack, bool has_room) {
    scratch_.resize(stack.size());
    std::ranges::transform(stack, scratch_.begin(), [&](FrameId id) { return At(frames_, id).id; });
    has_room = has_room && std::ranges::find(scratch_, kNoRoom) == scratch_.end();
    const size_t known_stacks = definitions().stacks.size();
    const StackId id = has_room ? dictionary_.Intern(scratch_) : kNoRoom;
    if (id < known_stacks) return stacks_.push_back(id);

    // The frames' own are well mixed already, so a cheap way to chain them will do.
    uint64_t sum = 0;
    for (const FrameId frame : stack)
      sum = std::rotl(sum, 29) * 0x9e3779b97f4a7c15 + At(frames_, frame).fingerprint;
    const uint64_t fingerprint = Fingerprint(sum);
    if (has_room) stack_by_fingerprint_[fingerprint] = id;
    const auto found = stack_by_fingerprint_.find(fingerprint);
    stacks_.push_back(found == stack_by_fingerprint_.end() ? kNoRoom : found->second);
  }

  void DefineThread(const Thread& thread, bool has_room) {
    threads_.push_back(FindOrIntern(thread_by_fingerprint_, Fingerprint(thread, thread.java_id),
                                    thread, has_room));
  }

  void DefineLabels(const Labels& labels, bool has_room) {
    labels_.push_back(labels.empty() ? kNoLabels
                                     : FindOrIntern(labels_by_fingerprint_, Fingerprint(labels),
                                                    labels, has_room));
  }

  template <typename Item>
  uint32_t FindOrIntern(IdByFingerprint& known, uint64_t fingerprint, const Item& item,
                        bool has_room) {
    if (has_room) return known[fingerprint] = dictionary_.Intern(item);
    const auto found = known.find(fingerprint);
    return found == known.end() ? kNoRoom : found->second;
  }

  Dictionary dictionary_;
  std::vector<uint64_t> function_fingerprints_;  // By the dictionary's ids.
  IdByFingerprint stack_by_fingerprint_;
  IdByFingerprint thread_by_fingerprint_;
  IdByFingerprint labels_by_fingerprint_;
  // Indexed by the stream's ids.
  std::vector<Translated> functions_;
  std::vector<Translated> frames_;
  std::vector<StackId> stacks_;
  std::vector<ThreadId> threads_;
  std::vector<LabelsId> labels_;
  std::vector<FrameId> scratch_;
};

struct KeyHash {
  size_t operator()(const Profile::Key& key) const {
    const uint64_t tags = uint64_t{key.labels} << 32 | key.process << 8 |
                          static_cast<uint32_t>(key.kind) << 2 | static_cast<uint32_t>(key.state);
    return Fingerprint(uint64_t{key.stack} << 32 | key.thread, tags);
  }
};

struct Amount {
  uint64_t count = 0;
  uint64_t weight = 0;
  double occurrences = 0;
  uint32_t id = 0;
};
using Amounts = HashMap<Profile::Key, Amount, KeyHash>;

// Defined first, so that there is always room for them.
constexpr StackId kOverflowStack = 0;
constexpr ThreadId kOverflowThread = 0;

Definitions OverflowDefinitions() {
  Dictionary dictionary;
  const FrameId frame = dictionary.InternSynthetic(kOverflowFrame);
  dictionary.Intern(std::span(&frame, 1));
  dictionary.Intern(Thread{.os_name = kOverflowFrame});
  return dictionary.TakeNew();
}

// Readers date totals at the start of their batch, and the size of such a sample is a mean.
bool HasOnlyTotals(const Batch& batch) {
  return std::ranges::all_of(
      batch.samples, [&](const Sample& sample) { return sample.time_ns == batch.start_ns; });
}

// Copies chosen stacks and threads, with what they refer to, giving them new ids.
class Excerpt {
 public:
  explicit Excerpt(const Definitions& all) : all_(all) {}

  StackId Stack(StackId id) {
    const auto [known, is_new] = stacks_.try_emplace(id);
    if (!is_new) return known->second;
    scratch_.clear();
    for (const FrameId frame_id : all_.stacks[id]) {
      Frame frame = all_.frames[frame_id];
      frame.function =
          Copy(frame.function, all_.functions[frame.function], functions_, chosen_.functions);
      scratch_.push_back(Copy(frame_id, frame, frames_, chosen_.frames));
    }
    chosen_.stacks.Add(scratch_);
    return known.value() = chosen_.stacks.size() - 1;
  }
  ThreadId Thread(ThreadId id) { return Copy(id, all_.threads[id], threads_, chosen_.threads); }
  LabelsId Labels(LabelsId id) {
    return id == kNoLabels ? id : Copy(id, all_.labels[id], labels_, chosen_.labels);
  }
  const Definitions& chosen() const { return chosen_; }

 private:
  using NewIds = HashMap<uint32_t, uint32_t>;

  template <typename Item>
  static uint32_t Copy(uint32_t id, const Item& item, NewIds& ids, std::vector<Item>& list) {
    const auto [known, is_new] = ids.try_emplace(id, list.size());
    if (is_new) list.push_back(item);
    return known->second;
  }

  const Definitions& all_;
  Definitions chosen_;
  NewIds functions_;
  NewIds frames_;
  NewIds stacks_;
  NewIds threads_;
  NewIds labels_;
  std::vector<FrameId> scratch_;
};

}  // namespace

class Profile::Tables {
 public:
  explicit Tables(size_t limit)
      : memory_limit(limit), call_lengths(limit / 8), vitals(limit / kBytesForEachRecord) {}

 private:
  friend Profile;

  // A record takes under a tenth of this in all of the track's lists together.
  static constexpr size_t kBytesForEachRecord = 4096;

  uint32_t IndexOf(const std::shared_ptr<const Source>& source) {
    const auto [entry, is_new] = process_index.try_emplace(
        std::tuple(source->host, source->pid, source->program), processes.size());
    if (is_new) processes.emplace_back();
    if (std::exchange(processes[entry->second].source, source) != source) {
      for (const EngineInfo& engine : source->engines) Note(engine);
    }
    return entry->second;
  }

  void Note(const EngineInfo& engine) {
    const auto place = std::find_if(engines.begin(), engines.end(), [&](const EngineInfo& known) {
      return known.kind >= engine.kind;
    });
    if (place == engines.end() || place->kind != engine.kind) {
      engines.insert(place, engine);
    } else if (!engine.name.empty() || place->name.empty()) {
      *place = engine;
    }
  }

  // Only when the stream's ids restart.
  void ForgetSnapshot(uint32_t process) {
    for (size_t kind = 0; kind < kEventKindCount; ++kind) {
      if (IsSnapshotKind(static_cast<EventKind>(kind))) processes[process].tallies[kind] = {};
    }
    for (auto row = amounts.begin(); row != amounts.end();) {
      const bool is_old = row->first.process == process && IsSnapshotKind(row->first.kind);
      forgotten_rows += is_old ? 1 : 0;
      row = is_old ? amounts.erase(row) : std::next(row);
    }
    // As often as keeps the work for each row constant, or as room is short.
    if (forgotten_rows > (bytes() < memory_limit ? amounts.size() / 4 : 0)) DropUnusedDefinitions();
  }

  void DropUnusedDefinitions() {
    Excerpt used(ids.definitions());
    used.Stack(kOverflowStack);
    used.Thread(kOverflowThread);
    std::vector<std::pair<Key, Amount>> rows(amounts.begin(), amounts.end());
    for (auto& [key, amount] : rows) {
      key.stack = used.Stack(key.stack);
      key.thread = used.Thread(key.thread);
      key.labels = used.Labels(key.labels);
    }
    // All are distinct, so they keep their new ids.
    ids = {};
    ids.Define(used.chosen(), std::numeric_limits<size_t>::max());
    amounts = Amounts(rows.begin(), rows.end());
    forgotten_rows = 0;
  }

  // Returns the id of its row.
  uint32_t Count(const Sample& sample, uint32_t process, size_t limit) {
    Key key{sample.kind,
            process,
            ids.StackOf(sample.stack),
            ids.ThreadOf(sample.thread),
            sample.state,
            ids.LabelsOf(sample.labels)};
    if (key.stack == kNoRoom) {
      key.stack = kOverflowStack;
      processes[process].tallies[static_cast<size_t>(sample.kind)].overflowed += sample.count;
    }
    auto entry = amounts.find(key);
    if (entry == amounts.end()) {
      if (key.thread == kNoRoom || bytes() >= limit) {
        key.thread = kOverflowThread;
        key.labels = kNoLabels;
      }
      bool is_new = false;
      std::tie(entry, is_new) = amounts.try_emplace(key);
      if (is_new) entry.value().id = next_row_id++;
    }
    Amount& amount = entry.value();
    if (timeline) timeline->Add(sample, amount.id);
    amount.count += sample.count;
    amount.weight += sample.weight;
    amount.occurrences +=
        sample.size == 0 ? static_cast<double>(sample.count)
                         : static_cast<double>(sample.weight) / static_cast<double>(sample.size);
    if (sample.kind == EventKind::kTrace && !call_lengths.Has(amount.id)) {
      call_lengths.Introduce(amount.id, FingerprintOfLeaf(key.stack));
    }
    return amount.id;
  }

  uint64_t FingerprintOfLeaf(StackId id) const {
    const Definitions& all = ids.definitions();
    const std::span<const FrameId> stack = all.stacks[id];
    return stack.empty() ? 0 : Fingerprint(all.functions[all.frames[stack.front()].function]);
  }

  size_t bytes_beside_ids() const {
    return BucketBytes(amounts) + call_lengths.bytes() + vitals.bytes();
  }
  size_t bytes() const { return ids.bytes() + bytes_beside_ids(); }

  size_t memory_limit;
  CallLengthTable call_lengths;
  VitalsTrack vitals;
  Translator ids;
  Amounts amounts;
  uint32_t next_row_id = 0;
  std::optional<Timeline> timeline;
  size_t forgotten_rows = 0;  // Whose definitions may still be in `ids`.
  std::vector<EngineInfo> engines;
  std::vector<Process> processes;
  HashMap<std::tuple<std::string, uint32_t, std::string>, uint32_t> process_index;
  int64_t start_ns = 0;
  int64_t end_ns = 0;
};

Profile::Profile(size_t memory_limit, TimeAxis time_axis) {
  const size_t for_timeline = time_axis == TimeAxis::kKept ? memory_limit / 4 : 0;
  tables_ = std::make_unique<Tables>(memory_limit - for_timeline);
  if (time_axis == TimeAxis::kKept) tables_->timeline.emplace(for_timeline);
  tables_->ids.Define(OverflowDefinitions(), std::numeric_limits<size_t>::max());
  tables_->ids.Restart();
}
Profile::Profile(Profile&&) noexcept = default;
Profile& Profile::operator=(Profile&&) noexcept = default;
Profile::~Profile() = default;

void Profile::Add(const Batch& batch) { Add(batch, {}); }

void Profile::Add(const Batch& batch, std::span<const CallLengths> lengths) {
  Tables& tables = *tables_;
  const bool is_first = tables.processes.empty();
  tables.start_ns = is_first ? batch.start_ns : std::min(tables.start_ns, batch.start_ns);
  tables.end_ns = is_first ? batch.end_ns : std::max(tables.end_ns, batch.end_ns);

  const uint32_t process = tables.IndexOf(batch.source);
  size_t limit = tables.memory_limit;
  if (batch.is_snapshot) {
    tables.ForgetSnapshot(process);
    tables.processes[process].snapshot_ns = batch.end_ns;
    limit += std::min(limit / 2, std::numeric_limits<size_t>::max() - limit);
  }
  for (size_t kind = 0; kind < kEventKindCount; ++kind) {
    tables.processes[process].tallies[kind] += batch.tallies[kind];
  }
  tables.processes[process].cost += batch.cost;
  tables.vitals.Add(batch, process);

  if (batch.restarts_ids) tables.ids.Restart();
  const size_t for_the_rest = std::min(limit, tables.bytes_beside_ids());
  tables.ids.Define(batch.added, limit - for_the_rest,
                    tables.bytes() < limit / 4 ? Requests::kApart : Requests::kMerged);
  if (tables.timeline) tables.timeline->Begin(batch);
  const bool has_single_calls = lengths.empty() && !HasOnlyTotals(batch);
  for (const Sample& sample : batch.samples) {
    const uint32_t row = tables.Count(sample, process, limit);
    if (sample.kind != EventKind::kTrace) continue;
    if (!lengths.empty()) {
      tables.call_lengths.Add(row, lengths.front());
      lengths = lengths.subspan(1);
    } else if (has_single_calls && sample.count > 0 &&
               sample.weight == sample.size * sample.count) {
      tables.call_lengths.Add(row, sample.size, sample.count);
    }
  }
}

const Definitions& Profile::definitions() const { return tables_->ids.definitions(); }

std::vector<Profile::Row> Profile::Rows() const {
  std::vector<Row> rows;
  rows.reserve(tables_->amounts.size());
  for (const auto& [key, amount] : tables_->amounts) {
    rows.push_back({key, amount.count, amount.weight, amount.occurrences, amount.id});
  }
  std::sort(rows.begin(), rows.end(),
            [](const Row& left, const Row& right) { return left.key < right.key; });
  return rows;
}

const std::vector<Profile::Process>& Profile::processes() const { return tables_->processes; }
const std::vector<EngineInfo>& Profile::engines() const { return tables_->engines; }

Tally Profile::TallyOf(EventKind kind) const {
  Tally sum;
  for (const Process& process : processes()) sum += process.tallies[static_cast<size_t>(kind)];
  return sum;
}

Cost Profile::TotalCost() const {
  Cost sum;
  for (const Process& process : processes()) sum += process.cost;
  return sum;
}

CallLengths Profile::LengthsOf(const Row& row) const { return tables_->call_lengths.Of(row.id); }
const VitalsTrack& Profile::vitals() const { return tables_->vitals; }

const Timeline* Profile::timeline() const {
  const std::optional<Timeline>& timeline = tables_->timeline;
  return timeline ? &*timeline : nullptr;
}

int64_t Profile::start_ns() const { return tables_->start_ns; }
int64_t Profile::end_ns() const { return tables_->end_ns; }
size_t Profile::bytes() const {
  return tables_->bytes() + (timeline() != nullptr ? timeline()->bytes() : 0);
}

}  // namespace prof
