#include "profile/dictionary.h"

#include <absl/hash/hash.h>
#include <absl/strings/string_view.h>

#include <algorithm>

#include "base/hash_map.h"

namespace prof {
namespace {

using StackView = std::span<const FrameId>;

template <typename T>
size_t HashOf(const T& item) {
  return absl::Hash<T>()(item);
}
size_t HashOf(StackView stack) {
  return HashOf(absl::string_view(reinterpret_cast<const char*>(stack.data()), stack.size_bytes()));
}

template <typename T>
bool Same(const T& left, const T& right) {
  return left == right;
}
bool Same(StackView left, StackView right) {
  return std::equal(left.begin(), left.end(), right.begin(), right.end());
}

template <typename T>
void Append(std::vector<T>& list, const T& item) {
  list.push_back(item);
}
void Append(StackList& list, StackView stack) { list.Add(stack); }

// Finds items of a list by value. Holds only their ids, so that each item is stored once.
template <typename List, typename Item>
class Index {
 public:
  explicit Index(List& list) : list_(list), entries_(0, Hash(), Equal{&list}) {}

  uint32_t Intern(const Item& item) {
    const Wanted wanted{static_cast<uint32_t>(HashOf(item)), item};
    if (const auto found = entries_.find(wanted); found != entries_.end()) return found->id;
    const auto id = static_cast<uint32_t>(list_.size());
    Append(list_, item);
    entries_.insert({wanted.hash, id});
    return id;
  }

  void TakeNew(List& to) {
    for (; taken_ < list_.size(); ++taken_) Append(to, list_[taken_]);
  }

  size_t bytes() const { return BucketBytes(entries_); }

 private:
  struct Entry {
    uint32_t hash;
    uint32_t id;
  };
  struct Wanted {
    uint32_t hash;
    const Item& item;
  };
  struct Hash {
    size_t operator()(const auto& key) const { return key.hash; }
  };
  struct Equal {
    using is_transparent = void;
    bool operator()(const Entry& left, const Entry& right) const { return left.id == right.id; }
    bool operator()(const Entry& entry, const Wanted& wanted) const {
      return entry.hash == wanted.hash && Same((*list)[entry.id], wanted.item);
    }
    const List* list;
  };

  List& list_;
  HashSet<Entry, Hash, Equal> entries_;
  size_t taken_ = 0;
};

}  // namespace

struct Dictionary::Tables {
  Definitions all;
  Index<std::vector<Function>, Function> functions{all.functions};
  Index<std::vector<Frame>, Frame> frames{all.frames};
  Index<StackList, StackView> stacks{all.stacks};
  Index<std::vector<Thread>, Thread> threads{all.threads};
  Index<std::vector<Labels>, Labels> labels{all.labels};
  size_t text_bytes = 0;
};

Dictionary::Dictionary() : tables_(std::make_unique<Tables>()) {}
Dictionary::Dictionary(Dictionary&&) noexcept = default;
Dictionary& Dictionary::operator=(Dictionary&&) noexcept = default;
Dictionary::~Dictionary() = default;

FunctionId Dictionary::Intern(const Function& function) {
  const size_t before = tables_->all.functions.size();
  const FunctionId id = tables_->functions.Intern(function);
  if (id == before) {
    tables_->text_bytes += function.owner.size() + function.name.size() +
                           function.signature.size() + function.build_id.size() +
                           function.file.size();
  }
  return id;
}

FrameId Dictionary::Intern(const Frame& frame) { return tables_->frames.Intern(frame); }

StackId Dictionary::Intern(std::span<const FrameId> stack) { return tables_->stacks.Intern(stack); }

ThreadId Dictionary::Intern(const Thread& thread) {
  const size_t before = tables_->all.threads.size();
  const ThreadId id = tables_->threads.Intern(thread);
  if (id == before) tables_->text_bytes += thread.java_name.size();
  return id;
}

LabelsId Dictionary::Intern(const Labels& labels) {
  if (labels.empty()) return kNoLabels;
  const size_t before = tables_->all.labels.size();
  const LabelsId id = tables_->labels.Intern(labels);
  if (id != before) return id;
  for (const auto& label : labels) {
    tables_->text_bytes += sizeof label + label.first.size() + label.second.size();
  }
  return id;
}

FrameId Dictionary::InternSynthetic(const std::string& name) {
  return Intern(Frame{.function = Intern(Function{.name = name})});
}

const Definitions& Dictionary::all() const { return tables_->all; }

Definitions Dictionary::TakeNew() {
  Definitions added;
  tables_->functions.TakeNew(added.functions);
  tables_->frames.TakeNew(added.frames);
  tables_->stacks.TakeNew(added.stacks);
  tables_->threads.TakeNew(added.threads);
  tables_->labels.TakeNew(added.labels);
  return added;
}

size_t Dictionary::bytes() const {
  const Tables& tables = *tables_;
  return tables.text_bytes + tables.all.functions.capacity() * sizeof(Function) +
         tables.all.frames.capacity() * sizeof(Frame) + tables.all.stacks.bytes() +
         tables.all.threads.capacity() * sizeof(Thread) + tables.functions.bytes() +
         tables.frames.bytes() + tables.stacks.bytes() + tables.threads.bytes() +
         tables.all.labels.capacity() * sizeof(Labels) + tables.labels.bytes();
}

}  // namespace prof
