#include "agent/engine_set.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include <algorithm>
#include <utility>

#include "agent/settings.h"
#include "base/units.h"
#include "engines/alloc/java_alloc_engine.h"
#include "engines/alloc/native_alloc_engine.h"
#include "engines/cpu/cpu_engine.h"
#include "engines/lock/java_lock_engine.h"
#include "engines/lock/native_lock_engine.h"
#include "engines/signal_price.h"
#include "engines/trace/trace_engine.h"
#include "engines/wall/wall_engine.h"

namespace prof {
namespace {

using MadeEngine = StatusOr<std::unique_ptr<Engine>>;

constexpr char kOnlyJavaMethods[] =
    "this process is no JVM; event=FUNCTION counts the calls of a native function";

// Outside a JVM, `alloc` and `lock` mean the native ones.
struct Request {
  const Config& config;
  bool in_jvm;

  std::optional<uint64_t> native_alloc() const {
    return config.native_alloc_bytes || in_jvm ? config.native_alloc_bytes : config.alloc_bytes;
  }
  std::optional<int64_t> native_lock() const {
    return config.native_lock_ns || in_jvm ? config.native_lock_ns : config.lock_ns;
  }
};

struct EngineRow {
  EventKind kind;
  // What the user called it, or null if it is not wanted.
  const char* (*event)(const Request&);
  MadeEngine (*make)(const Request&, const EngineContext&);
};

constexpr EngineRow kEngines[] = {
    {EventKind::kCpu, [](const Request& r) { return r.config.cpu ? "cpu" : nullptr; },
     [](const Request& r, const EngineContext& context) {
       if (r.config.user_only || r.config.target_cpu)
         return MakeCounterEngine(CounterSettingsFor(r.config), context);
       return MakeCpuEngine(CpuSettingsFor(r.config), context);
     }},
    {EventKind::kCounter,
     [](const Request& r) {
       return r.config.counter ? r.config.counter->name.text.c_str() : nullptr;
     },
     [](const Request& r, const EngineContext& context) -> MadeEngine {
       const CounterConfig& counter = *r.config.counter;
       if (counter.name.form != CounterName::kJavaMethod)
         return MakeCounterEngine(CounterSettingsFor(r.config), context);
       if (!r.in_jvm) return Failure(kOnlyJavaMethods);
       return MakeCallEngine(counter.name.target, counter.interval, context);
     }},
    {EventKind::kTrace,
     [](const Request& r) { return r.config.traced.empty() ? nullptr : "trace"; },
     [](const Request& r, const EngineContext& context) -> MadeEngine {
       if (!r.in_jvm) return Failure(kOnlyJavaMethods);
       std::vector<TraceTarget> targets;
       targets.reserve(r.config.traced.size());
       for (const auto& [pattern, threshold_ns] : r.config.traced)
         targets.push_back({pattern, threshold_ns});
       return MakeTraceEngine(targets, context);
     }},
    {EventKind::kWall,
     [](const Request& r) -> const char* {
       if (!r.config.wall) return nullptr;
       return r.config.wall->blocked_only ? "offcpu" : "wall";
     },
     [](const Request& r, const EngineContext& context) {
       const WallConfig& wall = *r.config.wall;
       return MakeWallEngine({wall.interval_ns, wall.blocked_only, r.config.thread_filter},
                             context);
     }},
    {EventKind::kAlloc,
     [](const Request& r) { return r.in_jvm && r.config.alloc_bytes ? "alloc" : nullptr; },
     [](const Request& r, const EngineContext& context) {
       return MakeJavaAllocEngine({*r.config.alloc_bytes, r.config.live, r.config.force_tlab},
                                  context);
     }},
    {EventKind::kLock,
     [](const Request& r) { return r.in_jvm && r.config.lock_ns ? "lock" : nullptr; },
     [](const Request& r, const EngineContext& context) {
       return MakeJavaLockEngine({*r.config.lock_ns}, context);
     }},
    {EventKind::kNativeAlloc,
     [](const Request& r) -> const char* {
       if (!r.native_alloc()) return nullptr;
       return !r.in_jvm && r.config.alloc_bytes ? "alloc" : "nativemem";
     },
     [](const Request& r, const EngineContext& context) {
       return MakeNativeAllocEngine({*r.native_alloc(), r.config.live, !r.config.no_free}, context);
     }},
    {EventKind::kNativeLock,
     [](const Request& r) -> const char* {
       if (!r.native_lock()) return nullptr;
       return !r.in_jvm && r.config.lock_ns ? "lock" : "nativelock";
     },
     [](const Request& r, const EngineContext& context) {
       return MakeNativeLockEngine({*r.native_lock()}, context);
     }},
};

std::string DescribeOne(const EngineInfo& engine) {
  const bool has_threshold = engine.kind == EventKind::kLock ||
                             engine.kind == EventKind::kNativeLock ||
                             engine.kind == EventKind::kTrace;
  const WeightUnit unit = SpecOf(engine.kind).unit;
  const std::string rate = unit == WeightUnit::kEvents ? absl::StrCat(engine.interval)
                           : unit == WeightUnit::kBytes
                               ? FormatSize(engine.interval)
                               : FormatDuration(static_cast<int64_t>(engine.interval));
  if (engine.name.empty()) return absl::StrCat("no ", engine.event, " (", engine.note, ")");
  return absl::StrCat(engine.event, has_threshold ? " from " : " every ", rate, " (", engine.name,
                      engine.live ? ", live" : "", engine.note.empty() ? "" : ": ", engine.note,
                      ")");
}

}  // namespace

EngineSet::EngineSet(const Parts& parts, int signal)
    : context_{parts.threads, parts.modules, parts.jvm, parts.recorder, viewer_,
               parts.tickets, parts.monitor, parts.log, parts.seed,     parts.costs},
      viewer_(context_, signal) {}

Status EngineSet::Make(const Config& config, bool in_jvm) {
  has_budget_ = config.budget > 0;
  strict_ = config.strict;
  live_ = config.live;
  ApplyRateLimits(config, in_jvm, context_.recorder);
  if (!config.window.begin.empty() || !config.window.end.empty()) {
    window_ = std::make_unique<WindowWatch>(WindowSettingsFor(config, in_jvm), context_);
    if (Status status = window_->Prepare(); !status.ok()) return status;
  }
  const Request request{config, in_jvm};
  for (const EngineRow& row : kEngines) {
    const char* const event = row.event(request);
    if (event == nullptr) continue;
    MadeEngine made = row.make(request, context_);
    members_.push_back({row.kind, event, made.ok() ? std::move(*made) : nullptr, made.status()});
  }
  return Verdict();
}

Status EngineSet::Start() {
  if (window_) window_->Start();
  for (Member& member : members_) {
    if (!member.status.ok()) continue;
    member.status = member.engine->Start();
    member.started = member.status.ok();
  }
  if (Status verdict = Verdict(); !verdict.ok()) return verdict;
  for (const Member& member : members_) {
    if (member.status.ok()) continue;
    context_.log.Warn(absl::StrCat("no ", member.event, " profile: ", member.status.message(),
                                   "; the other engines run"));
  }
  return OkStatus();
}

Status EngineSet::Verdict() const {
  std::vector<std::string> causes;
  for (const Member& member : members_) {
    if (member.status.ok()) continue;
    causes.push_back(absl::StrCat("no ", member.event, " profile: ", member.status.message()));
  }
  if (causes.empty() || (causes.size() < members_.size() && !strict_)) return OkStatus();
  return Failure(absl::StrJoin(causes, "; "));
}

void EngineSet::ForEachStarted(absl::FunctionRef<void(Engine&)> work) {
  // Only a budget needs to know whose cost it is.
  const auto read_clock = [&] { return has_budget_ ? ReadClock(CLOCK_THREAD_CPUTIME_ID) : 0; };
  int64_t cpu_ns = read_clock();
  for (Member& member : members_) {
    if (!member.started) continue;
    const uint32_t wanted =
        std::max(wanted_slowdowns_[static_cast<size_t>(member.kind)].load(), 1U);
    if (std::exchange(member.slowdown, wanted) != wanted) member.engine->SlowDown(wanted);
    work(*member.engine);
    const int64_t before_ns = std::exchange(cpu_ns, read_clock());
    context_.costs.Of(member.kind).monitor_ns.fetch_add(cpu_ns - before_ns);
  }
}

void EngineSet::SlowDown(const Slowdowns& slowdowns) {
  for (size_t kind = 0; kind < kEventKindCount; ++kind)
    wanted_slowdowns_[kind].store(slowdowns[kind]);
}

Slowdowns EngineSet::most_slowdowns() const {
  Slowdowns most{};
  for (const Member& member : members_) {
    if (member.status.ok()) most[static_cast<size_t>(member.kind)] = member.engine->most_slowdown();
  }
  return most;
}

int64_t EngineSet::Tend(int64_t now_ns) {
  int64_t next_ns = window_ ? window_->Tend(now_ns) : INT64_MAX;
  ForEachStarted([&](Engine& engine) { next_ns = std::min(next_ns, engine.Tend(now_ns)); });
  return std::min(next_ns, viewer_.Tend(now_ns));
}

void EngineSet::Flush(int64_t now_ns) {
  ForEachStarted([&](Engine& engine) { engine.Flush(now_ns); });
  viewer_.Flush();
  if (const int signo = context_.costs.last_signal()) MeasurePlainSignal(signo);
}

bool EngineSet::Hush() {
  bool is_wanted = false;
  for (Member& member : members_) is_wanted |= member.started && member.engine->Hush();
  return is_wanted;
}

void EngineSet::Stop() {
  for (Member& member : members_) {
    if (std::exchange(member.started, false)) member.engine->Stop();
  }
  if (!std::exchange(viewer_stopped_, true)) viewer_.Stop();
  if (window_) window_->Stop();
}

std::vector<EngineInfo> EngineSet::infos() const {
  std::vector<EngineInfo> infos;
  for (const Member& member : members_) {
    EngineInfo& info = infos.emplace_back(
        member.status.ok() ? member.engine->info()
                           : EngineInfo{.kind = member.kind, .note = member.status.message()});
    info.event = member.event;
    info.live = live_ && SpecOf(member.kind).unit == WeightUnit::kBytes;
    if (info.name.empty()) continue;
    const auto add_note = [&](const std::string& note) {
      absl::StrAppend(&info.note, info.note.empty() || note.empty() ? "" : "; ", note);
    };
    if (window_) add_note(window_->Describe());
    if (const uint32_t limit = context_.recorder.LimiterOf(member.kind).limit())
      add_note(absl::StrCat("at most ", limit, " a second"));
  }
  return infos;
}

std::string DescribeEngines(const std::vector<EngineInfo>& engines) {
  return absl::StrJoin(engines, ", ", [](std::string* text, const EngineInfo& engine) {
    text->append(DescribeOne(engine));
  });
}

std::bitset<kEventKindCount> EnginesFor(const Config& config, bool in_jvm) {
  std::bitset<kEventKindCount> kinds;
  for (const EngineRow& row : kEngines) {
    kinds[static_cast<size_t>(row.kind)] = row.event({config, in_jvm}) != nullptr;
  }
  return kinds;
}

std::string WhatIsMissing(const Config& wanted, const Config& running,
                          const std::vector<EngineInfo>& engines, bool in_jvm) {
  std::vector<absl::string_view> missing;
  for (const EngineRow& row : kEngines) {
    const char* const event = row.event({wanted, in_jvm});
    const auto gives_it = [&](const EngineInfo& engine) {
      // Wall time and off-CPU time are of one kind, as are all counters, but none stands in for
      // another.
      const bool has_variants = row.kind == EventKind::kWall || row.kind == EventKind::kCounter;
      return engine.kind == row.kind && !engine.name.empty() &&
             (!has_variants || engine.event == event);
    };
    if (event != nullptr && std::none_of(engines.begin(), engines.end(), gives_it)) {
      missing.emplace_back(event);
    }
  }
  if (missing.empty() && !wanted.traced.empty() && wanted.traced != running.traced)
    missing.emplace_back("trace of those methods");
  if (wanted.window != WindowConfig{} && wanted.window != running.window)
    missing.emplace_back("that window");
  if (wanted.live && !running.live) missing.emplace_back("live");
  if (wanted.jfr.sync && !running.jfr.sync) missing.emplace_back("jfrsync");
  return absl::StrJoin(missing, ", ");
}

bool IsTakenAlike(const Config& wanted, const Config& running, bool in_jvm) {
  const auto alike = [](const auto& asked, const auto& given) { return !asked || asked == given; };
  const Request asked{wanted, in_jvm};
  const Request given{running, in_jvm};
  return (!wanted.cpu || (running.cpu && wanted.cpu->interval_ns == running.cpu->interval_ns)) &&
         alike(wanted.counter, running.counter) && wanted.user_only == running.user_only &&
         wanted.target_cpu == running.target_cpu && alike(wanted.wall, running.wall) &&
         alike(asked.native_alloc(), given.native_alloc()) &&
         alike(asked.native_lock(), given.native_lock()) &&
         (!in_jvm || (alike(wanted.alloc_bytes, running.alloc_bytes) &&
                      alike(wanted.lock_ns, running.lock_ns))) &&
         (!wanted.wall || wanted.thread_filter == running.thread_filter) &&
         wanted.window == running.window && wanted.rate_limits == running.rate_limits &&
         (!wanted.force_tlab || running.force_tlab) &&
         (!wanted.perf_lender || running.perf_lender) && alike(wanted.jfr.sync, running.jfr.sync) &&
         wanted.max_depth == running.max_depth && wanted.native_stacks == running.native_stacks;
}

}  // namespace prof
