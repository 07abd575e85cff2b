// Reads HotSpot's descriptions of methods and of compiled code. The VM may free them meanwhile, so
// every read is guarded and bounded, and the caller checks afterwards that they were still there.
// Context: allocates; never in a signal handler. Needs the fault guard.
#pragma once

#include <absl/strings/string_view.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/hash_map.h"
#include "host/vm_layout.h"
#include "profile/definitions.h"
#include "stacks/hotspot/code_cache.h"

namespace prof {

// Nothing if `method` is not readable as one.
std::optional<Function> ReadMethod(const VmLayout& vm, uintptr_t method);

// As the VM spells it. Empty if `klass` is not readable as one.
std::string ReadClassName(const VmLayout& vm, uintptr_t klass);

// 0 if the method has no line numbers.
uint32_t ReadLine(const VmLayout& vm, uintptr_t method, uint16_t bci);

// A hidden class's name has a suffix that starts with '+' in the VM and '.' in JVMTI. This gives it
// the '/' that stack traces and Class.getName() show.
std::string ClassName(absl::string_view internal_name);

struct Scope {
  uintptr_t method;
  uint16_t bci;
};

// The methods that the code just before `pc` belongs to, innermost first. Empty if the compiler
// left no record.
std::vector<Scope> ReadScopes(const VmLayout& vm, const Blob& blob, uintptr_t pc);

// Knows whether a method's class is still loaded. Freed metadata can look sound for a long time,
// while the names that it points to have been reused.
class LoadedClasses {
 public:
  bool HoldMethod(const VmLayout& vm, uintptr_t method);
  bool HoldClass(const VmLayout& vm, uintptr_t wanted);
  // Call when loaders may have gone.
  void Forget() { loaders_.clear(); }

 private:
  void ListLoaders(const VmLayout& vm);

  HashSet<uintptr_t> loaders_;
};

}  // namespace prof
