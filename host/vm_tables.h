// The tables in which HotSpot describes its own types and fields, for debuggers.
// Context: allocates; never in a signal handler. Threads: any, once read.
#pragma once

#include <absl/functional/function_ref.h>
#include <absl/strings/string_view.h>

#include <cstdint>
#include <optional>
#include <utility>

#include "base/hash_map.h"

namespace prof {

class VmTables {
 public:
  // `find_symbol` gives the address of one of libjvm's exports, or null. Nothing if the library
  // has no tables. The result points into the library.
  static std::optional<VmTables> Read(absl::FunctionRef<void*(const char*)> find_symbol);

  // Fields are named as "Type::_field". Offsets and sizes are -1 if there is no such entry.
  int Offset(absl::string_view field) const;
  int SizeOfField(absl::string_view field) const;
  int SizeOfType(absl::string_view type) const;
  // Where a static field lives, or 0.
  uintptr_t Address(absl::string_view field) const;
  // The value of a static `const char*`, or empty.
  absl::string_view Text(absl::string_view field) const;

  // Where the value of a -XX flag lives, or 0.
  uintptr_t FlagAddress(absl::string_view name) const { return FindFlag(name).value; }

  // Turns a boolean -XX flag on, unless the user chose its value. If the VM has yet to parse its
  // command line, the user's choice comes later and wins.
  void EnableFlagByDefault(absl::string_view name) const;

 private:
  struct Field {
    absl::string_view type;
    int offset = -1;
    uintptr_t address = 0;
  };

  struct Flag {
    uintptr_t value = 0;
    bool is_default = false;
  };

  Field Find(absl::string_view field) const;
  Flag FindFlag(absl::string_view name) const;

  HashMap<std::pair<absl::string_view, absl::string_view>, Field> fields_;
  HashMap<absl::string_view, int> type_sizes_;
};

}  // namespace prof
