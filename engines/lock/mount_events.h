// HotSpot's events for a virtual thread that leaves its carrier, and that is back on one.
// Context: on a thread that is attached to the JVM. The callbacks run on the virtual thread.
#pragma once

#include <jvmti.h>

#include "base/status.h"

namespace prof {

using MountCallback = void(JNICALL*)(jvmtiEnv* jvmti, JNIEnv* jni, jthread thread);

// Null callbacks turn the events off. While they are on, each switch costs more.
Status FollowMounts(jvmtiEnv& jvmti, MountCallback on_unmount, MountCallback on_mount);

}  // namespace prof
