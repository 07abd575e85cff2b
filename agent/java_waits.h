// Asks the JVM which locks its threads wait for, and who holds them. For a thread dump.
// Context: on a thread that is attached to the JVM. Runs Java code.
#pragma once

#include <jvmti.h>

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace prof {

// Each is such as "java.lang.Object@1b6d3586, held by worker-1". By Java id, for those that wait.
std::map<int64_t, std::string> AwaitedLocks(JNIEnv& jni,
                                            const std::vector<jlong>& platform_threads);

// For a virtual thread; empty unless it is parked on something.
std::string AwaitedByParked(JNIEnv& jni, jthread thread);

std::string NameOfThread(JNIEnv& jni, jthread thread);

}  // namespace prof
