// What accounts for the most of each event in a profile, and that as a table or as JSON.
// Context: allocates; never in a signal handler.
#pragma once

#include <absl/time/time.h>

#include <optional>
#include <string>
#include <vector>

#include "cli/terminal.h"
#include "output/function_totals.h"
#include "output/settings.h"
#include "output/traced_calls.h"
#include "profile/profile.h"

namespace prof {

enum class Grouping : uint8_t { kFunction, kThread, kProcess, kLabel };
// Indexed by Grouping.
inline constexpr absl::string_view kGroupingNames[] = {"function", "thread", "process", "label"};

struct RankingOptions {
  TextStyle style;
  Grouping by = Grouping::kFunction;
  std::string label_key;  // Empty: all of a sample's labels together.
  bool sorts_by_total = false;
  bool counts_samples = false;
  size_t limit = 20;  // Rows for each event; 0 is all.

  size_t RowsShownOf(size_t rows) const { return limit > 0 && rows > limit ? limit : rows; }
};

struct Ranking {
  EventKind kind = EventKind::kCpu;
  std::string event;  // As --event takes it.
  bool has_weights = false;
  bool is_by_weight = false;
  FunctionTotals totals;  // For a grouping other than by function, self equals total.
  size_t rows_left_out = 0;
  Tally tally;
  std::optional<TracedCalls> traced;  // For kTrace. It has all methods, whatever the limit.

  uint64_t ValueOf(const FunctionTotals::Amount& amount) const {
    return is_by_weight ? amount.weight : amount.count;
  }
  double ShareOf(const FunctionTotals::Amount& amount) const;
};

// One for each event that has samples.
std::vector<Ranking> Rank(const Profile& profile, const RankingOptions& options);

// Those that have samples.
std::vector<const Source*> SampledProcesses(const Profile& profile);

void PrintRankings(const Profile& profile, const RankingOptions& options, absl::TimeZone zone,
                   Terminal& terminal);
std::string RankingsAsJson(const Profile& profile, const RankingOptions& options);

}  // namespace prof
