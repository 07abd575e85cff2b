#include "agent/context/process_stat.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <unistd.h>

#include <utility>
#include <vector>

#include "base/clock.h"

namespace prof {

std::optional<ProcessStat> ParseProcessStat(absl::string_view text) {
  // By their numbers in proc(5).
  constexpr size_t kStateField = 3;
  constexpr std::pair<size_t, int64_t ProcessStat::*> kNumbers[] = {
      {4, &ProcessStat::parent},         {10, &ProcessStat::minor_faults},
      {12, &ProcessStat::major_faults},  {14, &ProcessStat::user_ticks},
      {15, &ProcessStat::system_ticks},  {20, &ProcessStat::threads},
      {22, &ProcessStat::born_ticks},    {23, &ProcessStat::virtual_bytes},
      {24, &ProcessStat::resident_pages}};
  // The name may hold anything.
  const size_t open = text.find('(');
  const size_t close = text.rfind(')');
  if (close == text.npos || open > close) return std::nullopt;
  const std::vector<absl::string_view> fields =
      absl::StrSplit(text.substr(close + 1), ' ', absl::SkipEmpty());
  ProcessStat stat{.name = std::string(text.substr(open + 1, close - open - 1))};
  for (const auto& [number, field] : kNumbers) {
    const size_t index = number - kStateField;
    if (index >= fields.size() || !absl::SimpleAtoi(fields[index], &(stat.*field)))
      return std::nullopt;
  }
  stat.state = fields[0][0];
  return stat;
}

int64_t NanosPerStatTick() { return kSecond / sysconf(_SC_CLK_TCK); }

}  // namespace prof
