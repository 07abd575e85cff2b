// Tells whether one of G1's humongous objects still exists, without referring to it. G1 frees such
// an array in the next young collection, but not while even a weak reference or a tag leads to it.
// Context: never in a signal handler. Needs the fault guard. Threads: any.
#pragma once

#include <jvmti.h>

#include <cstdint>
#include <optional>

#include "host/jvm.h"

namespace prof {

// Such an object starts a region and stays there, unless a last-resort collection moves it; then it
// passes for freed. Its identity hash tells it from the region's next tenant.
class HumongousObject {
 public:
  bool IsFreed() const;

 private:
  friend class G1Regions;

  uintptr_t address_ = 0;
  uintptr_t header_ = 0;
  uintptr_t region_type_address_ = 0;
  uint32_t region_type_ = 0;
};

class G1Regions {
 public:
  // The VM must be live. Under another collector, or an untested release, nothing is ever found.
  explicit G1Regions(const JvmLibrary* library);

  // `object` is a local reference. Nothing unless it is humongous.
  std::optional<HumongousObject> Find(jvmtiEnv& jvmti, jobject object, uint64_t size) const;

 private:
  uintptr_t region_bytes_ = 0;
  uintptr_t regions_ = 0;  // Pointers, indexed by address / region_bytes_.
  int bottom_offset_ = -1;
  int type_offset_ = -1;
};

}  // namespace prof
