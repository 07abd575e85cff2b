// A program with an allocator linked into it, which it calls directly. Built as a library, it is an
// allocator that does not serve as malloc. Usage: own_malloc
#include "tests/workloads/workload.h"

// NOLINTNEXTLINE(bugprone-reserved-identifier)
void* __libc_malloc(size_t size);

OWN_FRAME void* malloc(size_t size) { return __libc_malloc(size); }
void* je_malloc(size_t size) { return __libc_malloc(size); }

static void* volatile block;

OWN_FRAME static void ThroughLibrary(const char* text) { block = strdup(text); }

int main(void) {
  ThroughLibrary("ten bytes");
  return Report(block != NULL, "through_library=10");
}
