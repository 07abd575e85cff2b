#include "output/spelled_stacks.h"

#include <absl/strings/str_cat.h>

#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "output/frame_spelling.h"
#include "profile/idle_stacks.h"
#include "profile/stack_filter.h"

namespace prof {
namespace {

// Gives the names along a row's stack. Names that read alike are one object.
class Speller {
 public:
  struct Traits {
    size_t rank = 0;  // Its place in the order of all names.
    StackFilter::Marks marks;
  };
  using Name = std::pair<const std::string, Traits>;

  Speller(const Definitions& definitions, const TextStyle& style)
      : stacks_(definitions.stacks), filter_(style.include, style.exclude) {
    std::vector<std::string> functions;
    functions.reserve(definitions.functions.size());
    for (const Function& function : definitions.functions) {
      functions.push_back(SpellFunction(function, style));
    }
    for (const Frame& frame : definitions.frames) {
      frames_.push_back(Intern(functions[frame.function], FrameSuffix(frame.type, style)));
    }
    if (style.threads) {
      for (const Thread& thread : definitions.threads) {
        threads_.push_back(thread == Thread{} ? nullptr : Intern(SpellThread(thread), ""));
      }
    }
    no_stack_ = Intern(kNoStackFrame, "");
    size_t rank = 0;
    for (Name& name : names_) name.second.rank = rank++;
  }

  bool ShowsThread(const Profile::Key& key) const {
    return !threads_.empty() && threads_[key.thread] != nullptr;
  }

  size_t Depth(const Profile::Key& key) const {
    return std::max<size_t>(stacks_[key.stack].size(), 1) + (ShowsThread(key) ? 1 : 0);
  }

  // Level 0 is the root.
  const Name& At(const Profile::Key& key, size_t level) const {
    if (ShowsThread(key)) {
      if (level == 0) return *threads_[key.thread];
      --level;
    }
    const std::span<const FrameId> stack = stacks_[key.stack];
    return stack.empty() ? *no_stack_ : *frames_[stack[stack.size() - 1 - level]];
  }

  // An idle stack is judged by its own frames and by [idle].
  bool Keeps(const Profile::Key& key, bool is_idle) const {
    StackFilter::Marks marks = is_idle ? filter_.MarksOf(kIdleFrame) : StackFilter::Marks{};
    for (size_t level = Depth(key); level-- > 0;) marks |= At(key, level).second.marks;
    return filter_.Keeps(marks);
  }

  bool Precedes(const Profile::Key& left, const Profile::Key& right) const {
    const size_t shared_depth = std::min(Depth(left), Depth(right));
    for (size_t level = 0; level < shared_depth; ++level) {
      const Name& left_name = At(left, level);
      const Name& right_name = At(right, level);
      if (&left_name != &right_name) return left_name.second.rank < right_name.second.rank;
    }
    return Depth(left) < Depth(right);
  }

 private:
  const Name* Intern(absl::string_view stem, absl::string_view suffix) {
    const auto [name, is_new] = names_.try_emplace(absl::StrCat(stem, suffix));
    if (is_new) {
      // A pattern may be written with the suffix or without it.
      name->second.marks = filter_.MarksOf(stem);
      name->second.marks |= filter_.MarksOf(name->first);
    }
    return &*name;
  }

  const StackList& stacks_;
  StackFilter filter_;
  std::map<std::string, Traits> names_;
  std::vector<const Name*> frames_;   // By FrameId.
  std::vector<const Name*> threads_;  // By ThreadId; empty unless shown, null if not known.
  const Name* no_stack_ = nullptr;
};

void AddTo(SpelledStack& stack, const Profile::Row& row) {
  stack.count += row.count;
  stack.weight += row.weight;
  stack.occurrences += row.occurrences;
}

void VisitKeptRows(const Profile& profile, const TextStyle& style, const Speller& speller,
                   absl::FunctionRef<void(const Profile::Row&, bool)> visit) {
  std::optional<IdleStacks> idle_stacks;
  if (style.fold_idle && style.event == EventKind::kWall) {
    idle_stacks.emplace(profile.definitions());
  }
  for (const Profile::Row& row : profile.Rows()) {
    if (row.key.kind != style.event) continue;
    const bool was_folded =
        speller.Depth(row.key) == 1 && speller.At(row.key, 0).first == kIdleFrame;
    const bool is_idle = was_folded || (idle_stacks && idle_stacks->IsIdle(row.key));
    if (speller.Keeps(row.key, is_idle)) visit(row, is_idle);
  }
}

}  // namespace

void ForEachKeptRow(const Profile& profile, const TextStyle& style,
                    absl::FunctionRef<void(const Profile::Row&, bool)> visit) {
  VisitKeptRows(profile, style, Speller(profile.definitions(), style), visit);
}

void ForEachSpelledStack(const Profile& profile, const TextStyle& style,
                         absl::FunctionRef<void(const SpelledStack&)> visit) {
  using Row = Profile::Row;
  const Speller speller(profile.definitions(), style);
  const absl::string_view idle_frame = kIdleFrame;
  SpelledStack idle{.frames = {&idle_frame, 1}};
  std::vector<Row> rows;
  VisitKeptRows(profile, style, speller, [&](const Row& row, bool is_idle) {
    if (is_idle) {
      AddTo(idle, row);
    } else {
      rows.push_back(row);
    }
  });
  std::sort(rows.begin(), rows.end(), [&](const Row& left, const Row& right) {
    return speller.Precedes(left.key, right.key);
  });

  std::vector<absl::string_view> frames;
  for (auto row = rows.begin(); row != rows.end();) {
    const Profile::Key key = row->key;
    frames.resize(speller.Depth(key));
    for (size_t level = 0; level < frames.size(); ++level) {
      frames[level] = speller.At(key, level).first;
    }
    SpelledStack stack{.frames = frames, .starts_with_thread = speller.ShowsThread(key)};
    for (; row != rows.end() && !speller.Precedes(key, row->key); ++row) AddTo(stack, *row);
    visit(stack);
  }
  if (idle.count > 0) visit(idle);

  if (const Tally tally = profile.TallyOf(style.event); tally.dropped > 0) {
    frames = {kDroppedFrame};
    visit({.frames = frames, .count = tally.dropped, .weight = tally.dropped_weight});
  }
}

}  // namespace prof
