#include "profile/profile.h"

#include <absl/hash/hash.h>

#include <algorithm>
#include <limits>
#include <tuple>

#include "base/hash_map.h"
#include "profile/dictionary.h"

namespace prof {
namespace {

// In place of the id of something that there was no room for.
constexpr uint32_t kNoRoom = std::numeric_limits<uint32_t>::max();

template <typename... Parts>
uint64_t Fingerprint(const Parts&... parts) {
  return absl::Hash<std::tuple<const Parts&...>>()(std::tie(parts...));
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
  }

  void Define(const Definitions& added, size_t limit) {
    for (const Function& function : added.functions) {
      functions_.push_back({Fingerprint(function, function.build_id, function.modifiers),
                            bytes() < limit ? dictionary_.Intern(function) : kNoRoom});
    }
    for (const Frame& frame : added.frames) DefineFrame(frame, bytes() < limit);
    for (size_t i = 0; i < added.stacks.size(); ++i) DefineStack(added.stacks[i], bytes() < limit);
    for (const Thread& thread : added.threads) {
      threads_.push_back(FindOrIntern(thread_by_fingerprint_, Fingerprint(thread, thread.java_id),
                                      thread, bytes() < limit));
    }
  }

  StackId StackOf(StackId id) const { return id < stacks_.size() ? stacks_[id] : kNoRoom; }
  ThreadId ThreadOf(ThreadId id) const { return id < threads_.size() ? threads_[id] : kNoRoom; }
  const Definitions& definitions() const { return dictionary_.all(); }

  size_t bytes() const {
    return dictionary_.bytes() + BucketBytes(stack_by_fingerprint_) +
           BucketBytes(thread_by_fingerprint_) +
           (functions_.capacity() + frames_.capacity()) * sizeof(Translated) +
           (stacks_.capacity() + threads_.capacity()) * sizeof(uint32_t);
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
    frames_.push_back({Fingerprint(function.fingerprint, frame.line, frame.bci, frame.type),
                       has_room && function.id != kNoRoom ? dictionary_.Intern(frame) : kNoRoom});
  }

  void DefineStack(std::span<const FrameId> stack, bool has_room) {
    uint64_t fingerprint = 0;
    scratch_.clear();
    for (const FrameId id : stack) {
      const Translated frame = At(frames_, id);
      fingerprint = Fingerprint(fingerprint, frame.fingerprint);
      has_room = has_room && frame.id != kNoRoom;
      scratch_.push_back(frame.id);
    }
    stacks_.push_back(FindOrIntern(stack_by_fingerprint_, fingerprint,
                                   std::span<const FrameId>(scratch_), has_room));
  }

  template <typename Item>
  uint32_t FindOrIntern(IdByFingerprint& known, uint64_t fingerprint, const Item& item,
                        bool has_room) {
    if (has_room) return known[fingerprint] = dictionary_.Intern(item);
    const auto found = known.find(fingerprint);
    return found == known.end() ? kNoRoom : found->second;
  }

  Dictionary dictionary_;
  IdByFingerprint stack_by_fingerprint_;
  IdByFingerprint thread_by_fingerprint_;
  // Indexed by the stream's ids.
  std::vector<Translated> functions_;
  std::vector<Translated> frames_;
  std::vector<StackId> stacks_;
  std::vector<ThreadId> threads_;
  std::vector<FrameId> scratch_;
};

struct KeyHash {
  size_t operator()(const Profile::Key& key) const {
    return Fingerprint(key.kind, key.process, key.stack, key.thread);
  }
};

struct Amount {
  uint64_t count = 0;
  uint64_t weight = 0;
};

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

}  // namespace

class Profile::Tables {
  friend Profile;

  uint32_t IndexOf(const std::shared_ptr<const Source>& source) {
    const auto [entry, is_new] = process_index.try_emplace(
        std::tuple(source->host, source->pid, source->program), processes.size());
    if (is_new) processes.emplace_back();
    processes[entry->second].source = source;
    return entry->second;
  }

  void Count(const Sample& sample, uint32_t process) {
    Key key{sample.kind, process, ids.StackOf(sample.stack), ids.ThreadOf(sample.thread)};
    if (key.stack == kNoRoom) {
      key.stack = kOverflowStack;
      processes[process].tallies[static_cast<size_t>(sample.kind)].overflowed += sample.count;
    }
    if (key.thread == kNoRoom || (bytes() >= memory_limit && !amounts.contains(key))) {
      key.thread = kOverflowThread;
    }
    Amount& amount = amounts[key];
    amount.count += sample.count;
    amount.weight += sample.weight;
  }

  size_t bytes() const { return ids.bytes() + BucketBytes(amounts); }

  size_t memory_limit = 0;
  Translator ids;
  HashMap<Key, Amount, KeyHash> amounts;
  std::vector<Process> processes;
  HashMap<std::tuple<std::string, uint32_t, std::string>, uint32_t> process_index;
  int64_t start_ns = 0;
  int64_t end_ns = 0;
};

Profile::Profile(size_t memory_limit) : tables_(std::make_unique<Tables>()) {
  tables_->memory_limit = memory_limit;
  tables_->ids.Define(OverflowDefinitions(), std::numeric_limits<size_t>::max());
  tables_->ids.Restart();
}
Profile::Profile(Profile&&) noexcept = default;
Profile& Profile::operator=(Profile&&) noexcept = default;
Profile::~Profile() = default;

void Profile::Add(const Batch& batch) {
  Tables& tables = *tables_;
  const bool is_first = tables.processes.empty();
  tables.start_ns = is_first ? batch.start_ns : std::min(tables.start_ns, batch.start_ns);
  tables.end_ns = is_first ? batch.end_ns : std::max(tables.end_ns, batch.end_ns);

  const uint32_t process = tables.IndexOf(batch.source);
  for (size_t kind = 0; kind < kEventKindCount; ++kind) {
    tables.processes[process].tallies[kind] += batch.tallies[kind];
  }

  if (batch.restarts_ids) tables.ids.Restart();
  const size_t for_amounts = std::min(tables.memory_limit, BucketBytes(tables.amounts));
  tables.ids.Define(batch.added, tables.memory_limit - for_amounts);
  for (const Sample& sample : batch.samples) tables.Count(sample, process);
}

const Definitions& Profile::definitions() const { return tables_->ids.definitions(); }

std::vector<Profile::Row> Profile::Rows() const {
  std::vector<Row> rows;
  rows.reserve(tables_->amounts.size());
  for (const auto& [key, amount] : tables_->amounts) {
    rows.push_back({key, amount.count, amount.weight});
  }
  std::sort(rows.begin(), rows.end(),
            [](const Row& left, const Row& right) { return left.key < right.key; });
  return rows;
}

const std::vector<Profile::Process>& Profile::processes() const { return tables_->processes; }

Tally Profile::TallyOf(EventKind kind) const {
  Tally sum;
  for (const Process& process : processes()) sum += process.tallies[static_cast<size_t>(kind)];
  return sum;
}

int64_t Profile::start_ns() const { return tables_->start_ns; }
int64_t Profile::end_ns() const { return tables_->end_ns; }
size_t Profile::bytes() const { return tables_->bytes(); }

}  // namespace prof
