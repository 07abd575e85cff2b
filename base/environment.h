// A copy of the environment's variables. Context: allocates; never in a signal handler.
#pragma once

#include <absl/strings/string_view.h>

#include <initializer_list>
#include <map>
#include <string>

namespace prof {

using Environment = std::map<std::string, std::string>;

// No other thread may change the environment meanwhile.
Environment CopyEnvironment();

// The value of the first of these that is set and not empty; or nothing.
std::string FirstSet(const Environment& environment, std::initializer_list<std::string> names);

// The pairs in one of OpenTelemetry's variables, "a=1,b=x%20y".
std::map<std::string, std::string> OtelPairs(absl::string_view list);

}  // namespace prof
