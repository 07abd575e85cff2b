// Meets the JVM that the `java` launcher is about to create, when we were preloaded into it.
// Context: never in a signal handler.
#pragma once

#include <jni.h>

namespace prof {

class LaunchObserver {
 public:
  // libjvm is loaded, and has run nothing.
  virtual void BeforeVmStarts() noexcept = 0;
  // On the main Java thread, before the application's first class is loaded.
  virtual void AfterVmStarts(JavaVM* vm) noexcept = 0;

 protected:
  ~LaunchObserver() = default;
};

// False if this program is not one of the JDK's launchers. `observer` must live for good.
bool WatchJavaLauncher(LaunchObserver& observer);

}  // namespace prof
