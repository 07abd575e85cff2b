#include "control/trigger_options.h"

namespace prof {
Applied AddTrigger(absl::string_view, Draft&) { return Failure("TODO"); }
Applied SetLookback(absl::string_view, Draft&) { return Failure("TODO"); }
Applied SetNeighbourPeriod(absl::string_view, Draft&) { return Failure("TODO"); }
Status SettleTriggers(Draft&) { return OkStatus(); }

}  // namespace prof
