// The table of commands. A new one is a file of its own, and a row here.

#include "cli/command.h"
#include "cli/convert.h"
#include "cli/diff_command.h"
#include "cli/doctor/doctor.h"
#include "cli/help.h"
#include "cli/jvm_commands.h"
#include "cli/live/live_commands.h"
#include "cli/manual/completion.h"
#include "cli/push/push_command.h"
#include "cli/recover.h"
#include "cli/run/run.h"
#include "cli/serve/serve_command.h"

namespace prof {

std::span<const Command* const> Commands() {
  static constexpr const Command* kCommands[] = {
      &kCollectCommand, &kStartCommand,   &kResumeCommand,  &kStopCommand,    &kDumpCommand,
      &kStatusCommand,  &kMetricsCommand, &kListCommand,    &kThreadsCommand, &kRunCommand,
      &kTopCommand,     &kDiffCommand,    &kConvertCommand, &kRecoverCommand, &kServeCommand,
      &kPushCommand,    &kDoctorCommand,  &kJcmdCommand,    &kLoadCommand,    &kCompletionCommand,
      &kHelpCommand,
  };
  return kCommands;
}

}  // namespace prof
