// The dynamic loader's list of loaded objects. Context: takes the loader's lock; never in a signal
// handler.
#pragma once

#include <absl/functional/function_ref.h>
#include <link.h>

#include <cstdint>

namespace prof {

// Calls `visit` for each object, the program first, until it returns false. No object is unmapped
// and no fork happens meanwhile. `visit` must not allocate or call the loader: an allocator that
// walks this list under its own lock would deadlock with it.
void ForEachLoadedObject(absl::FunctionRef<bool(const dl_phdr_info&)> visit);

// Runs `work`, which takes locks that a forked child would find held. A fork meanwhile waits for
// it, though for no more than 200 ms.
void WhileForksWait(absl::FunctionRef<void()> work);

// Changes whenever an object is loaded or unloaded. Cheap.
uint64_t LoaderGeneration();

}  // namespace prof
