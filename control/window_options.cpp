#include "control/window_options.h"

namespace prof {
Applied SetBeginFunction(absl::string_view, Draft&) { return Failure("TODO"); }
Applied SetEndFunction(absl::string_view, Draft&) { return Failure("TODO"); }
Applied SetNoStop(absl::string_view, Draft&) { return Failure("TODO"); }
Applied SetTimeToSafepoint(absl::string_view, Draft&) { return Failure("TODO"); }
Applied SetRateLimits(absl::string_view, Draft&) { return Failure("TODO"); }
Status SettleWindow(Draft&) { return OkStatus(); }

}  // namespace prof
