#include "engines/trace/trace_engine.h"

namespace prof {

StatusOr<std::unique_ptr<Engine>> MakeTraceEngine(const std::vector<TraceTarget>&,
                                                  const EngineContext&) {
  return Failure("TODO");
}
StatusOr<std::unique_ptr<Engine>> MakeCallEngine(const std::string&, uint64_t,
                                                 const EngineContext&) {
  return Failure("TODO");
}

}  // namespace prof
