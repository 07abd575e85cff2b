#include "host/vm_tables.h"

#include <array>
#include <cstddef>
#include <map>
#include <string>

#include "host/vm_layout.h"
#include "tests/support/catch.h"

namespace prof {
namespace {

// Exports tables in HotSpot's format, with a version and two flags and nothing else.
struct ModelLibrary {
  struct Field {
    const char* owner;
    const char* name;
    const char* type;
    int32_t is_static;
    uint64_t offset;
    const void* address;
  };
  struct Type {
    const char* name;
    uint64_t size;
  };
  struct Flag {
    const char* name;
    bool* value;
    uint32_t origin;
  };

  int version = 17;
  bool untouched = false;
  bool chosen = false;
  std::array<Flag, 3> flags = {{{"Untouched", &untouched, 0}, {"Chosen", &chosen, 1}, {}}};
  const Flag* first_flag = flags.data();
  size_t flag_count = flags.size();
  std::array<Field, 7> fields = {{
      {"Abstract_VM_Version", "_vm_major_version", "int", 1, 0, &version},
      {"JVMFlag", "flags", "JVMFlag*", 1, 0, static_cast<const void*>(&first_flag)},
      {"JVMFlag", "numFlags", "size_t", 1, 0, &flag_count},
      {"JVMFlag", "_name", "const char*", 0, offsetof(Flag, name), nullptr},
      {"JVMFlag", "_addr", nullptr, 0, offsetof(Flag, value), nullptr},
      {"JVMFlag", "_flags", "JVMFlag::Flags", 0, offsetof(Flag, origin), nullptr},
  }};
  std::array<Type, 2> types = {{{"JVMFlag", sizeof(Flag)}}};
  std::map<std::string, uintptr_t> exports = {
      {"gHotSpotVMStructs", reinterpret_cast<uintptr_t>(fields.data())},
      {"gHotSpotVMStructEntryArrayStride", sizeof(Field)},
      {"gHotSpotVMStructEntryTypeNameOffset", offsetof(Field, owner)},
      {"gHotSpotVMStructEntryFieldNameOffset", offsetof(Field, name)},
      {"gHotSpotVMStructEntryTypeStringOffset", offsetof(Field, type)},
      {"gHotSpotVMStructEntryIsStaticOffset", offsetof(Field, is_static)},
      {"gHotSpotVMStructEntryOffsetOffset", offsetof(Field, offset)},
      {"gHotSpotVMStructEntryAddressOffset", offsetof(Field, address)},
      {"gHotSpotVMTypes", reinterpret_cast<uintptr_t>(types.data())},
      {"gHotSpotVMTypeEntryArrayStride", sizeof(Type)},
      {"gHotSpotVMTypeEntryTypeNameOffset", offsetof(Type, name)},
      {"gHotSpotVMTypeEntrySizeOffset", offsetof(Type, size)},
  };

  std::optional<VmTables> Read() {
    return VmTables::Read([&](const char* name) -> void* {
      const auto found = exports.find(name);
      return found == exports.end() ? nullptr : &found->second;
    });
  }
};

TEST_CASE("a library that lacks an export has no VM tables") {
  ModelLibrary library;
  CHECK(library.Read());
  library.exports.erase("gHotSpotVMTypes");
  CHECK_FALSE(library.Read());
}

TEST_CASE("a VM flag is turned on only if the user left it alone") {
  ModelLibrary library;
  const VmTables tables = library.Read().value();
  for (const char* name : {"Untouched", "Chosen", "Absent"}) tables.EnableFlagByDefault(name);
  CHECK(library.untouched);
  CHECK_FALSE(library.chosen);
}

TEST_CASE("a VM that the walker cannot serve is refused with the cause") {
  ModelLibrary library;
  const VmTables tables = library.Read().value();
  CHECK_THAT(ReadVmLayout(tables).status().message(), HasText("JavaThread::_anchor"));
  library.version = 99;
  CHECK_THAT(ReadVmLayout(tables).status().message(), HasText("JDK 99 does not describe"));
  library.version = 0;
  CHECK_THAT(ReadVmLayout(tables).status().message(), HasText("does not give its version"));
}

}  // namespace
}  // namespace prof
