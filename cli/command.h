// What a command of `prof` is made of. These tables are the one source of the parser, the help, the
// man page and the completion. Context: allocates; never in a signal handler.
#pragma once

#include <absl/strings/string_view.h>

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "cli/terminal.h"

namespace prof {

// Scripts rely on these values.
enum class ExitCode : int {
  kOk = 0,
  kFailure = 1,       // Any other, such as a file that cannot be written or the agent's refusal.
  kUsage = 2,         // A bad flag, value or operand.
  kNoTarget = 3,      // No such process, or more than one.
  kCannotAttach = 4,  // The process is there, but the agent cannot be loaded or reached.
  kNoInput = 5,       // No input could be read.
  kNoSamples = 6,     // The selection is empty.
  kRegression = 7,    // --fail-above.
};

struct Flag {
  absl::string_view name;   // Without dashes: "file".
  char letter = 0;          // 'f', or 0.
  absl::string_view value;  // "FILE"; empty for a switch.
  absl::string_view help;   // One phrase, with no full stop.
  // The library's option that it stands for, if any. kBareOption: the value is itself an option.
  absl::string_view option;
};
inline constexpr absl::string_view kBareOption = "=";

struct FlagGroup {
  absl::string_view title;
  std::span<const Flag> flags;
};

struct Example {
  absl::string_view line;
  absl::string_view help;
};

// A parsed command line.
struct Arguments {
  struct Given {
    const Flag* flag;
    std::string value;
  };

  bool Has(absl::string_view name) const { return Last(name).has_value(); }
  std::optional<std::string> Last(absl::string_view name) const;
  std::vector<std::string> All(absl::string_view name) const;
  // The flags that stand for options, as an option string for ParseOptions.
  std::string Options() const;

  std::vector<Given> flags;  // In the order given.
  std::vector<std::string> operands;
};

struct Command {
  absl::string_view name;
  absl::string_view operands;     // "INPUT..."
  absl::string_view summary;      // One phrase, with no full stop.
  absl::string_view description;  // Plain sentences; a blank line starts a paragraph.
  std::span<const FlagGroup> groups;
  std::span<const Example> examples;
  ExitCode (*run)(const Arguments& arguments, Terminal& terminal);
  bool operands_end_flags = false;  // All after the first operand is operands too.
};

// In the order of the help. The first runs when none is named.
std::span<const Command* const> Commands();

// Says what went wrong, and returns `code`.
inline ExitCode Fail(Terminal& terminal, ExitCode code, absl::string_view message) {
  terminal.Error(message);
  return code;
}

}  // namespace prof
