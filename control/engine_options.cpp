#include "control/engine_options.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>

#include "base/method_pattern.h"
#include "base/text.h"
#include "base/units.h"
#include "control/option_values.h"

#include <algorithm>

namespace prof {
namespace {

// The help states these, and a test holds it to them.
constexpr int64_t kShortestInterval = 100 * kMicrosecond;
constexpr int64_t kShortestWallInterval = kMillisecond;
constexpr uint64_t kDefaultAllocBytes = uint64_t{512} << 10;
constexpr uint64_t kMostAllocBytes = uint64_t{1} << 30;
constexpr int64_t kDefaultLockThreshold = 10 * kMicrosecond;
constexpr int64_t kDefaultNeighboursPeriod = 30 * kSecond;

using AllocField = std::optional<uint64_t> Config::*;
using LockField = std::optional<int64_t> Config::*;

template <CpuEngineChoice kEngine>
Status EnableCpu(Config& config) {
  CpuConfig& cpu = config.cpu ? *config.cpu : config.cpu.emplace();
  if (kEngine == CpuEngineChoice::kBest) return OkStatus();
  if (cpu.engine != CpuEngineChoice::kBest && cpu.engine != kEngine) {
    return Failure(
        "two engines would count the same CPU time; keep one of cpu-clock, ctimer and itimer");
  }
  cpu.engine = kEngine;
  return OkStatus();
}

// Wall time includes the blocked part, so it wins where both are named.
template <bool kBlockedOnly>
Status EnableWall(Config& config) {
  if (!config.wall) config.wall = WallConfig{.blocked_only = kBlockedOnly};
  config.wall->blocked_only &= kBlockedOnly;
  return OkStatus();
}

template <auto kField, auto kDefault>
Status Enable(Config& config) {
  if (!(config.*kField)) config.*kField = kDefault;
  return OkStatus();
}

// The engine of each of these is enabled already.

template <auto kField, int64_t kShortest>
Applied SetPeriod(absl::string_view value, Config& config) {
  const StatusOr<int64_t> nanos = ParseInterval(value, kShortest);
  if (!nanos.ok()) return nanos.status();
  (config.*kField)->interval_ns = *nanos;
  return FormatDuration(*nanos);
}

// What 0 means is as in async-profiler.
template <AllocField kField, uint64_t kForZero>
Applied SetAllocRate(absl::string_view value, Config& config) {
  const StatusOr<uint64_t> bytes = ParseSize(value);
  if (!bytes.ok()) return bytes.status();
  if (*bytes > kMostAllocBytes) {
    return Failure(absl::StrCat("must be at most ", FormatSize(kMostAllocBytes)));
  }
  config.*kField = *bytes == 0 ? kForZero : *bytes;
  return FormatSize(*(config.*kField));
}

template <LockField kField>
Applied SetThreshold(absl::string_view value, Config& config) {
  const StatusOr<int64_t> nanos = ParseInterval(value, 0);
  if (!nanos.ok()) return nanos.status();
  config.*kField = *nanos;
  return FormatDuration(*nanos);
}

constexpr auto kSetCpuPeriod = SetPeriod<&Config::cpu, kShortestInterval>;
constexpr auto kSetWallPeriod = SetPeriod<&Config::wall, kShortestWallInterval>;

constexpr EventSpec kEvents[] = {
    {"cpu", EnableCpu<CpuEngineChoice::kBest>, kSetCpuPeriod,
     "CPU time: as `cpu-clock` where perf events are permitted and harmless, else as `ctimer`"},
    {"cpu-clock", EnableCpu<CpuEngineChoice::kPerf>, kSetCpuPeriod,
     "CPU time from perf events, with kernel frames"},
    {"ctimer", EnableCpu<CpuEngineChoice::kThreadTimers>, kSetCpuPeriod,
     "CPU time from a timer for each thread; needs no privilege, and has no kernel frames"},
    {"itimer", EnableCpu<CpuEngineChoice::kProcessTimer>, kSetCpuPeriod,
     "CPU time from one timer for the whole process, whose signal can end a wait with `EINTR`"},
    {"wall", EnableWall<false>, kSetWallPeriod, "Elapsed time of every thread, running or blocked"},
    {"offcpu", EnableWall<true>, kSetWallPeriod, "The blocked part of `wall` alone"},
    {"alloc", Enable<&Config::alloc_bytes, kDefaultAllocBytes>,
     SetAllocRate<&Config::alloc_bytes, kDefaultAllocBytes>,
     "Bytes allocated on the Java heap; in a native process, as `nativemem`"},
    {"lock", Enable<&Config::lock_ns, kDefaultLockThreshold>, SetThreshold<&Config::lock_ns>,
     "Time spent waiting for monitors and `java.util.concurrent` locks; in a native process, as "
     "`nativelock`"},
    {"nativemem", Enable<&Config::native_alloc_bytes, kDefaultAllocBytes>,
     SetAllocRate<&Config::native_alloc_bytes, 1>,
     "Bytes allocated by the malloc family and `operator new`"},
    {"nativelock", Enable<&Config::native_lock_ns, kDefaultLockThreshold>,
     SetThreshold<&Config::native_lock_ns>, "Time spent waiting for pthread mutexes and rwlocks"},
};

Status EnableNothing(Config& /*config*/) { return OkStatus(); }

// Here k, m and g are powers of 1000. It is also called just to check the value.
Applied SetCounterInterval(absl::string_view value, Config& config) {
  const size_t power =
      value.empty() ? value.npos : absl::string_view("kmg").find(absl::ascii_tolower(value.back()));
  if (power != value.npos) value.remove_suffix(1);
  const StatusOr<uint32_t> count = ParseCount(value, 1, INT32_MAX);
  if (!count.ok()) return Failure("must be a number of events, such as 1, 1000 or 2m");
  uint64_t interval = *count;
  for (size_t i = 0; i != power + 1; ++i) interval *= 1000;
  if (config.counter) config.counter->interval = interval;
  return absl::StrCat(interval);
}

constexpr EventSpec kAnyCounter = {"", EnableNothing, SetCounterInterval, ""};

std::vector<absl::string_view> AllEventNames() {
  std::vector<absl::string_view> names = NamesOf(kEvents);
  for (const NamedCounter& counter : NamedCounters()) names.push_back(counter.name);
  return names;
}

// A comma within UNIT/.../ is part of the event. So is a plus before an offset, as in kprobe:f+8.
std::vector<std::string> SplitEvents(absl::string_view list) {
  std::vector<std::string> names(1);
  for (size_t at = 0; at < list.size(); ++at) {
    const bool is_offset =
        list[at] == '+' && at + 1 < list.size() && absl::ascii_isdigit(list[at + 1]);
    const bool in_path = absl::StrContains(names.back(), ":/") && list[at] == '+';
    if ((list[at] == '+' || list[at] == ',') && !is_offset && !in_path &&
        !IsOpenPmuEvent(names.back())) {
      names.emplace_back();
    } else {
      names.back() += list[at];
    }
  }
  for (std::string& name : names) absl::StripAsciiWhitespace(&name);
  return names;
}

// Such a word is more likely a slip than a function, unless it is one of these.
bool IsNearlyAnEvent(absl::string_view word) {
  constexpr absl::string_view kFunctions[] = {"malloc", "calloc", "realloc", "valloc",
                                              "palloc", "clock",  "flock",   "mlock"};
  return std::ranges::count(kFunctions, word) == 0 && !NearestWord(word, AllEventNames()).empty();
}

Applied AddCounter(absl::string_view text, Config& config) {
  const StatusOr<CounterName> name = ParseCounterName(text);
  // cpu.clock is a slip, and Lock.run a method.
  const bool is_word = text.find_first_of(":/") == text.npos &&
                       !(LooksLikeJavaMethod(text) && absl::AsciiStrToLower(text) != text);
  if (is_word && (!name.ok() || (name->form != CounterName::kNumbered && IsNearlyAnEvent(text)))) {
    return RefuseEvent(text);
  }
  if (!name.ok()) return name.status();
  if (config.counter && config.counter->name != *name) {
    return Failure("one perf event or function can be sampled at a time");
  }
  config.counter = {*name, name->usual_interval};
  return name->text;
}

Applied EnableWithRate(const EventSpec& event, absl::string_view rate, Config& config) {
  if (Status status = event.enable(config); !status.ok()) return status;
  return rate.empty() ? "" : event.set_rate(rate, config);
}

// A word that is not made of digits and dashes alone is a name, and passes.
Status CheckThreadIds(absl::string_view word) {
  if (word.find_first_not_of("0123456789-") != word.npos) return OkStatus();
  const std::pair<absl::string_view, absl::string_view> ends =
      absl::StrSplit(word, absl::MaxSplits('-', 1));
  int first = 0;
  int last = 0;
  const bool is_range = word.find('-') != word.npos;
  if (absl::SimpleAtoi(ends.first, &first) &&
      absl::SimpleAtoi(is_range ? ends.second : ends.first, &last) && first > 0 && first <= last) {
    return OkStatus();
  }
  return Failure(absl::StrCat("\"", Excerpt(word),
                              "\" names no thread; write an id, a range as 120-127, or a name"));
}

}  // namespace

std::span<const EventSpec> EventSpecs() { return kEvents; }

Status RefuseEvent(absl::string_view name) {
  return Failure(absl::StrCat("this version cannot record \"", Excerpt(name), "\"; ",
                              SuggestWord(name, AllEventNames())));
}

bool IsOpenPmuEvent(absl::string_view text) {
  return std::ranges::count(text, '/') == 1 && text.find('/') < text.find(':') &&
         !LooksLikeJavaMethod(text);
}

Applied AddEvents(absl::string_view value, Draft& draft) {
  Config& config = draft.config;
  std::vector<std::string> names = SplitEvents(value);
  for (std::string& name : names) {
    const EventSpec* event = FindRow(kEvents, absl::AsciiStrToLower(name));
    if (event != nullptr) {
      if (Status status = event->enable(config); !status.ok()) return status;
    }
    const Applied normal = event != nullptr ? std::string(event->name) : AddCounter(name, config);
    if (!normal.ok()) return normal;
    name = *normal;
  }
  return absl::StrJoin(names, "+");
}

Applied AddEventWithRate(absl::string_view event, absl::string_view value, Draft& draft) {
  return EnableWithRate(*FindRow(kEvents, event), value, draft.config);
}

Applied SetInterval(absl::string_view value, Draft& draft) {
  const EventSpec& event = *draft.interval_event;
  // Checked on a copy, since a rate alone must not switch an engine on.
  Config scratch;
  Applied normal = EnableWithRate(event, value, scratch);
  if (normal.ok()) draft.interval = *normal;
  return normal;
}

Applied AddEveryEvent(absl::string_view value, Draft& draft) {
  if (!value.empty()) return Failure("takes no value; write its name alone");
  draft.config.live = true;
  if (!draft.config.neighbours_ns) draft.config.neighbours_ns = kDefaultNeighboursPeriod;
  const Applied added = AddEvents("cpu+wall+alloc+lock+nativemem+nativelock", draft);
  return added.ok() ? "" : added;
}

Applied SetBudget(absl::string_view value, Draft& draft) {
  constexpr double kLeastPercent = 0.1;
  // The sign is required, since 0.01 might be meant as 1%.
  const bool has_sign = absl::ConsumeSuffix(&value, "%");
  double percent = 0;
  const bool is_number = absl::SimpleAtod(value, &percent);
  if (!is_number || (percent != 0 && !(has_sign && percent >= kLeastPercent && percent <= 100)))
    return Failure("must be a percentage from 0.1% to 100%, such as 1%, or 0 for none");
  draft.config.budget = percent / 100;
  return percent == 0 ? "0" : absl::StrCat(percent, "%");
}

Applied AddThreadFilter(absl::string_view value, Draft& draft) {
  if (value.empty()) {
    draft.config.thread_filter.emplace_back();
    return "";
  }
  std::vector<std::string> words;
  for (absl::string_view word : absl::StrSplit(value, absl::ByAnyChar("+,"))) {
    word = absl::StripAsciiWhitespace(word);
    if (Status status = CheckThreadIds(word); !status.ok()) return status;
    words.emplace_back(word);
  }
  std::vector<std::string>& filter = draft.config.thread_filter;
  filter.insert(filter.end(), words.begin(), words.end());
  return absl::StrJoin(words, "+");
}

const EventSpec* FindIntervalEvent(std::span<const OptionItem> items) {
  for (const OptionItem& item : items) {
    if (item.name != "event" || !item.value) continue;
    const EventSpec* event =
        FindRow(kEvents, absl::AsciiStrToLower(SplitEvents(*item.value).front()));
    return event != nullptr ? event : &kAnyCounter;
  }
  return &kEvents[0];
}

Status SettleEngines(Draft& draft) {
  Config& config = draft.config;
  if (config.action != Action::kStart && config.action != Action::kResume) return OkStatus();
  if (config.live && !config.alloc_bytes && !config.native_alloc_bytes) {
    config.alloc_bytes = kDefaultAllocBytes;
  }
  if (!config.cpu && !config.counter && !config.wall && !config.alloc_bytes &&
      !config.native_alloc_bytes && !config.lock_ns && !config.native_lock_ns &&
      config.traced.empty()) {
    config.cpu.emplace();
  }
  if (draft.interval && draft.interval_event == &kEvents[0] && !config.cpu) {
    draft.warnings.emplace_back(
        "interval is the rate of the first event=, and there is none; write the rate as wall=10ms "
        "or alloc=1m");
  } else if (draft.interval) {
    // Both steps passed when the option was read.
    static_cast<void>(EnableWithRate(*draft.interval_event, *draft.interval, config));
  }
  if (!config.thread_filter.empty() && !config.wall) {
    draft.warnings.emplace_back("filter chooses threads for wall and offcpu only");
  }
  const bool takes_perf = config.user_only || config.target_cpu;
  if (!config.cpu && !config.counter && (takes_perf || config.record_cpu || config.record_policy)) {
    draft.warnings.emplace_back(
        "alluser, target-cpu, record-cpu and sched apply to cpu and perf events only");
  }
  if (config.cpu && config.counter) {
    return Failure(
        absl::StrCat("event=", Excerpt(config.counter->name.text),
                     ": other tools could not tell its samples from cpu's; keep one of the two"));
  }
  if (takes_perf && config.cpu && config.cpu->engine != CpuEngineChoice::kBest &&
      config.cpu->engine != CpuEngineChoice::kPerf) {
    return Failure("alluser and target-cpu take perf; write event=cpu, or leave them out");
  }
  return OkStatus();
}

}  // namespace prof
