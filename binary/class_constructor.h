// Finds where in a constructor `this` has been through super() or this(), and where not yet. The
// verifier lets no exception handler cover both, nor the call between them.
// Context: allocates; never in a signal handler.
#pragma once

#include <cstdint>
#include <vector>

#include "base/status.h"
#include "binary/class_code.h"

namespace prof {

enum class ThisState : uint8_t { kUnreached, kUninitialized, kInitializing, kInitialized };

// Whether the method starts with an uninitialised `this`.
bool StartsUninitialized(const ClassFile& file, const ClassMethod& method);

// For each instruction of such a method.
StatusOr<std::vector<ThisState>> FollowThis(const ClassFile& file, const MethodCode& code);

}  // namespace prof
