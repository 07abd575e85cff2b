// DiffAsJson, which cli/diff_command.h declares.

#include <algorithm>
#include <nlohmann/json.hpp>

#include "cli/diff_command.h"

namespace prof {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kVersion = 1;

template <typename T>
Json AsJson(const BothSides<T>& sides) {
  return {{"before", sides.before}, {"after", sides.after}};
}

Json OrNull(const std::string& text) { return text.empty() ? Json() : Json(text); }

Json AsJson(const DiffCoverage& side) {
  const auto time = [&](int64_t ns) {
    if (side.start_ns == 0) return Json();
    return Json(
        absl::FormatTime("%Y-%m-%dT%H:%M:%E3SZ", absl::FromUnixNanos(ns), absl::UTCTimeZone()));
  };
  return {{"from", time(side.start_ns)},
          {"to", time(side.end_ns)},
          {"covered_ns", side.covered_ns == 0 ? Json() : Json(side.covered_ns)},
          {"processes", side.processes}};
}

Json AsJson(const Finding& finding) {
  return {{"function", finding.function},
          {"own", finding.is_own},
          {"callers", finding.callers},
          {"mostly_in", OrNull(finding.mostly_in)},
          {"new_callee", OrNull(finding.excess > 0 ? finding.new_or_gone : "")},
          {"gone_callee", OrNull(finding.excess > 0 ? "" : finding.new_or_gone)},
          {"amount", AsJson(finding.amount)},
          {"share", AsJson(finding.share)},
          {"excess", finding.excess},
          {"p_value", finding.p_value},
          {"score", finding.score}};
}

std::string UnitOf(const EventDiff& event) {
  if (event.basis == DiffBasis::kShare) return "share";
  if (event.basis == DiffBasis::kLevel) return "bytes";
  return std::string(SymbolOf(SpecOf(event.kind).unit)) + "/s";
}

Json AsJson(const EventDiff& event, size_t limit) {
  const size_t shown = std::min(limit, event.findings.size());
  Json findings = Json::array();
  for (size_t i = 0; i < shown; ++i) findings.push_back(AsJson(event.findings[i]));
  return {{"event", event.name},
          {"unit", UnitOf(event)},
          {"noise", event.noise == DiffNoise::kSlices ? "slices" : "counts"},
          {"samples", AsJson(event.samples)},
          {"total", AsJson(event.total)},
          {"total_changed", event.total_changed},
          {"rest_factor", event.rest_factor},
          {"growth", event.growth},  // Infinity becomes null.
          {"too_little_data", event.too_little_data},
          {"unsteady", OrNull(event.unsteady)},
          {"findings", std::move(findings)},
          {"findings_left_out", event.findings.size() - shown}};
}

Json AsJson(const OperationDiff& operation) {
  Json costs = Json::array();
  for (const OperationCost& cost : operation.costs) {
    costs.push_back({{"event", SpecOf(cost.kind).name},
                     {"unit", SymbolOf(SpecOf(cost.kind).unit)},
                     {"each", AsJson(cost.each)},
                     {"changed", cost.changed},
                     {"mostly_in", OrNull(cost.mostly_in)}});
  }
  return {{"name", operation.name},
          {"per_second", AsJson(operation.per_second)},
          {"time_ns", AsJson(operation.length_ns)},
          {"time_changed", operation.length_changed},
          {"costs", std::move(costs)}};
}

}  // namespace

std::string DiffAsJson(const Diff& diff, size_t limit) {
  Json events = Json::array();
  for (const EventDiff& event : diff.events) events.push_back(AsJson(event, limit));
  Json operations = Json::array();
  for (const OperationDiff& operation : diff.operations) operations.push_back(AsJson(operation));
  const Json report = {{"version", kVersion},
                       {"before", AsJson(diff.coverage.before)},
                       {"after", AsJson(diff.coverage.after)},
                       {"events", std::move(events)},
                       {"operations", std::move(operations)},
                       {"notes", diff.notes}};
  return report.dump(2, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace) + "\n";
}

}  // namespace prof
