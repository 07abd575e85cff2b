// Readable forms of the names that Kotlin, Scala and Ballerina give to classes and methods, by the
// rules in docs/language-names.md. Any other name is returned as it is.
// Context: allocates; never in a signal handler.
#pragma once

#include <absl/strings/string_view.h>

#include <string>

namespace prof {

// With its package or without: "shop/Cart$" gives "shop/Cart{object}".
std::string ReadableClassName(absl::string_view name);

// "total$lambda$0" gives "total{lambda#0}". Where the class was generated for one function, that
// part moves from `owner` to the result. Only a hash tells some of Kotlin's overloads apart.
std::string ReadableMethodName(absl::string_view& owner, absl::string_view name, bool keeps_hash);

}  // namespace prof
