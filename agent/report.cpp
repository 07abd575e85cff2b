#include "agent/report.h"

#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>

#include <algorithm>
#include <utility>

#include "agent/engine_set.h"
#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"
#include "control/option_table.h"
#include "output/cost_text.h"

namespace prof {
namespace {

constexpr std::array kDropReasons = {"buffer_full", "slow_disk", "write_failed", "rate_limit"};

struct EventCounts {
  const char* name;
  Tally tally;
  std::array<uint64_t, kDropReasons.size()> dropped;
};

// Of the kinds that have an engine or samples.
std::vector<EventCounts> CountsOf(const AgentState& state) {
  std::array<bool, kEventKindCount> has_engine{};
  for (const EngineInfo& engine : state.engines)
    has_engine[static_cast<size_t>(engine.kind)] = true;
  std::vector<EventCounts> events;
  for (size_t kind = 0; kind < kEventKindCount; ++kind) {
    Tally tally = state.counts.tallies[kind];
    const uint64_t for_disk = state.counts.dropped_for_disk[kind];
    if (!has_engine[kind] && tally.taken == 0) continue;
    // It is counted before the collector hears of it.
    const uint64_t for_limit =
        std::min(state.counts.dropped_for_limit[kind], tally.dropped - for_disk);
    const uint64_t for_buffer = tally.dropped - for_disk - for_limit;
    const uint64_t for_failure = state.output.dropped[kind];
    tally.dropped += for_failure;
    events.push_back(
        {kKindSpecs[kind].name, tally, {for_buffer, for_disk, for_failure, for_limit}});
  }
  return events;
}

// " (buffer_full 2, slow_disk 5)", or nothing.
std::string DropReasons(const EventCounts& event) {
  std::string text;
  for (size_t reason = 0; reason < kDropReasons.size(); ++reason) {
    if (event.dropped[reason] == 0) continue;
    absl::StrAppend(&text, text.empty() ? " (" : ", ", kDropReasons[reason], " ",
                    event.dropped[reason]);
  }
  return text.empty() ? text : text + ")";
}

std::array<std::pair<const char*, size_t>, 6> MemoryOf(const AgentState& state) {
  return {{{"buffer", state.buffer_bytes},
           {"collector", state.counts.collector_bytes},
           {"backlog", state.backlog_bytes},
           {"window", state.output.bytes},
           {"push", state.push.memory_bytes},
           {"symbols", state.counts.symbol_bytes}}};
}

std::string SecondsOf(int64_t nanos) {
  return absl::StrCat(nanos / kSecond, ".",
                      absl::Dec(nanos % kSecond / kMillisecond, absl::kZeroPad3));
}

std::string Quoted(absl::string_view text) {
  return absl::StrCat(
      "\"", absl::StrReplaceAll(ToPrintable(text), {{"\\", "\\\\"}, {"\"", "\\\""}}), "\"");
}

using Members = std::vector<std::pair<absl::string_view, std::string>>;

std::string Object(const Members& members) {
  const auto add = [](std::string* text, const auto& member) {
    absl::StrAppend(text, "\"", member.first, "\": ", member.second);
  };
  return absl::StrCat("{", absl::StrJoin(members, ", ", add), "}");
}

std::string Number(uint64_t value) { return absl::StrCat(value); }
std::string Boolean(bool value) { return value ? "true" : "false"; }

uint32_t SlowdownOf(const EngineInfo& engine, const AgentState& state) {
  return std::max(state.counts.slowdowns[static_cast<size_t>(engine.kind)], 1U);
}

std::string CostAsText(const AgentState& state) {
  if (!state.counts.cost.is_known()) return "";
  std::string text = absl::StrCat("cost: ", DescribeCost(state.counts.cost), "\n");
  if (state.budget == 0) return text;
  std::vector<std::string> rates;
  for (const EngineInfo& engine : state.engines) {
    if (const uint32_t factor = SlowdownOf(engine, state); factor > 1)
      rates.push_back(absl::StrCat(SpecOf(engine.kind).name, " at 1/", factor));
  }
  return absl::StrCat(text, "budget: ", Percentage(state.budget), "; now ",
                      rates.empty() ? "at full rates" : absl::StrJoin(rates, ", "), "\n");
}

std::string CostAsJson(const AgentState& state) {
  const Cost& cost = state.counts.cost;
  Members parts;
  for (const CostPart& part : kCostParts) parts.emplace_back(part.name, Number(cost.*part.ns));
  return Object({{"share", WithDecimals(cost.ShareOf(cost.total_ns()), 6)},
                 {"budget", state.budget == 0 ? "null" : WithDecimals(state.budget, 6)},
                 {"nanoseconds", Object(parts)},
                 {"basis_nanoseconds", Number(cost.basis_ns)}});
}

std::string EnginesAsJson(const AgentState& state) {
  const auto add = [&](std::string* text, const EngineInfo& engine) {
    *text += Object({{"event", Quoted(SpecOf(engine.kind).name)},
                     {"engine", engine.name.empty() ? "null" : Quoted(engine.name)},
                     {"interval", Number(engine.interval)},
                     {"unit", Quoted(NameOf(SpecOf(engine.kind).unit))},
                     {"slowdown", Number(SlowdownOf(engine, state))},
                     {"live", Boolean(engine.live)},
                     {"note", Quoted(engine.note)}});
  };
  return absl::StrCat("[", absl::StrJoin(state.engines, ", ", add), "]");
}

std::string PushAsText(const AgentState& state) {
  const PushCounts& push = state.push;
  std::string text =
      absl::StrCat("push: ", push.sent, " sent, ", push.queued, " queued, ", push.refused,
                   " refused, ", push.dropped, " dropped, to ", state.destination, "\n");
  if (push.failures > 0) {
    absl::StrAppend(&text, "failed pushes: ", push.failures,
                    "; the last: ", ToPrintable(push.last_failure), "\n");
  }
  if (push.refused > 0)
    absl::StrAppend(&text, "last refusal: ", ToPrintable(push.last_refusal), "\n");
  return text;
}

std::string PushAsJson(const AgentState& state) {
  if (state.destination.empty()) return "null";
  const PushCounts& push = state.push;
  return Object({{"to", Quoted(state.destination)},
                 {"sent", Number(push.sent)},
                 {"queued", Number(push.queued)},
                 {"refused", Number(push.refused)},
                 {"dropped", Number(push.dropped)},
                 {"requests", Number(push.requests)},
                 {"bytes", Number(push.bytes)},
                 {"failing", Boolean(push.is_failing)},
                 {"failures", Number(push.failures)},
                 {"last_failure", Quoted(push.last_failure)},
                 {"last_refusal", Quoted(push.last_refusal)}});
}

class Exposition {
 public:
  void Family(absl::string_view name, absl::string_view type, absl::string_view help) {
    name_ = absl::StrCat("libprof_", name);
    absl::StrAppend(&text_, "# HELP ", name_, " ", help, "\n# TYPE ", name_, " ", type, "\n");
  }
  void Value(const absl::AlphaNum& value) { absl::StrAppend(&text_, name_, " ", value, "\n"); }
  void Value(absl::string_view labels, const absl::AlphaNum& value) {
    absl::StrAppend(&text_, name_, "{", labels, "} ", value, "\n");
  }
  std::string Take() && { return std::move(text_); }

 private:
  std::string name_;
  std::string text_;
};

void ExposeSamples(const std::vector<EventCounts>& events, Exposition& out) {
  const auto each = [&](absl::string_view reason, auto count_of) {
    for (const EventCounts& event : events) {
      out.Value(absl::StrCat("event=", Quoted(event.name),
                             reason.empty() ? "" : absl::StrCat(",reason=", Quoted(reason))),
                count_of(event));
    }
  };
  out.Family("samples_total", "counter", "Samples taken, with the dropped ones.");
  each("", [](const EventCounts& event) { return event.tally.taken; });
  out.Family("samples_dropped_total", "counter", "Samples that were taken but not kept.");
  for (size_t reason = 0; reason < kDropReasons.size(); ++reason) {
    each(kDropReasons[reason], [&](const EventCounts& event) { return event.dropped[reason]; });
  }
  out.Family("samples_incomplete_total", "counter", "Samples kept without their whole stack.");
  each("broken", [](const EventCounts& event) { return event.tally.broken; });
  each("overflow", [](const EventCounts& event) { return event.tally.overflowed; });
}

void ExposeCost(const AgentState& state, Exposition& out) {
  const Cost& cost = state.counts.cost;
  const auto seconds = [](uint64_t nanos) {
    return WithDecimals(static_cast<double>(nanos) / kSecond, 6);
  };
  out.Family("cost_seconds_total", "counter", "CPU time that the profiler has used.");
  for (const CostPart& part : kCostParts)
    out.Value("part=" + Quoted(part.name), seconds(cost.*part.ns));
  out.Family("cost_basis_seconds_total", "counter",
             "The process's CPU time, or the elapsed time while that is more.");
  out.Value(seconds(cost.basis_ns));
  out.Family("budget_ratio", "gauge", "The value of budget; 0 for none.");
  out.Value(WithDecimals(state.budget, 6));
  out.Family("slowdown", "gauge", "What the budget divides the rate by now.");
  for (const EngineInfo& engine : state.engines)
    out.Value("event=" + Quoted(SpecOf(engine.kind).name), SlowdownOf(engine, state));
}

void ExposePush(const PushCounts& push, Exposition& out) {
  const auto add = [&](absl::string_view name, absl::string_view help, uint64_t value) {
    out.Family(absl::StrCat("push_", name), absl::EndsWith(name, "_total") ? "counter" : "gauge",
               help);
    out.Value(value);
  };
  add("sent_total", "Windows that the backend has taken whole.", push.sent);
  add("queued", "Windows that wait for the backend.", push.queued);
  add("refused_total", "Windows that the backend has refused for good, whole or in part.",
      push.refused);
  add("dropped_total", "Windows that were given up unsent.", push.dropped);
  add("bytes_total", "Bytes in the bodies of the requests that were taken.", push.bytes);
  add("failures_total", "Requests that failed, and are to be repeated.", push.failures);
  add("failing", "1 if none has succeeded since the last such failure.", push.is_failing ? 1 : 0);
}

}  // namespace

std::string StatusText(const AgentState& state) {
  if (!state.is_running) {
    return absl::StrCat(kNotActive, "\n", state.destination.empty() ? "" : PushAsText(state));
  }
  std::string text =
      absl::StrCat("Profiling is running for ", state.elapsed_ns / kSecond,
                   " seconds\nengines: ", ToPrintable(DescribeEngines(state.engines)), "\n");
  for (const EventCounts& event : CountsOf(state)) {
    absl::StrAppend(&text, event.name, " samples: ", event.tally.taken, " taken, ",
                    event.tally.dropped, " dropped", DropReasons(event), ", ", event.tally.broken,
                    " broken, ", event.tally.overflowed, " overflow\n");
  }
  text += CostAsText(state);
  size_t capped_bytes = 0;
  for (const auto& [part, bytes] : MemoryOf(state)) capped_bytes += bytes;
  capped_bytes -= state.counts.symbol_bytes;
  absl::StrAppend(&text, "memory: ", capped_bytes >> 10,
                  " KiB of memlimit=", FormatSize(state.memory_limit),
                  "\nsymbol tables: ", state.counts.symbol_bytes >> 10, " KiB\n");
  if (!state.file.empty()) {
    absl::StrAppend(&text, "files: ", state.output.files, " written as ", ToPrintable(state.file),
                    "\nold files deleted: ", state.output.files_deleted, "\n");
  }
  if (state.output.failures > 0) {
    absl::StrAppend(&text, "failed writes: ", state.output.failures,
                    "; the last: ", ToPrintable(state.output.last_failure),
                    "\nwindows: ", state.output.waiting_windows, " waiting for the disk, ",
                    state.output.lost_windows, " given up\n");
  }
  if (!state.destination.empty()) text += PushAsText(state);
  absl::StrAppend(&text, "messages: ", state.warnings, " warnings, ", state.errors, " errors\n");
  return text;
}

std::string StatusJson(const AgentState& state) {
  Members samples;
  for (const EventCounts& event : CountsOf(state)) {
    Members dropped;
    for (size_t reason = 0; reason < kDropReasons.size(); ++reason) {
      dropped.emplace_back(kDropReasons[reason], Number(event.dropped[reason]));
    }
    samples.emplace_back(event.name, Object({{"taken", Number(event.tally.taken)},
                                             {"dropped", Object(dropped)},
                                             {"broken", Number(event.tally.broken)},
                                             {"overflow", Number(event.tally.overflowed)}}));
  }
  Members memory = {{"limit", Number(state.memory_limit)}};
  for (const auto& [part, bytes] : MemoryOf(state)) memory.emplace_back(part, Number(bytes));
  const Members files = {{"pattern", Quoted(state.file)},
                         {"written", Number(state.output.files)},
                         {"deleted", Number(state.output.files_deleted)},
                         {"last", Quoted(state.output.last_file)},
                         {"failing", Boolean(state.output.is_failing)},
                         {"windows_waiting", Number(state.output.waiting_windows)},
                         {"windows_lost", Number(state.output.lost_windows)},
                         {"failures", Number(state.output.failures)},
                         {"last_failure", Quoted(state.output.last_failure)}};
  return Object({{"version", "1"},
                 {"running", Boolean(state.is_running)},
                 {"library", Quoted(PROF_VERSION)},
                 {"pid", Number(state.pid)},
                 {"seconds", SecondsOf(state.elapsed_ns)},
                 {"options", Quoted(state.options)},
                 {"engines", EnginesAsJson(state)},
                 {"samples", Object(samples)},
                 {"cost", CostAsJson(state)},
                 {"memory_bytes", Object(memory)},
                 {"files", Object(files)},
                 {"push", PushAsJson(state)},
                 {"warnings", Number(state.warnings)},
                 {"errors", Number(state.errors)}}) +
         "\n";
}

std::string MetricsText(const AgentState& state) {
  Exposition out;
  out.Family("info", "gauge", "The library's version.");
  out.Value("version=" + Quoted(PROF_VERSION), 1);
  out.Family("running", "gauge", "1 while a recording runs.");
  out.Value(state.is_running ? 1 : 0);
  out.Family("recording_seconds", "gauge", "How long the running recording has run.");
  out.Value(SecondsOf(state.elapsed_ns));
  ExposeSamples(CountsOf(state), out);
  ExposeCost(state, out);
  out.Family("memory_bytes", "gauge", "Memory in use, roughly. The limit does not cover symbols.");
  for (const auto& [part, bytes] : MemoryOf(state)) out.Value("part=" + Quoted(part), bytes);
  out.Family("memory_limit_bytes", "gauge", "The value of memlimit.");
  out.Value(state.memory_limit);
  out.Family("files_written_total", "counter", "Finished files.");
  out.Value(state.output.files);
  out.Family("files_deleted_total", "counter", "Old files deleted, also those of other runs.");
  out.Value(state.output.files_deleted);
  out.Family("write_failures_total", "counter", "Failed attempts to write a window.");
  out.Value(state.output.failures);
  out.Family("write_failing", "gauge", "1 while something is not on disk that should be.");
  out.Value(state.output.is_failing ? 1 : 0);
  out.Family("windows_waiting", "gauge", "Finished windows that wait in memory for the disk.");
  out.Value(state.output.waiting_windows);
  out.Family("windows_lost_total", "counter", "Windows that were given up unwritten.");
  out.Value(state.output.lost_windows);
  if (!state.destination.empty()) ExposePush(state.push, out);
  out.Family("spans_dropped_total", "counter",
             "Spans and windows that were over a limit, or had no room.");
  out.Value(state.counts.dropped_spans);
  out.Family("label_overflows_total", "counter", "Labels that were set beyond a limit.");
  out.Value(state.label_overflows);
  out.Family("log_messages_total", "counter", "Warnings and errors, whether shown or not.");
  out.Value("level=\"warning\"", state.warnings);
  out.Value("level=\"error\"", state.errors);
  return std::move(out).Take();
}

}  // namespace prof
