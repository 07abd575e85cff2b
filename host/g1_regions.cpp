#include "host/g1_regions.h"

#include <absl/strings/str_cat.h>
#include <dlfcn.h>

#include <algorithm>

#include "base/safe_memory.h"
#include "host/vm_tables.h"

namespace prof {
namespace {

// While an object is locked, or marked by a full collection, its hash may be elsewhere.
bool HoldsHash(uintptr_t header) { return (header & 3) == 1; }

std::optional<VmTables> ReadTables() {
  void* const handle = dlopen("libjvm.so", RTLD_LAZY | RTLD_NOLOAD);
  if (handle == nullptr) return std::nullopt;
  auto tables = VmTables::Read([&](const char* symbol) { return dlsym(handle, symbol); });
  dlclose(handle);
  return tables;
}

}  // namespace

bool HumongousObject::IsFreed() const {
  if (SafeLoad<uint32_t>(region_type_address_) != region_type_) return true;
  const uintptr_t header = SafeLoad(address_);
  return HoldsHash(header) && header != header_;
}

G1Regions::G1Regions(const JvmLibrary* library) {
  if (library == nullptr || !library->layout) return;
  const std::optional<VmTables> tables = ReadTables();
  if (!tables) return;
  const char* const region = tables->SizeOfType("G1HeapRegion") > 0 ? "G1HeapRegion" : "HeapRegion";
  const uintptr_t region_bytes = tables->Address(absl::StrCat(region, "::GrainBytes"));
  const uintptr_t heap = tables->Address("Universe::_collectedHeap");
  const int manager = tables->Offset("G1CollectedHeap::_hrm");
  const int table = tables->Offset(absl::StrCat(region, "Manager::_regions"));
  const int base = tables->Offset("G1HeapRegionTable::_biased_base");
  const int type = tables->Offset(absl::StrCat(region, "::_type"));
  const int tag = tables->Offset(absl::StrCat(region, "Type::_tag"));
  bottom_offset_ = tables->Offset(absl::StrCat(region, "::_bottom"));
  if (bottom_offset_ < 0) bottom_offset_ = tables->Offset("Space::_bottom");
  if (region_bytes == 0 || heap == 0 ||
      std::min({manager, table, base, type, tag, bottom_offset_}) < 0) {
    return;
  }
  region_bytes_ = SafeLoad(region_bytes);  // 0 under any other collector.
  if (region_bytes_ != 0) regions_ = SafeLoad(SafeLoad(heap) + manager + table + base);
  type_offset_ = type + tag;
}

std::optional<HumongousObject> G1Regions::Find(jvmtiEnv& jvmti, jobject object,
                                               uint64_t size) const {
  if (regions_ == 0 || size <= region_bytes_ / 2) return std::nullopt;
  HumongousObject found;
  found.address_ = SafeLoad(reinterpret_cast<uintptr_t>(object));
  const uintptr_t region = SafeLoad(regions_ + found.address_ / region_bytes_ * sizeof(uintptr_t));
  jint hash = 0;
  if (region == 0 || SafeLoad(region + bottom_offset_) != found.address_ ||
      jvmti.GetObjectHashCode(object, &hash) != JVMTI_ERROR_NONE) {
    return std::nullopt;
  }
  found.header_ = SafeLoad(found.address_);
  found.region_type_address_ = region + type_offset_;
  found.region_type_ = SafeLoad<uint32_t>(found.region_type_address_);
  return HoldsHash(found.header_) ? std::optional(found) : std::nullopt;
}

}  // namespace prof
