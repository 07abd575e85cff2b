// A JVMTI agent that makes HotSpot's tables pass for those of the next release, which libprof has
// not been tested on. With the option "lose" a field is missing; with "spoil" its offset is wrong.
#include <dlfcn.h>
#include <jvmti.h>

#include <cstdint>
#include <string_view>

namespace {

uintptr_t Exported(const char* name) {
  return *static_cast<uintptr_t*>(dlsym(dlopen("libjvm.so", RTLD_LAZY | RTLD_NOLOAD), name));
}

template <typename T>
T& Part(uintptr_t entry, const char* offset) {
  return *reinterpret_cast<T*>(entry + Exported(offset));
}

}  // namespace

extern "C" JNIEXPORT jint Agent_OnLoad(JavaVM* /*vm*/, char* options, void* /*reserved*/) {
  static int version = 0;
  const std::string_view option = options != nullptr ? options : "";
  for (uintptr_t entry = Exported("gHotSpotVMStructs");;
       entry += Exported("gHotSpotVMStructEntryArrayStride")) {
    const char* const type = Part<const char*>(entry, "gHotSpotVMStructEntryTypeNameOffset");
    if (type == nullptr) return JNI_OK;
    const char*& name = Part<const char*>(entry, "gHotSpotVMStructEntryFieldNameOffset");
    if (std::string_view(name) == "_vm_major_version") {
      int*& address = Part<int*>(entry, "gHotSpotVMStructEntryAddressOffset");
      version = *address + 1;
      address = &version;
    }
    if (std::string_view(type) == "JavaCallWrapper" && option == "lose") name = "_other";
    if (std::string_view(name) == "_constMethod" && option == "spoil") {
      Part<uint64_t>(entry, "gHotSpotVMStructEntryOffsetOffset") += 8;
    }
  }
}
