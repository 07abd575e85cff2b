#include "output/html/side.h"

#include <algorithm>
#include <ranges>

#include "output/frame_spelling.h"
#include "output/html/context_data.h"
#include "output/html/side_description.h"
#include "profile/idle_stacks.h"
#include "profile/stack_filter.h"
#include "profile/timeline.h"

namespace prof {
namespace {

using Row = Profile::Row;

constexpr uint32_t kUnused = UINT32_MAX;

// Numbers those items of a list that are used, in the order of their first use.
class Numbering {
 public:
  explicit Numbering(size_t size) : numbers_(size, kUnused) {}

  void Use(uint32_t id) {
    if (numbers_[id] != kUnused) return;
    numbers_[id] = used_.size();
    used_.push_back(id);
  }
  uint32_t operator[](uint32_t id) const { return numbers_[id]; }
  const std::vector<uint32_t>& used() const { return used_; }

 private:
  std::vector<uint32_t> numbers_;
  std::vector<uint32_t> used_;
};

template <typename Items, typename Describe>
JsonText ListOf(const Items& items, Describe describe) {
  std::vector<JsonText> list;
  list.reserve(items.size());
  for (const auto& item : items) list.push_back(describe(item));
  return list;
}

class SideWriter {
 public:
  SideWriter(const Profile& profile, const TextStyle& style, DataStream& out)
      : profile_(profile), all_(profile.definitions()), style_(style), out_(out) {}

  void Write(const std::string& name) {
    std::erase_if(rows_, [](const Row& row) { return row.key.kind == EventKind::kNativeFree; });
    if (!style_.include.empty() || !style_.exclude.empty()) FilterRows();
    NumberWhatIsUsed();
    std::vector<EventKind> kinds;
    for (size_t index = 0; index < kEventKindCount; ++index) {
      const auto kind = static_cast<EventKind>(index);
      if (!RowsOf(kind).empty() || WasAskedFor(profile_, kind)) kinds.push_back(kind);
    }
    out_.PutJson(Describe(name, kinds));
    WriteFrames();
    WriteStacks();
    for (const EventKind kind : kinds) {
      WriteRows(kind);
      WriteDrops(profile_.processes(), kind, out_);
      if (profile_.timeline() == nullptr) continue;
      std::vector<uint32_t> ids;
      for (const Row& row : RowsOf(kind)) ids.push_back(row.id);
      WriteCells(*profile_.timeline(), kind, ids, profile_.start_ns(), profile_.end_ns(), out_);
    }
  }

 private:
  // As text formats do: a pattern may match a frame with its suffix or without, or a thread.
  void FilterRows() {
    const StackFilter filter(style_.include, style_.exclude);
    std::vector<StackFilter::Marks> of_frame;
    of_frame.reserve(all_.frames.size());
    for (const Frame& frame : all_.frames) {
      const std::string name = SpellFunction(all_.functions[frame.function], style_);
      of_frame.push_back(filter.MarksOf(name));
      of_frame.back() |= filter.MarksOf(absl::StrCat(name, FrameSuffix(frame.type, style_)));
    }
    std::erase_if(rows_, [&](const Row& row) {
      StackFilter::Marks marks;
      if (style_.threads) marks |= filter.MarksOf(SpellThread(all_.threads[row.key.thread]));
      if (style_.fold_idle && idle_.IsIdle(row.key)) marks |= filter.MarksOf(kIdleFrame);
      for (const FrameId frame : all_.stacks[row.key.stack]) marks |= of_frame[frame];
      return !filter.Keeps(marks);
    });
  }

  auto FromRoot(StackId stack) const { return std::views::reverse(all_.stacks[stack]); }

  void NumberWhatIsUsed() {
    Numbering distinct(all_.stacks.size());
    for (const Row& row : rows_) {
      distinct.Use(row.key.stack);
      threads_.Use(row.key.thread);
      if (row.key.labels != kNoLabels) labels_.Use(row.key.labels);
    }
    // In this order, each stack shares the most with the one before.
    std::vector<StackId> sorted = distinct.used();
    std::ranges::sort(sorted, [&](StackId left, StackId right) {
      return std::ranges::lexicographical_compare(FromRoot(left), FromRoot(right));
    });
    for (const StackId stack : sorted) {
      stacks_.Use(stack);
      for (const FrameId frame : FromRoot(stack)) frames_.Use(frame);
    }
    for (const FrameId frame : frames_.used()) functions_.Use(all_.frames[frame].function);
    std::ranges::sort(rows_, {}, [&](const Row& row) {
      return std::tuple(row.key.kind, stacks_[row.key.stack], row.id);
    });
  }

  std::span<const Row> RowsOf(EventKind kind) const {
    return std::ranges::equal_range(rows_, kind, {}, [](const Row& row) { return row.key.kind; });
  }

  int64_t SlotNanos(EventKind kind) const {
    return profile_.timeline() != nullptr ? profile_.timeline()->SlotNanos(kind) : 0;
  }

  JsonText Describe(const std::string& name, const std::vector<EventKind>& kinds) const {
    const auto process = [&](const Profile::Process& one) { return DescribeProcess(one, style_); };
    const auto thread = [&](ThreadId id) { return DescribeThread(all_.threads[id]); };
    const auto labels = [&](LabelsId id) { return JsonText(all_.labels[id]); };
    const auto function = [&](FunctionId id) {
      return DescribeFunction(all_.functions[id], style_);
    };
    const auto event = [&](EventKind kind) {
      return DescribeEvent(profile_, kind, SlotNanos(kind), RowsOf(kind));
    };
    return JsonText::Object(
        {{"name", name},
         {"startMs", profile_.start_ns() / kMillisecond},
         {"endMs", profile_.end_ns() > 0 ? (profile_.end_ns() - 1) / kMillisecond + 1 : 0},
         {"processes", ListOf(profile_.processes(), process)},
         {"threads", ListOf(threads_.used(), thread)},
         {"labels", ListOf(labels_.used(), labels)},
         {"functions", ListOf(functions_.used(), function)},
         {"events", ListOf(kinds, event)},
         {"context", profile_.timeline() != nullptr ? Context() : JsonText()}});
  }

  // A process that a selection has left no sample of is not part of the picture.
  JsonText Context() const {
    std::vector<bool> has_rows(profile_.processes().size());
    for (const Row& row : rows_) has_rows[row.key.process] = true;
    return DescribeContext(profile_.vitals(), profile_.start_ns(),
                           [&](uint32_t process) -> bool { return has_rows[process]; });
  }

  void WriteFrames() {
    const std::vector<FrameId>& used = frames_.used();
    out_.Put(used.size());
    for (const FrameId id : used) out_.Put(functions_[all_.frames[id].function]);
    for (const FrameId id : used) out_.Put(all_.frames[id].line);
    for (const FrameId id : used) out_.Put(static_cast<uint8_t>(all_.frames[id].type));
  }

  // A prefix tree, in preorder: what a stack shares with the one before, and then the rest.
  void WriteStacks() {
    const std::vector<StackId>& used = stacks_.used();
    std::vector<uint32_t> shared(used.size());
    for (size_t i = 1; i < used.size(); ++i) {
      const auto frames = FromRoot(used[i]);
      const auto previous = FromRoot(used[i - 1]);
      shared[i] = std::ranges::mismatch(frames, previous).in1 - frames.begin();
    }
    out_.Put(used.size());
    for (const uint32_t count : shared) out_.Put(count);
    for (size_t i = 0; i < used.size(); ++i) out_.Put(all_.stacks[used[i]].size() - shared[i]);
    for (size_t i = 0; i < used.size(); ++i) {
      for (const FrameId frame : FromRoot(used[i]) | std::views::drop(shared[i])) {
        out_.Put(frames_[frame]);
      }
    }
  }

  // Column by column, since like values together compress best.
  void WriteRows(EventKind kind) {
    const std::span<const Row> rows = RowsOf(kind);
    out_.Put(rows.size());
    uint32_t previous = 0;
    for (const Row& row : rows) {
      const uint32_t stack = stacks_[row.key.stack];
      out_.Put(stack - std::exchange(previous, stack));
    }
    for (const Row& row : rows) out_.Put(threads_[row.key.thread]);
    for (const Row& row : rows) out_.Put(row.key.process);
    for (const Row& row : rows) {
      out_.Put(row.key.labels == kNoLabels ? 0 : labels_[row.key.labels] + 1);
    }
    for (const Row& row : rows) {
      out_.Put((row.key.state != ThreadState::kRunning ? kRowIsBlocked : 0) |
               (idle_.IsIdle(row.key) ? kRowIsIdle : 0));
    }
    for (const Row& row : rows) out_.Put(row.count);
    for (const Row& row : rows) out_.Put(row.weight);
  }

  const Profile& profile_;
  const Definitions& all_;
  const TextStyle& style_;
  DataStream& out_;
  const IdleStacks idle_{all_};
  std::vector<Row> rows_ = profile_.Rows();
  Numbering functions_{all_.functions.size()};
  Numbering frames_{all_.frames.size()};
  Numbering stacks_{all_.stacks.size()};
  Numbering threads_{all_.threads.size()};
  Numbering labels_{all_.labels.size()};
};

}  // namespace

void WriteDrops(const std::vector<Profile::Process>& processes, EventKind kind, DataStream& out) {
  for (const Profile::Process& process : processes) {
    const Tally& tally = process.tallies[static_cast<size_t>(kind)];
    out.Put(tally.dropped);
    out.Put(tally.dropped_weight);
  }
}

void WriteCells(const Timeline& timeline, EventKind kind, const std::vector<uint32_t>& rows,
                int64_t start_ns, int64_t end_ns, DataStream& out) {
  using Cell = Timeline::Cell;
  const int64_t slot_ns = timeline.SlotNanos(kind);
  if (slot_ns == 0) return;
  const std::span<const Cell> cells = timeline.CellsOf(kind);
  std::vector<std::span<const Cell>> of_row;
  of_row.reserve(rows.size());
  for (const uint32_t row : rows) {
    of_row.emplace_back(std::ranges::equal_range(cells, row, {}, &Cell::row));
  }
  // A sample may be dated a little outside its profile; it counts in the nearest slot inside.
  const int64_t first = std::max<int64_t>(start_ns, 0) / slot_ns;
  const int64_t last = std::max(first, (std::max<int64_t>(end_ns, 1) - 1) / slot_ns);
  for (const std::span<const Cell> row : of_row) out.Put(row.size());
  for (const std::span<const Cell> row : of_row) {
    int64_t previous = first;
    for (const Cell& cell : row) {
      const int64_t slot = std::clamp(cell.slot, first, last);
      out.Put(slot - std::exchange(previous, slot));
    }
  }
  for (const Cell& cell : of_row | std::views::join) out.Put(cell.count);
  for (const Cell& cell : of_row | std::views::join) out.Put(cell.weight);
}

void WriteSide(const PageSide& side, const TextStyle& style, DataStream& out) {
  SideWriter(*side.profile, style, out).Write(side.name);
}

}  // namespace prof
