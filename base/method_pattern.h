// Which Java methods are meant: "pkg.Class.method", with stars, and perhaps a descriptor.
// Context: allocates; never in a signal handler.
#pragma once

#include <absl/strings/string_view.h>

#include <string>

#include "base/status.h"

namespace prof {

// Classes are named as in class files: "java/util/Map$Entry".
struct MethodPattern {
  // The error gives the form that was meant.
  static StatusOr<MethodPattern> Parse(absl::string_view text);

  bool MatchesClass(absl::string_view class_name) const;
  bool MatchesMethod(absl::string_view name, absl::string_view method_descriptor) const;
  bool NamesOneClass() const { return owner.find('*') == owner.npos; }
  // In normal form.
  std::string text() const;

  std::string owner;
  std::string method;
  std::string descriptor;  // Empty for any. It may end before the return type.
};

// "java.util.List.size()I"
std::string SpellMethod(absl::string_view class_name, absl::string_view name,
                        absl::string_view descriptor);

// Whether an event is meant as such a pattern, rather than as a perf event or a native function.
bool LooksLikeJavaMethod(absl::string_view event);

}  // namespace prof
