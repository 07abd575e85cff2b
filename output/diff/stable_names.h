// Names that stay the same from one run or build to the next, and the stacks made of them.
// Context: allocates; never in a signal handler. Threads: one at a time.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "base/hash_map.h"
#include "profile/dictionary.h"

namespace prof {

// Without its signature, and the numbers, addresses and suffixes that compilers and VMs generate.
Function WithStableName(Function function);

// Only gets from one function to another, as a lambda's class does.
bool IsGlue(const Function& function);
// Is in a stack or not by how the Java method above it was compiled.
bool IsTierEntry(const Function& function);
// Not the program's own: the JDK, the JVM, the C and C++ libraries, the kernel, glue, classes and
// synthetic frames.
bool IsRuntime(const Function& function);

// A frame here is only its function, and has the same id: lines and tiers make no difference.
class StableStacks {
 public:
  explicit StableStacks(size_t memory_limit);

  // Past the memory limit, these give [overflow].
  FunctionId Intern(const Function& function);
  // Direct recursion becomes one frame.
  StackId Intern(std::vector<FunctionId>& stack);

  // For a function known only by its offset, one that stands for its whole library; else itself.
  FunctionId LibraryOf(FunctionId id) const { return libraries_[id]; }
  const Definitions& all() const { return dictionary_.all(); }
  bool is_full() const { return is_full_; }

 private:
  size_t memory_limit_;
  bool is_full_ = false;
  Dictionary dictionary_;
  HashMap<std::string, FunctionId> by_name_;
  std::vector<FunctionId> libraries_;
};

}  // namespace prof
