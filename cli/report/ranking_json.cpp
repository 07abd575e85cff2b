// RankingsAsJson, which cli/report/ranking.h declares. docs/cli.md describes the keys.

#include <nlohmann/json.hpp>

#include "cli/report/ranking.h"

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
  for (const Ranking& ranking : Rank(profile, options)) events.push_back(AsJson(ranking));
  const bool has_time = profile.start_ns() != 0;
  const Json report = {{"version", kVersion},
                       {"from", has_time ? TimeAsJson(profile.start_ns()) : Json()},
                       {"to", has_time ? TimeAsJson(profile.end_ns()) : Json()},
                       {"processes", std::move(processes)},
                       {"by", std::string(kGroupingNames[static_cast<size_t>(options.by)])},
                       {"events", std::move(events)}};
  return report.dump(2, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace) + "\n";
}

}  // namespace prof
