#include "cli/doctor/doctor.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>
#include <absl/strings/str_replace.h>

#include "cli/attach/load_agent.h"
#include "cli/doctor/checks.h"

namespace prof {
namespace {

void Show(const Check& check, Terminal& terminal) {
  const std::string verdict = check.verdict == Verdict::kWorks ? "ok     "
                              : check.verdict == Verdict::kLimited
                                  ? terminal.Paint(Style::kBold, "limited")
                                  : terminal.Paint(Style::kWorse, "broken ");
  const std::string next_line = "\n" + std::string(18, ' ');
  terminal.Out(
      absl::StrFormat("%s  %-8s %s\n", verdict, check.topic,
                      absl::StrReplaceAll(check.text, {{"; ", next_line}, {"\n", next_line}})));
}

ExitCode Doctor(const Arguments& arguments, Terminal& terminal) {
  if (arguments.operands.size() > 1) {
    return Fail(terminal, ExitCode::kUsage, "doctor takes at most one target");
  }
  const std::string library = arguments.Last("libpath").value_or("");
  std::vector<Check> checks;
  if (arguments.operands.empty()) {
    checks = CheckMachine();
  } else {
    const StatusOr<Target> target = FindTarget(arguments.operands.front());
    if (!target.ok()) return Fail(terminal, ExitCode::kNoTarget, target.status().message());
    terminal.Out(absl::StrCat(target->is_jvm ? "JVM " : "Native process ", Describe(*target),
                              ", user ", target->uid, "\n"));
    checks = CheckTarget(*target, FindLibrary(library).value_or(""));
  }
  checks.insert(checks.begin(), CheckLibrary(library));
  checks.push_back(CheckOutput(arguments.Last("file").value_or("")));

  ExitCode code = ExitCode::kOk;
  for (const Check& check : checks) {
    Show(check, terminal);
    if (check.verdict == Verdict::kBroken && code == ExitCode::kOk) {
      code = check.topic == kAttachTopic ? ExitCode::kCannotAttach : ExitCode::kFailure;
    }
  }
  return code;
}

constexpr Flag kFlags[] = {
    {"file", 'f', "FILE", "Check that this file could be written"},
    {"libpath", 0, "FILE", "Check this library, not the one beside prof"},
};
constexpr FlagGroup kGroups[] = {{"Flags", kFlags}};

constexpr Example kExamples[] = {
    {"prof doctor", "Check this machine"},
    {"prof doctor 4242", "Check one process, without touching it"},
};

}  // namespace

constexpr Command kDoctorCommand{
    .name = "doctor",
    .operands = "[TARGET]",
    .summary = "Say what will work here, and how to fix what will not",
    .description =
        "Checks the library, perf, seccomp, attaching, symbols and the output folder. Each is ok, "
        "limited or broken. The exit status is 0 unless something is broken.",
    .groups = kGroups,
    .examples = kExamples,
    .run = Doctor};

}  // namespace prof
