#include "host/tlab_hooks.h"

namespace prof {

Status HookTlabEvents(jvmtiEnv&, const JvmLibrary&, TlabObserver) {
  return Failure(
      "the JVM's buffers cannot be followed on aarch64, and only JDK 11 and later do without that");
}

}  // namespace prof
