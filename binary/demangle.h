// Turns a symbol into the name of its function. Context: allocates; never in a signal handler.
#pragma once

#include <absl/strings/string_view.h>

#include <string>

namespace prof {

struct FunctionName {
  std::string name;       // "ns::Class::Method", with no return type.
  std::string signature;  // "(int) const"; empty unless it is C++.
  bool is_cpp = false;    // Or Rust.
};

// Drops what compilers append to the pieces and copies of a function: ".cold", ".isra.0" and so on.
absl::string_view WithoutCloneSuffix(absl::string_view symbol);

// A symbol that is not valid C++ or Rust is its own name. Clone suffixes are dropped either way.
FunctionName Demangle(absl::string_view symbol);

}  // namespace prof
