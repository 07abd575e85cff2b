#include "control/jfr_options.h"

namespace prof {
Applied SetChunkSize(absl::string_view, Draft&) { return Failure("TODO"); }
Applied SetChunkTime(absl::string_view, Draft&) { return Failure("TODO"); }
Applied SetJfrClock(absl::string_view, Draft&) { return Failure("TODO"); }
Applied SetNoBatch(absl::string_view, Draft&) { return Failure("TODO"); }
Applied SetJfrSync(absl::string_view, Draft&) { return Failure("TODO"); }
Status SettleJfr(Draft&) { return OkStatus(); }

}  // namespace prof
