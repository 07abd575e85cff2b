#include "control/trace_options.h"

namespace prof {
Applied AddTracedMethod(absl::string_view, Draft&) { return Failure("TODO"); }

}  // namespace prof
