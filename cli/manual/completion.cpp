#include "cli/manual/completion.h"

#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>

#include <vector>

#include "cli/help.h"
#include "cli/input/selection.h"
#include "cli/parse_arguments.h"
#include "cli/save_profile.h"
#include "control/option_table.h"
#include "control/option_values.h"

namespace prof {
namespace {

// It needs nothing from the bash-completion package.
constexpr absl::string_view kScript = R"bash(# Completion of prof for bash. Source this file.

# Sets `flags`, `operand` and, for each flag that takes a value, `values`. A value or an operand is
# a list of words, or else @files, @pids or @command. Fails if there is no such command.
_prof_describe() {
  case $1 in
%CASES%    *) return 1 ;;
  esac
}

_prof_offer() {
  local head='' found
  case $1 in
    @files)
      compopt -o filenames 2>/dev/null
      mapfile -t found < <(compgen -f -- "$2") ;;
    @pids) mapfile -t found < <(cd /proc && compgen -G '[0-9]*' -X "!$2*") ;;
    @command)
      compopt -o filenames 2>/dev/null
      mapfile -t found < <(compgen -c -- "$2") ;;
    *)
      [[ $2 == *,* ]] && head=${2%,*},
      mapfile -t found < <(compgen -P "$head" -W "$1" -- "${2##*,}") ;;
  esac
  COMPREPLY+=("${found[@]}")
}

_prof() {
  local word=${COMP_WORDS[COMP_CWORD]} flags operand flag='' operands=0 flags_ended='' i=2
  local -A values=()
  COMPREPLY=()
  if ((COMP_CWORD == 1)) || ! _prof_describe "${COMP_WORDS[1]}"; then
    _prof_describe %UNNAMED%
    i=1
  fi
  # Bash makes three words of --flag=value.
  for (( ; i < COMP_CWORD; i++)); do
    if [[ -n $flag ]]; then
      [[ ${COMP_WORDS[i]} == = ]] || flag=''
    elif [[ -n $flags_ended || ${COMP_WORDS[i]} != -?* ]]; then
      operands=$((operands + 1))
      [[ $operand == @command ]] && flags_ended=1
    elif [[ ${COMP_WORDS[i]} == -- ]]; then
      flags_ended=1
    elif [[ -n ${values[${COMP_WORDS[i]}]+set} ]]; then
      flag=${COMP_WORDS[i]}
    fi
  done

  if [[ -n $flag ]]; then
    _prof_offer "${values[$flag]}" "${word#=}"
  elif [[ -z $flags_ended && $word == -* ]]; then
    _prof_offer "$flags" "$word"
  elif ((COMP_CWORD == 1)) && [[ $word != [0-9]* ]]; then
    _prof_offer '%COMMANDS%' "$word"
  elif [[ $operand == @command ]] && ((operands > 0)); then
    _prof_offer @files "$word"
  else
    _prof_offer "$operand" "$word"
  fi
}

complete -F _prof prof
)bash";

std::string Words(const std::vector<absl::string_view>& words) { return absl::StrJoin(words, " "); }

std::string CommandNames() {
  std::vector<absl::string_view> names;
  for (const Command* command : Commands()) names.push_back(command->name);
  return Words(names);
}

std::string ValuesOf(const Flag& flag) {
  const absl::string_view value = flag.value;
  if (value == "FILE" || value == "PATH" || value == "DIR" || value == "FOLDER") return "@files";
  if (value == "FORMAT") return Words(FormatOptions());
  if (value == "EVENT")
    return Words(flag.option.empty() ? SelectableEvents() : NamesOf(EventSpecs()));
  return absl::StrContains(value, '|') ? absl::StrReplaceAll(value, {{"|", " "}}) : "";
}

std::string OperandOf(const Command& command) {
  if (&command == &kHelpCommand) return CommandNames() + " options";
  if (&command == &kCompletionCommand) return std::string(command.operands);
  if (command.operands_end_flags) return "@command";
  if (TakesTarget(command)) return "@pids";
  return command.operands.empty() ? "" : "@files";
}

std::string CaseFor(const Command& command) {
  std::vector<std::string> flags;
  std::vector<std::string> values;
  std::vector<FlagGroup> groups(command.groups.begin(), command.groups.end());
  groups.push_back({.flags = kUniversalFlags});
  for (const FlagGroup& group : groups) {
    for (const Flag& flag : group.flags) {
      flags.push_back(absl::StrCat("--", flag.name));
      if (flag.value.empty()) continue;
      const std::string assignment = absl::StrCat("]='", ValuesOf(flag), "'");
      values.push_back(absl::StrCat("[", flags.back(), assignment));
      if (flag.letter != 0) values.push_back(std::string{'[', '-', flag.letter} + assignment);
    }
  }
  return absl::StrCat("    ", command.name, ")\n      flags='", absl::StrJoin(flags, " "),
                      "'\n      values=(", absl::StrJoin(values, " "), ")\n      operand='",
                      OperandOf(command), "' ;;\n");
}

ExitCode PrintCompletion(const Arguments& arguments, Terminal& terminal) {
  if (arguments.operands != std::vector<std::string>{"bash"}) {
    return Fail(terminal, ExitCode::kUsage, "name the shell; the only one is bash");
  }
  std::string cases;
  for (const Command* command : Commands()) cases += CaseFor(*command);
  terminal.Out(absl::StrReplaceAll(kScript, {{"%CASES%", cases},
                                             {"%UNNAMED%", Commands().front()->name},
                                             {"%COMMANDS%", CommandNames()}}));
  return ExitCode::kOk;
}

constexpr Example kExamples[] = {
    {"source <(prof completion bash)", "Complete commands, flags, events, formats, files and pids"},
};

}  // namespace

constexpr Command kCompletionCommand{.name = "completion",
                                     .operands = "bash",
                                     .summary = "Print the script for completion with the Tab key",
                                     .examples = kExamples,
                                     .run = PrintCompletion};

}  // namespace prof
