// The allocator functions that can be hooked, and what their arguments mean.
// Context: safe in a hook.
#pragma once

#include <array>
#include <cstdint>

namespace prof {

struct NativeFunction {
  enum Action : uint8_t {
    kAllocate,       // Returns the block, or null.
    kAllocateInto,   // Stores the block through its first argument, and returns an int 0.
    kResize,         // As kAllocate, in place of the block in its first argument.
    kResizeInPlace,  // Returns the size that the block in its first argument now has.
    kFree,           // The block in its first argument.
  };
  enum Scope : uint8_t {
    kAlways,
    // Hooked only in a library that replaces malloc. The versions in libc and the C++ runtimes call
    // a kAlways function and are counted there, whenever they are loaded.
    kInReplacement,
  };
  static constexpr int kNone = -1;

  const char* name;
  Scope scope;
  Action action;
  int size_argument = kNone;
  int count_argument = kNone;  // Multiplies the size.
};

inline constexpr auto kNativeFunctions = [] {
  using enum NativeFunction::Action;
  using enum NativeFunction::Scope;
  return std::to_array<NativeFunction>({
      {"malloc", kAlways, kAllocate, 0},
      {"calloc", kAlways, kAllocate, 1, 0},
      {"realloc", kAlways, kResize, 1},
      {"reallocarray", kInReplacement, kResize, 2, 1},
      {"posix_memalign", kAlways, kAllocateInto, 2},
      {"aligned_alloc", kAlways, kAllocate, 1},
      {"memalign", kAlways, kAllocate, 1},
      {"valloc", kAlways, kAllocate, 0},
      {"pvalloc", kAlways, kAllocate, 0},
      {"free", kAlways, kFree},
      {"free_sized", kAlways, kFree},
      {"free_aligned_sized", kAlways, kFree},
      {"cfree", kInReplacement, kFree},

      // operator new and new[]: plain, nothrow, aligned, and both.
      {"_Znwm", kInReplacement, kAllocate, 0},
      {"_Znam", kInReplacement, kAllocate, 0},
      {"_ZnwmRKSt9nothrow_t", kInReplacement, kAllocate, 0},
      {"_ZnamRKSt9nothrow_t", kInReplacement, kAllocate, 0},
      {"_ZnwmSt11align_val_t", kInReplacement, kAllocate, 0},
      {"_ZnamSt11align_val_t", kInReplacement, kAllocate, 0},
      {"_ZnwmSt11align_val_tRKSt9nothrow_t", kInReplacement, kAllocate, 0},
      {"_ZnamSt11align_val_tRKSt9nothrow_t", kInReplacement, kAllocate, 0},

      // operator delete and delete[]: the same, and sized.
      {"_ZdlPv", kInReplacement, kFree},
      {"_ZdaPv", kInReplacement, kFree},
      {"_ZdlPvRKSt9nothrow_t", kInReplacement, kFree},
      {"_ZdaPvRKSt9nothrow_t", kInReplacement, kFree},
      {"_ZdlPvSt11align_val_t", kInReplacement, kFree},
      {"_ZdaPvSt11align_val_t", kInReplacement, kFree},
      {"_ZdlPvSt11align_val_tRKSt9nothrow_t", kInReplacement, kFree},
      {"_ZdaPvSt11align_val_tRKSt9nothrow_t", kInReplacement, kFree},
      {"_ZdlPvm", kInReplacement, kFree},
      {"_ZdaPvm", kInReplacement, kFree},
      {"_ZdlPvmSt11align_val_t", kInReplacement, kFree},
      {"_ZdaPvmSt11align_val_t", kInReplacement, kFree},

      // jemalloc's own.
      {"mallocx", kInReplacement, kAllocate, 0},
      {"rallocx", kInReplacement, kResize, 1},
      {"xallocx", kInReplacement, kResizeInPlace, 1},
      {"dallocx", kInReplacement, kFree},
      {"sdallocx", kInReplacement, kFree},

      // tcmalloc's own.
      {"tc_malloc", kInReplacement, kAllocate, 0},
      {"tc_calloc", kInReplacement, kAllocate, 1, 0},
      {"tc_realloc", kInReplacement, kResize, 1},
      {"tc_memalign", kInReplacement, kAllocate, 1},
      {"tc_posix_memalign", kInReplacement, kAllocateInto, 2},
      {"tc_new", kInReplacement, kAllocate, 0},
      {"tc_newarray", kInReplacement, kAllocate, 0},
      {"tc_free", kInReplacement, kFree},
      {"tc_free_sized", kInReplacement, kFree},
      {"tc_delete", kInReplacement, kFree},
      {"tc_deletearray", kInReplacement, kFree},
  });
}();

}  // namespace prof
