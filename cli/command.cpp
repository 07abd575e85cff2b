#include "cli/command.h"

#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>

#include "control/option_syntax.h"

namespace prof {

std::optional<std::string> Arguments::Last(absl::string_view name) const {
  std::vector<std::string> values = All(name);
  if (values.empty()) return std::nullopt;
  return std::move(values.back());
}

std::vector<std::string> Arguments::All(absl::string_view name) const {
  std::vector<std::string> values;
  for (const Given& given : flags) {
    if (given.flag->name == name) values.push_back(given.value);
  }
  return values;
}

std::string Arguments::Options() const {
  std::vector<std::string> options;
  for (const auto& [flag, value] : flags) {
    if (flag->option.empty()) continue;
    if (flag->option == kBareOption) {
      options.push_back(value);
    } else if (flag->option == "event" || flag->option == "features") {
      options.push_back(JoinOption(flag->option, absl::StrReplaceAll(value, {{",", "+"}})));
    } else {
      options.push_back(JoinOption(flag->option, value));
    }
  }
  return absl::StrJoin(options, ",");
}

}  // namespace prof
