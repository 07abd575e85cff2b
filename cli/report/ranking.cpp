#include "cli/report/ranking.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "base/text.h"
#include "cli/input/coverage.h"
#include "cli/report/add_up.h"
#include "output/collapsed.h"
#include "output/spelled_stacks.h"
#include "profile/idle_stacks.h"

namespace prof {
namespace {

using enum EventKind;

std::string NameOfThread(const Thread& thread) {
  std::string name = ToPrintable(thread.java_name.empty() ? thread.os_name : thread.java_name);
  if (thread.tid == 0) return name;
  return name.empty() ? absl::StrCat("tid ", thread.tid)
                      : absl::StrCat(name, " (tid ", thread.tid, ")");
}

std::string NameOfLabels(const Profile& profile, const Profile::Key& key, const std::string& only) {
  Labels labels = key.labels == kNoLabels ? Labels() : profile.definitions().labels[key.labels];
  const Labels& of_process = profile.processes()[key.process].source->labels;
  labels.insert(of_process.begin(), of_process.end());
  std::erase_if(labels, [&](const auto& label) {
    return only.empty() ? label.first == kTraceIdLabel || label.first == kSpanIdLabel
                        : label.first != only;
  });
  return labels.empty() ? "[none]"
                        : ToPrintable(absl::StrJoin(labels, ", ", absl::PairFormatter("=")));
}

std::string NameOfGroup(const Profile& profile, const Profile::Key& key,
                        const RankingOptions& options) {
  if (options.by == Grouping::kLabel) return NameOfLabels(profile, key, options.label_key);
  if (options.by == Grouping::kThread)
    return NameOfThread(profile.definitions().threads[key.thread]);
  const Source& source = *profile.processes()[key.process].source;
  return absl::StrCat(DescribeProcess(source), source.host.empty() ? "" : " on ",
                      Excerpt(source.host));
}

FunctionTotals TotalsByGroup(const Profile& profile, const std::vector<Profile::Row>& rows,
                             EventKind kind, const RankingOptions& options) {
  FunctionTotals totals;
  std::map<std::string, FunctionTotals::Amount> groups;
  const auto add = [&](const std::string& name, uint64_t count, uint64_t weight) {
    for (FunctionTotals::Amount* amount :
         {&groups[name.empty() ? "[unknown]" : name], &totals.all}) {
      amount->count += count;
      amount->weight += weight;
    }
  };
  std::optional<IdleStacks> idle;
  if (options.style.fold_idle && kind == kWall) idle.emplace(profile.definitions());
  for (const Profile::Row& row : rows) {
    if (row.key.kind != kind) continue;
    add(idle && idle->IsIdle(row.key) ? kIdleFrame : NameOfGroup(profile, row.key, options),
        row.count, row.weight);
  }
  if (const Tally tally = profile.TallyOf(kind); tally.dropped > 0) {
    add(kDroppedFrame, tally.dropped, tally.dropped_weight);
  }
  for (const auto& [name, amount] : groups) totals.rows.push_back({name, amount, amount});
  return totals;
}

// Holders' time is the waiters' again, so one of the two is shown.
std::set<EventKind> KindsToShow(const std::vector<Profile::Row>& rows, bool holders) {
  std::set<EventKind> kinds;
  for (const Profile::Row& row : rows) kinds.insert(row.key.kind);
  kinds.erase(kNativeFree);
  for (const EventKind waiters : {kLock, kNativeLock}) {
    if (kinds.contains(waiters) && kinds.contains(HolderKindOf(waiters))) {
      kinds.erase(holders ? waiters : HolderKindOf(waiters));
    }
  }
  return kinds;
}

std::string NameOfEvent(const Profile& profile, EventKind kind) {
  const bool is_off_cpu =
      kind == kWall &&
      std::any_of(profile.engines().begin(), profile.engines().end(),
                  [](const EngineInfo& engine) { return engine.event == "offcpu"; });
  return is_off_cpu ? "offcpu" : SpecOf(kind).name;
}

}  // namespace

double Ranking::ShareOf(const FunctionTotals::Amount& amount) const {
  const uint64_t whole = ValueOf(totals.all);
  return whole == 0 ? 0 : static_cast<double>(ValueOf(amount)) / static_cast<double>(whole);
}

std::vector<Ranking> Rank(const Profile& profile, const RankingOptions& options) {
  const std::vector<Profile::Row> samples = profile.Rows();
  std::vector<Ranking> rankings;
  for (const EventKind kind : KindsToShow(samples, options.style.holders)) {
    TextStyle style = WithSpellingOfInput(profile, options.style);
    style.event = kind;
    Ranking ranking{.kind = kind,
                    .event = NameOfEvent(profile, kind),
                    .has_weights = HasWeights(profile, kind),
                    .totals = options.by == Grouping::kFunction
                                  ? TotalsByFunction(profile, style)
                                  : TotalsByGroup(profile, samples, kind, options),
                    .tally = profile.TallyOf(kind)};
    ranking.is_by_weight = ranking.has_weights && !options.counts_samples;
    const auto rank_of = [&](const FunctionTotals::Row& row) {
      const uint64_t self = ranking.ValueOf(row.self);
      const uint64_t total = ranking.ValueOf(row.total);
      return options.sorts_by_total ? std::tuple(total, self) : std::tuple(self, total);
    };
    std::vector<FunctionTotals::Row>& rows = ranking.totals.rows;
    std::stable_sort(rows.begin(), rows.end(), [&](const auto& left, const auto& right) {
      return rank_of(left) > rank_of(right);
    });
    ranking.rows_left_out = rows.size() - options.RowsShownOf(rows.size());
    rows.resize(options.RowsShownOf(rows.size()));
    if (kind == kTrace) {
      TracedCalls& traced = ranking.traced.emplace(TracedCallsOf(profile, style));
      if (options.counts_samples) {
        std::ranges::stable_sort(traced.methods, std::greater(), &TracedCalls::Method::calls);
      }
    }
    rankings.push_back(std::move(ranking));
  }
  return rankings;
}

std::vector<const Source*> SampledProcesses(const Profile& profile) {
  std::set<uint32_t> indexes;
  for (const Profile::Row& row : profile.Rows()) {
    if (row.key.kind != kNativeFree) indexes.insert(row.key.process);
  }
  std::vector<const Source*> sources;
  sources.reserve(indexes.size());
  for (const uint32_t index : indexes) sources.push_back(profile.processes()[index].source.get());
  return sources;
}

}  // namespace prof
