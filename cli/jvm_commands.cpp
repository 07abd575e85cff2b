#include "cli/jvm_commands.h"

#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>

#include <array>
#include <cerrno>
#include <climits>
#include <cstdlib>

#include "base/text.h"
#include "cli/attach/jvm_requests.h"

namespace prof {
namespace {

StatusOr<Target> FindJvm(const std::string& word) {
  StatusOr<Target> target = FindTarget(word);
  if (!target.ok() || target->is_jvm) return target;
  return Failure(absl::StrCat("process ", Describe(*target), " is not a JVM"));
}

ExitCode FailRequest(Terminal& terminal, const Status& status) {
  const ExitCode code = status.error() == E2BIG     ? ExitCode::kUsage
                        : status.error() == ELIBACC ? ExitCode::kFailure
                                                    : ExitCode::kCannotAttach;
  return Fail(terminal, code, status.message());
}

// Keeps line ends and tabs.
std::string ToPrintableLines(absl::string_view text) {
  std::string printable;
  for (size_t end = 0; (end = text.find_first_of("\n\t")) != text.npos;
       text.remove_prefix(end + 1)) {
    absl::StrAppend(&printable, ToPrintable(text.substr(0, end)), text.substr(end, 1));
  }
  return printable + ToPrintable(text);
}

ExitCode Jcmd(const Arguments& arguments, Terminal& terminal) {
  const std::vector<std::string>& operands = arguments.operands;
  if (operands.empty()) {
    return Fail(terminal, ExitCode::kUsage, "name a JVM, as in: prof jcmd 4242 Thread.print");
  }
  const StatusOr<Target> target = FindJvm(operands.front());
  if (!target.ok()) return Fail(terminal, ExitCode::kNoTarget, target.status().message());

  const std::string line =
      operands.size() == 1 ? "help" : absl::StrJoin(operands.begin() + 1, operands.end(), " ");
  const StatusOr<int> result = RunJcmd(*target, line, [&](absl::string_view piece) {
    terminal.Out(terminal.width() == 0 ? std::string(piece) : ToPrintableLines(piece));
  });
  if (!result.ok()) return FailRequest(terminal, result.status());
  if (*result == 0) return ExitCode::kOk;
  return Fail(terminal, ExitCode::kFailure, absl::StrCat("the JVM refused: ", Excerpt(line)));
}

// LIBRARY [true|false] [OPTIONS]
StatusOr<JvmAgent> ParseAgent(std::span<const std::string> words) {
  JvmAgent agent{.library = words.front(), .is_path = absl::StrContains(words.front(), '/')};
  words = words.subspan(1);
  if (!words.empty() && (words.front() == "true" || words.front() == "false")) {
    agent.is_path = words.front() == "true";
    words = words.subspan(1);
  }
  if (words.size() > 1) return Failure("the agent's options must be one word; quote them");
  if (!words.empty()) agent.options = words.front();
  // The JVM has another current folder.
  if (std::array<char, PATH_MAX> real; agent.is_path && !absl::StartsWith(agent.library, "/") &&
                                       realpath(agent.library.c_str(), real.data()) != nullptr) {
    agent.library = real.data();
  }
  return agent;
}

ExitCode Load(const Arguments& arguments, Terminal& terminal) {
  if (arguments.operands.size() < 2) {
    return Fail(terminal, ExitCode::kUsage,
                "name a JVM and a library, as in: prof load 4242 /opt/libagent.so");
  }
  const StatusOr<JvmAgent> agent = ParseAgent(std::span(arguments.operands).subspan(1));
  if (!agent.ok()) return Fail(terminal, ExitCode::kUsage, agent.status().message());
  const StatusOr<Target> target = FindJvm(arguments.operands.front());
  if (!target.ok()) return Fail(terminal, ExitCode::kNoTarget, target.status().message());

  const StatusOr<int> code = LoadJvmAgent(*target, *agent);
  if (!code.ok()) return FailRequest(terminal, code.status());
  if (*code == 0) return ExitCode::kOk;
  return Fail(terminal, ExitCode::kFailure,
              absl::StrCat("the agent returned ", *code, "; the JVM's stderr may say why"));
}

constexpr Example kJcmdExamples[] = {
    {"prof jcmd 4242 Thread.print", "Print the stacks of all threads"},
    {"prof jcmd Main GC.heap_info", "Describe the heap of the JVM whose main class is Main"},
};

constexpr Example kLoadExamples[] = {
    {"prof load 4242 /opt/libagent.so verbose=1", "Load a native agent"},
    {"prof load 4242 instrument /opt/agent.jar=verbose", "Load a Java agent"},
};

}  // namespace

constexpr Command kJcmdCommand{
    .name = "jcmd",
    .operands = "TARGET [COMMAND...]",
    .summary = "Run a diagnostic command in a JVM",
    .description =
        "Does what the JDK's jcmd does, with no JDK, and across users and containers. With no "
        "command, it lists those that the JVM has.",
    .examples = kJcmdExamples,
    .run = Jcmd,
    .operands_end_flags = true};

constexpr Command kLoadCommand{
    .name = "load",
    .operands = "TARGET LIBRARY [true|false] [OPTIONS]",
    .summary = "Load any agent into a JVM",
    .description =
        "LIBRARY is a path as the JVM sees it, if it has a slash or true follows. Otherwise it "
        "names one of the JVM's own libraries.",
    .examples = kLoadExamples,
    .run = Load,
    .operands_end_flags = true};

}  // namespace prof
