#include "output/jfr/source_events.h"

#include <absl/strings/str_cat.h>

#include <algorithm>
#include <limits>

#include "base/clock.h"
#include "output/jfr/metadata.h"

namespace prof::jfr {
namespace {

// The JDK's value for a span without a limit.
constexpr int64_t kForever = std::numeric_limits<int64_t>::max();

// Mission Control wants `subject` to be a declared event type.
void PutSetting(Encoder& out, int64_t ticks, Type subject, absl::string_view name,
                const absl::AlphaNum& value) {
  out.PutEvent(Type::kActiveSetting, ticks, subject, name, value.Piece());
}

void PutOwnEvents(Encoder& out, int64_t ticks, const Source& source) {
  out.PutEvent(Type::kSource, ticks, source.program, source.pid, source.host, source.os,
               source.cpus, source.jvm_name, source.jvm_version, source.command_line,
               source.options, source.profiler_version);
  for (const EngineInfo& engine : source.engines) {
    const KindSpec& event = SpecOf(engine.kind);
    out.PutEvent(Type::kEngine, ticks, event.name, engine.name, engine.interval,
                 SymbolOf(event.unit), engine.note, engine.event, engine.live);
  }
  for (const auto& [key, value] : source.labels)
    out.PutEvent(Type::kSourceLabel, ticks, key, value);
}

// By the names, and on the events, that async-profiler's files use.
struct RateSetting {
  EventKind engine;
  Type subject;
  const char* name;
};
constexpr RateSetting kRateSettings[] = {
    {EventKind::kCpu, Type::kExecutionSample, "interval"},
    {EventKind::kCounter, Type::kExecutionSample, "interval"},
    {EventKind::kWall, Type::kWallClockSample, "wall"},
    {EventKind::kAlloc, Type::kAllocationInNewTlab, "alloc"},
    {EventKind::kLock, Type::kMonitorEnter, "lock"},
    {EventKind::kLock, Type::kThreadPark, "lock"},
    {EventKind::kNativeAlloc, Type::kMalloc, "nativemem"},
    {EventKind::kNativeLock, Type::kNativeLock, "nativelock"},
    {EventKind::kTrace, Type::kMethodTrace, "threshold"},
};

void PutEngineSettings(Encoder& out, int64_t ticks, const EngineInfo& engine) {
  const bool ran = !engine.name.empty();
  for (const RateSetting& rate : kRateSettings) {
    if (rate.engine != engine.kind) continue;
    PutSetting(out, ticks, rate.subject, "enabled", ran ? "true" : "false");
    if (!ran) continue;
    PutSetting(out, ticks, rate.subject, "engine", engine.name);
    PutSetting(out, ticks, rate.subject, rate.name, engine.interval);
  }
  // Not for wall time too, whose running part Grafana's parser would then count as CPU time.
  if (ran && engine.kind == EventKind::kCpu) {
    PutSetting(out, ticks, Type::kExecutionSample, "event", SpecOf(engine.kind).name);
  } else if (ran && engine.kind == EventKind::kCounter) {
    PutSetting(out, ticks, Type::kExecutionSample, "event", engine.event);
  }
}

void PutSettings(Encoder& out, int64_t ticks, const Source& source) {
  PutSetting(out, ticks, Type::kActiveRecording, "version", source.profiler_version);
  PutSetting(out, ticks, Type::kActiveRecording, "formatVersion", kFormatVersion);
  PutSetting(out, ticks, Type::kActiveRecording, "program", source.program);
  PutSetting(out, ticks, Type::kActiveRecording, "pid", source.pid);
  PutSetting(out, ticks, Type::kActiveRecording, "host", source.host);
  PutSetting(out, ticks, Type::kActiveRecording, "options", source.options);
  for (const EngineInfo& engine : source.engines) PutEngineSettings(out, ticks, engine);
}

}  // namespace

void PutSourceEvents(Encoder& out, int64_t ticks, const Source& source, int64_t start_ns) {
  PutOwnEvents(out, ticks, source);
  PutSettings(out, ticks, source);
  out.PutEvent(Type::kActiveRecording, ticks, /*id=*/1, "libprof " PROF_VERSION, /*destination=*/"",
               /*maxAge=*/kForever, /*maxSize=*/0, start_ns / kMillisecond,
               /*recordingDuration=*/kForever);
  out.PutEvent(Type::kOsInformation, ticks, source.os);
  out.PutEvent(Type::kCpuInformation, ticks, /*cpu=*/"", /*description=*/"", /*sockets=*/0,
               /*cores=*/0, source.cpus);
  if (!source.jvm_name.empty()) {
    out.PutEvent(Type::kJvmInformation, ticks, source.jvm_name, source.jvm_version,
                 /*jvmArguments=*/"", /*jvmFlags=*/"", source.command_line, kUnknown, source.pid);
  }
}

// Grafana's parser takes execution samples for wall time only under this setting.
void PutNoBatchSettings(Encoder& out, int64_t ticks, const Source& source) {
  const auto has = [&](EventKind kind) {
    return std::ranges::count(source.engines, kind, &EngineInfo::kind) > 0;
  };
  if (has(EventKind::kWall) && !has(EventKind::kCpu) && !has(EventKind::kCounter))
    PutSetting(out, ticks, Type::kExecutionSample, "event", SpecOf(EventKind::kWall).name);
}

void PutTallyEvent(Encoder& out, int64_t ticks, int64_t duration, EventKind kind,
                   const Tally& tally) {
  out.PutEvent(Type::kTally, ticks, duration, SpecOf(kind).name, tally.taken, tally.dropped,
               tally.dropped_weight, tally.broken, tally.overflowed);
}

void PutCostEvents(Encoder& out, int64_t ticks, const Cost& cost) {
  if (cost.is_known()) {
    out.PutEvent(Type::kCost, ticks, cost.handlers_ns, cost.kernel_ns, cost.hooks_ns,
                 cost.threads_ns, cost.basis_ns);
  }
  for (size_t kind = 0; kind < kEventKindCount; ++kind) {
    if (cost.slowdowns[kind] > 1)
      out.PutEvent(Type::kSlowdown, ticks, kKindSpecs[kind].name, cost.slowdowns[kind]);
  }
}

void PutDroppedSetting(Encoder& out, int64_t ticks, uint64_t dropped) {
  PutSetting(out, ticks, Type::kActiveRecording, "dropped", dropped);
}

}  // namespace prof::jfr
