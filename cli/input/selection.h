// The part of a profile that the user asks for. Context: allocates; never in a signal handler.
#pragma once

#include <absl/strings/string_view.h>
#include <absl/time/time.h>

#include <bitset>
#include <memory>
#include <string>
#include <vector>

#include "base/status.h"
#include "cli/command.h"
#include "cli/input/times.h"
#include "output/settings.h"
#include "profile/batch.h"

namespace prof {

class SlowSpans;
class SymbolStore;

inline constexpr Flag kSelectionFlags[] = {
    {"event", 'e', "EVENT", "Only these events, such as cpu, wall, offcpu, alloc, live or lock"},
    {"from", 0, "TIME", "Start here: 14:05, 2026-03-01T14:05:30, or -10m from the inputs' end"},
    {"to", 0, "TIME", "End here"},
    {"thread", 0, "THREAD", "Only these threads: an id, or a name with * at either end"},
    {"process", 0, "PROCESS", "Only these processes: a pid, or a program's name"},
    {"label", 0, "KEY=VALUE", "Only samples with this label"},
    {"slower-than", 0, "TIME", "Only samples within spans that took longer than this"},
    {"group-by", 0, "KEY", "Give each value of this label a root frame"},
    {"symbols", 0, "DIR", "Name native frames from the unstripped or debug files here, with lines"},
};

// An empty list keeps everything.
struct Selection {
  std::vector<std::string> events;
  TimeRange time;
  std::vector<std::string> threads;
  std::vector<std::string> processes;
  Labels labels;
  TextStyle style;      // Its include and exclude, and the spelling that they match against.
  absl::TimeZone zone;  // For messages.
  std::shared_ptr<SymbolStore> symbols;  // Null unless frames are to be named first.
  std::optional<int64_t> slower_than_ns;
  std::shared_ptr<const SlowSpans> slow_spans;  // Found by a first pass over the inputs.
  std::vector<std::string> group_by;
  bool keeps_jvm_events = false;  // Those of `jfrsync`, unless anything above narrows the inputs.
};

// From kSelectionFlags and kStyleFlags. `covered` is the time of the inputs.
StatusOr<Selection> ParseSelection(const Arguments& arguments, const TimeRange& covered,
                                   absl::TimeZone zone);

// What Selection::events may hold.
std::vector<absl::string_view> SelectableEvents();

// What a selection's events mean for one process.
class EventChoice {
 public:
  EventChoice(const std::vector<std::string>& events, const Source& source);

  bool Has(EventKind kind) const { return kinds_[static_cast<size_t>(kind)]; }
  bool Keeps(const Sample& sample) const {
    return Has(sample.kind) && !(is_blocked_only_ && sample.kind == EventKind::kWall &&
                                 sample.state == ThreadState::kRunning);
  }
  // Those of `engines` that yield a chosen kind, described as if they had yielded no other.
  std::vector<EngineInfo> Narrow(const std::vector<EngineInfo>& engines) const;

 private:
  std::bitset<kEventKindCount> kinds_;
  bool is_blocked_only_ = false;
};

}  // namespace prof
