#include "cli/manual/man_page.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <vector>

#include "cli/help.h"
#include "cli/parse_arguments.h"

namespace prof {
namespace {

constexpr Example kEnvironment[] = {
    {"NO_COLOR", "If set, there is no colour. There is none in a pipe either."},
    {"TMPDIR", "Where temporary files go, rather than /tmp."},
    {"TZ", "The time zone in which times are read and shown."},
};

// One line that roff takes as text, whatever it starts with.
std::string Text(absl::string_view text) {
  return "\\&" +
         absl::StrReplaceAll(text, {{"\\", "\\e"}, {"-", "\\-"}, {"'", "\\(aq"}, {"\n", " "}});
}

std::string Bold(absl::string_view text) { return absl::StrCat("\\fB", Text(text), "\\fR"); }

std::string Entry(absl::string_view term, absl::string_view help) {
  return absl::StrCat(".TP\n", term, "\n", Text(help), "\n");
}

std::string FlagEntries(std::span<const Flag> flags) {
  std::string text;
  for (const Flag& flag : flags) {
    text +=
        Entry(absl::StrCat(flag.letter == 0 ? "" : Bold(std::string{'-', flag.letter}) + ", ",
                           Bold(absl::StrCat("--", flag.name)), " \\fI", Text(flag.value), "\\fR"),
              absl::StrCat(flag.help, "."));
  }
  return text;
}

// Commands share groups of flags, and each is listed once.
struct SharedGroup {
  const FlagGroup* group;
  std::vector<absl::string_view> commands;
};

std::vector<SharedGroup> SharedGroups() {
  std::vector<SharedGroup> shared;
  for (const Command* command : Commands()) {
    for (const FlagGroup& group : command->groups) {
      auto same = std::find_if(shared.begin(), shared.end(), [&](const SharedGroup& known) {
        return known.group->flags.data() == group.flags.data() &&
               known.group->flags.size() == group.flags.size();
      });
      if (same == shared.end()) same = shared.insert(same, {&group});
      same->commands.push_back(command->name);
    }
  }
  return shared;
}

std::string CommandSection(const Command& command) {
  std::string text = absl::StrCat(".SS ", Text(absl::StrCat(command.name, " ", command.operands)),
                                  "\n", Text(command.summary), ".\n");
  for (const absl::string_view paragraph :
       absl::StrSplit(command.description, "\n\n", absl::SkipEmpty())) {
    absl::StrAppend(&text, ".PP\n", Text(paragraph), "\n");
  }
  for (const Example& example : command.examples) {
    text += Entry(Bold(example.line), absl::StrCat(example.help, "."));
  }
  return text;
}

}  // namespace

std::string ManPage() {
  const Command& unnamed = *Commands().front();
  std::string page = absl::StrCat(
      ".TH PROF 1 \"\" \"libprof " PROF_VERSION "\" \"User Commands\"\n.nh\n.ad l\n",
      ".SH NAME\nprof \\- ", kTagline, "\n.SH SYNOPSIS\n", Bold("prof"), " [FLAG...] ",
      Text(unnamed.operands), "\n.br\n", Bold("prof"), " COMMAND [FLAG...] [OPERAND...]\n",
      ".SH DESCRIPTION\n", Bold("prof"),
      " records where a JVM or a native program spends its time and memory, and reads and compares "
      "such recordings. With no command it runs ",
      Bold(unnamed.name), ". Results go to stdout, and messages to stderr.\n.SH COMMANDS\n");
  for (const Command* command : Commands()) page += CommandSection(*command);

  absl::StrAppend(&page, ".SH OPTIONS\n", FlagEntries(kUniversalFlags));
  for (const auto& [group, commands] : SharedGroups()) {
    absl::StrAppend(&page, ".SS ", Text(group->title), "\nFor ",
                    Bold(absl::StrJoin(commands, ", ")), ".\n", FlagEntries(group->flags));
  }
  page += ".SH EXIT STATUS\n";
  for (const auto& [code, meaning] : kExitCodeHelp) {
    page += Entry(Bold(absl::StrCat(static_cast<int>(code))), absl::StrCat(meaning, "."));
  }
  absl::StrAppend(&page, ".PP\n", Text(kRunExitHelp), "\n.SH ENVIRONMENT\n");
  for (const auto& [name, help] : kEnvironment) page += Entry(Bold(name), help);
  return page + ".SH SEE ALSO\n.BR jfr (1),\n.BR perf (1)\n";
}

}  // namespace prof
