#include "host/vm_tables.h"

#include <absl/strings/str_cat.h>

namespace prof {
namespace {

template <typename T>
T At(uintptr_t address) {
  return *reinterpret_cast<const T*>(address);
}

absl::string_view TextAt(uintptr_t address) {
  return absl::NullSafeStringView(At<const char*>(address));
}

}  // namespace

std::optional<VmTables> VmTables::Read(absl::FunctionRef<void*(const char*)> find_symbol) {
  bool complete = true;
  const auto exported = [&](const char* name) -> uintptr_t {
    const void* address = find_symbol(name);
    if (address != nullptr) return *static_cast<const uintptr_t*>(address);
    complete = false;
    return 0;
  };
  const uintptr_t fields = exported("gHotSpotVMStructs");
  const uintptr_t field_stride = exported("gHotSpotVMStructEntryArrayStride");
  const uintptr_t owner = exported("gHotSpotVMStructEntryTypeNameOffset");
  const uintptr_t name = exported("gHotSpotVMStructEntryFieldNameOffset");
  const uintptr_t type = exported("gHotSpotVMStructEntryTypeStringOffset");
  const uintptr_t is_static = exported("gHotSpotVMStructEntryIsStaticOffset");
  const uintptr_t offset = exported("gHotSpotVMStructEntryOffsetOffset");
  const uintptr_t address = exported("gHotSpotVMStructEntryAddressOffset");
  const uintptr_t types = exported("gHotSpotVMTypes");
  const uintptr_t type_stride = exported("gHotSpotVMTypeEntryArrayStride");
  const uintptr_t type_name = exported("gHotSpotVMTypeEntryTypeNameOffset");
  const uintptr_t type_size = exported("gHotSpotVMTypeEntrySizeOffset");
  if (!complete || fields == 0 || types == 0 || field_stride == 0 || type_stride == 0) {
    return std::nullopt;
  }

  VmTables tables;
  for (uintptr_t entry = fields; !TextAt(entry + owner).empty(); entry += field_stride) {
    Field& field = tables.fields_[{TextAt(entry + owner), TextAt(entry + name)}];
    field.type = TextAt(entry + type);
    if (At<int32_t>(entry + is_static) != 0) {
      field.address = At<uintptr_t>(entry + address);
    } else {
      field.offset = static_cast<int>(At<uint64_t>(entry + offset));
    }
  }
  for (uintptr_t entry = types; !TextAt(entry + type_name).empty(); entry += type_stride) {
    tables.type_sizes_[TextAt(entry + type_name)] =
        static_cast<int>(At<uint64_t>(entry + type_size));
  }
  return tables;
}

VmTables::Field VmTables::Find(absl::string_view field) const {
  const size_t colons = field.rfind("::");
  if (colons == absl::string_view::npos) return {};
  const auto found = fields_.find(std::pair(field.substr(0, colons), field.substr(colons + 2)));
  return found == fields_.end() ? Field{} : found->second;
}

int VmTables::Offset(absl::string_view field) const { return Find(field).offset; }

int VmTables::SizeOfField(absl::string_view field) const {
  const absl::string_view type = Find(field).type;
  // Not every release lists the fixed-width types that its fields have.
  return type == "int16_t" ? 2 : SizeOfType(type);
}

int VmTables::SizeOfType(absl::string_view type) const {
  const auto found = type_sizes_.find(type);
  return found == type_sizes_.end() ? -1 : found->second;
}

uintptr_t VmTables::Address(absl::string_view field) const { return Find(field).address; }

absl::string_view VmTables::Text(absl::string_view field) const {
  const uintptr_t address = Address(field);
  return address == 0 ? absl::string_view() : TextAt(address);
}

void VmTables::EnableFlagByDefault(absl::string_view name) const {
  if (const Flag flag = FindFlag(name); flag.is_default)
    *reinterpret_cast<bool*>(flag.value) = true;
}

VmTables::Flag VmTables::FindFlag(absl::string_view name) const {
  constexpr uint32_t kOriginMask = 15;  // Origin 0 is the built-in default.
  const absl::string_view type = SizeOfType("JVMFlag") > 0 ? "JVMFlag" : "Flag";
  const uintptr_t table = Address(absl::StrCat(type, "::flags"));
  const uintptr_t count = Address(absl::StrCat(type, "::numFlags"));
  const int name_offset = Offset(absl::StrCat(type, "::_name"));
  const int value_offset = Offset(absl::StrCat(type, "::_addr"));
  const int origin_offset = Offset(absl::StrCat(type, "::_flags"));
  const int stride = SizeOfType(type);
  if (table == 0 || count == 0 || name_offset < 0 || value_offset < 0 || origin_offset < 0)
    return {};

  for (size_t i = 0; i < At<size_t>(count); ++i) {
    const uintptr_t flag = At<uintptr_t>(table) + i * stride;
    if (TextAt(flag + name_offset) != name) continue;
    return {At<uintptr_t>(flag + value_offset),
            (At<uint32_t>(flag + origin_offset) & kOriginMask) == 0};
  }
  return {};
}

}  // namespace prof
