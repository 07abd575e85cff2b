#include "host/tlab_hooks.h"

namespace prof {

Status HookTlabEvents(jvmtiEnv&, const JvmLibrary&, TlabObserver) {
  return Failure("JDK 8's allocations cannot be sampled on aarch64; use JDK 11 or later");
}

}  // namespace prof
