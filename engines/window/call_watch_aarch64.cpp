#include "engines/window/call_watch.h"

namespace prof {

StatusOr<CodeChange> PrepareCallWatch(const FoundSymbol&, CallObserver) {
  return Failure("calls can be watched on x86-64 only");
}

}  // namespace prof
