// Which Java methods must not have a probe, though their bytecode could take one.
// Context: allocates; never in a signal handler. Needs no JVM.
#pragma once

#include <absl/strings/string_view.h>

#include <cstdint>

#include "binary/class_file.h"

namespace prof {

// Each gives the cause, or null if there is none.
const char* WhyNoProbeFor(uint16_t access);
const char* WhyNoProbeIn(const ClassFile& file, const ClassMethod& method, bool is_jdk_8);

// How long the method may become: the JVM never compiles a very long one.
uint32_t MostBytesWithProbe(const ClassMethod& method);

// Whether the JDK may run code of this class while a virtual thread changes carriers.
bool MayRunWhileMounting(absl::string_view class_name);

}  // namespace prof
