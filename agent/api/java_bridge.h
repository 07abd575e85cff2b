// The class through which prof.jar reaches us; java/stubs/ declares it. In the boot loader, it
// serves every class loader, and every way of loading the library. Context: on a Java thread.
#pragma once

#include <jni.h>

namespace prof {

// Does nothing the second time.
void DefineJavaBridge(JNIEnv& jni);

}  // namespace prof
