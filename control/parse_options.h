// Turns an option string into a Config. Context: allocates; never in a signal handler.
#pragma once

#include <absl/strings/string_view.h>

#include <string>
#include <vector>

#include "base/status.h"
#include "control/config.h"

namespace prof {

struct ParsedOptions {
  // The first bad value: one line with the option, the cause and the nearest valid form.
  // Under `strict`, what would be the first warning is an error too.
  Status status;
  // Filled as far as possible even then, so that `strict` and `log` apply to the error itself.
  Config config;
  std::vector<std::string> warnings;
};

ParsedOptions ParseOptions(absl::string_view text);

// Every option with its meaning and default, as plain text.
std::string OptionHelp();
// The same as Markdown: the generated part of docs/options.md.
std::string OptionReference();

}  // namespace prof
