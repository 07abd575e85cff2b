// RankingsAsJson, which cli/report/ranking.h declares. docs/cli.md describes the keys.

#include <cmath>
#include <nlohmann/json.hpp>

#include "cli/report/context_summary.h"
#include "cli/report/ranking.h"
#include "profile/call_lengths.h"

namespace prof {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kVersion = 1;

Json TimeAsJson(int64_t time_ns) {
  return absl::FormatTime("%Y-%m-%dT%H:%M:%E3SZ", absl::FromUnixNanos(time_ns),
                          absl::UTCTimeZone());
}

Json WeightAsJson(const Ranking& ranking, const FunctionTotals::Amount& amount) {
  return ranking.has_weights ? Json(amount.weight) : Json();
}

Json AsJson(const Ranking& ranking, const FunctionTotals::Amount& amount) {
  return {{"samples", amount.count},
          {"weight", WeightAsJson(ranking, amount)},
          {"share", ranking.ShareOf(amount)}};
}

template <typename Number>
Json OrNull(const std::optional<Number>& number) {
  return number ? Json(*number) : Json();
}

Json AsJson(const TracedCalls& traced, const RankingOptions& options) {
  const size_t shown = options.RowsShownOf(traced.methods.size());
  Json methods = Json::array();
  for (const TracedCalls::Method& method : std::span(traced.methods).first(shown)) {
    methods.push_back({{"name", method.name},
                       {"calls", method.calls},
                       {"total_ns", traced.has_total ? Json(method.total_ns) : Json()},
                       {"p50_ns", OrNull(method.p50_ns)},
                       {"p99_ns", OrNull(method.p99_ns)},
                       {"max_ns", OrNull(method.max_ns)}});
  }
  return {
      {"threshold_ns", traced.threshold_ns}, {"has_threshold", traced.has_threshold},
      {"nested_calls", traced.nested_calls}, {"percentile_error", kPercentileError},
      {"methods", std::move(methods)},       {"methods_left_out", traced.methods.size() - shown}};
}

Json AsJson(const EpisodesRecord& all) {
  return {{"count", all.count},
          {"total_ns", std::llround(std::min(all.total_ns, 0x1p62))},
          {"longest_ns", all.longest_ns}};
}

Json AsJson(const ContextSummary& summary) {
  if (summary.processes == 0) return nullptr;
  return {{"gc_pauses", AsJson(summary.Of(EpisodeKind::kGcPause))},
          {"windows", AsJson(summary.Of(EpisodeKind::kWindow))},
          {"triggers", AsJson(summary.Of(EpisodeKind::kTrigger))},
          {"peak_heap_bytes", OrNull(summary.peak_heap_bytes)},
          {"peak_rss_bytes", OrNull(summary.peak_resident_bytes)},
          {"mean_cores", OrNull(summary.mean_cores)},
          {"capacity_cores", OrNull(summary.capacity_cores)},
          {"throttled_ns", OrNull(summary.throttled_ns)}};
}

Json AsJson(const Ranking& ranking) {
  Json rows = Json::array();
  for (const FunctionTotals::Row& row : ranking.totals.rows) {
    rows.push_back({{"name", row.name},
                    {"self", AsJson(ranking, row.self)},
                    {"total", AsJson(ranking, row.total)}});
  }
  return {{"event", ranking.event},
          {"unit", SymbolOf(SpecOf(ranking.kind).unit)},
          {"samples", ranking.totals.all.count},
          {"weight", WeightAsJson(ranking, ranking.totals.all)},
          {"dropped", ranking.tally.dropped},
          {"broken", ranking.tally.broken},
          {"rows", std::move(rows)},
          {"rows_left_out", ranking.rows_left_out}};
}

}  // namespace

std::string RankingsAsJson(const Profile& profile, const RankingOptions& options) {
  Json processes = Json::array();
  for (const Source* source : SampledProcesses(profile)) {
    processes.push_back(
        {{"program", source->program}, {"pid", source->pid}, {"host", source->host}});
  }
  Json events = Json::array();
  for (const Ranking& ranking : Rank(profile, options)) {
    events.push_back(AsJson(ranking));
    if (ranking.traced) events.back().update(AsJson(*ranking.traced, options));
  }
  const bool has_time = profile.start_ns() != 0;
  const Json report = {{"version", kVersion},
                       {"from", has_time ? TimeAsJson(profile.start_ns()) : Json()},
                       {"to", has_time ? TimeAsJson(profile.end_ns()) : Json()},
                       {"processes", std::move(processes)},
                       {"context", AsJson(SummarizeContext(profile))},
                       {"by", std::string(kGroupingNames[static_cast<size_t>(options.by)])},
                       {"events", std::move(events)}};
  return report.dump(2, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace) + "\n";
}

}  // namespace prof
