#include "cli/live/live_commands.h"

#include "cli/common_flags.h"
#include "cli/live/live_run.h"
#include "control/event_list.h"

namespace prof {
namespace {

constexpr Flag kTimingFlags[] = {
    {"duration", 'd', "TIME", "How long to record: seconds, 5m or hh:mm:ss; 60 for collect"},
    {"loop", 0, "WHEN", "Start, and have the process write a file after each such time", "loop"},
    {"push", 0, "BACKEND+URL", "Start, and have the process send each window there", "push"},
    {"timeout", 0, "WHEN", "Start, and have the process stop after this time", "timeout"},
    {"trigger", 0, "CONDITION",
     "Start, and have the process write only while 'cpu>80%' or the like", "trigger"},
    {"lookback", 0, "TIME", "Start, and keep only the last of this much time", "lookback"},
};

constexpr Flag kOtherFlags[] = {
    {"json", 0, "", "Give the status as JSON", "json"},
    {"fdtransfer", 0, "", "Lend the process perf events that it may not open itself"},
    {"libpath", 0, "PATH", "The libprof.so to load, if not the one beside prof"},
    {"log", 0, "FILE", "Write the profiler's messages here", "log"},
    {"loglevel", 'L', "LEVEL", "The least that is shown: debug, info, warn, error or none",
     "loglevel"},
};

// One array for all, which is how Dispatch knows that the action may follow the flags.
constexpr FlagGroup kGroups[] = {
    {"When", kTimingFlags},   {"What to record", kRecordingFlags},
    {"Output", kOutputFlags}, {"Names and stacks", kStyleFlags},
    {"Other", kOtherFlags},
};

template <const Command& kCommand>
ExitCode Run(const Arguments& arguments, Terminal& terminal) {
  return LiveRun::Run(kCommand.name, arguments, terminal);
}

ExitCode List(const Arguments& arguments, Terminal& terminal) {
  if (!arguments.operands.empty()) return LiveRun::Run("list", arguments, terminal);
  terminal.Out(EventList("machine"));
  return ExitCode::kOk;
}

constexpr Example kCollectExamples[] = {
    {"prof -d 30 -f cpu.html 4242", "A flame graph of 30 seconds of CPU time"},
    {"prof -d 10 -e wall redis-server", "Where a program waits, as a table"},
    {"prof -d 5m -e cpu,alloc,lock -f %p-%t.jfr jps", "Three events of the only JVM, in one file"},
};
constexpr Example kStartExamples[] = {
    {"prof start -e alloc 4242", "Record in the process's memory until prof stop"},
    {"prof start --loop 1m -f /var/log/prof/%t.jfr 4242", "Have it write a file each minute"},
};
constexpr Example kResumeExamples[] = {{"prof resume 4242", "Go on as before the stop"}};
constexpr Example kStopExamples[] = {
    {"prof stop -f out.html 4242", "Stop, and write a report here"},
    {"prof stop -o collapsed 4242", "Stop, and print collapsed stacks"},
};
constexpr Example kDumpExamples[] = {{"prof dump -f now.html 4242", "A report of the time so far"}};
constexpr Example kStatusExamples[] = {{"prof status --json 4242", "The status, for a script"}};
constexpr Example kMetricsExamples[] = {
    {"prof metrics 4242 >libprof.prom", "A file for Prometheus's node exporter"}};
constexpr Example kThreadsExamples[] = {{"prof threads 4242", "What is everyone waiting for?"}};
constexpr Example kListExamples[] = {
    {"prof list", "What -e takes on this machine"},
    {"prof list 4242", "The same, with the rights of this process"}};

}  // namespace

constexpr Command kCollectCommand{
    .name = "collect",
    .operands = "TARGET",
    .summary = "Profile a running process for a while",
    .description =
        "TARGET is a pid, the name of a program or a main class, or jps for the only JVM. The "
        "library is loaded into it if need be. The profile comes back to prof, which writes the "
        "file, or prints a table if there is no -f or -o. In a file's name, %p is the pid, %e the "
        "program and %t the time.\n\n"
        "Ctrl+C ends early and still writes; a second one gives up. If the process is recording "
        "those events already, prof shares that recording and leaves it running.",
    .groups = kGroups,
    .examples = kCollectExamples,
    .run = Run<kCollectCommand>};

constexpr Command kStartCommand{
    .name = "start",
    .operands = "TARGET",
    .summary = "Start recording, and leave it running",
    .description =
        "Earlier samples are discarded. Without -f, samples stay in the process's memory for stop "
        "or dump. With -f, the process itself writes that file, as its own user.",
    .groups = kGroups,
    .examples = kStartExamples,
    .run = Run<kStartCommand>};

constexpr Command kResumeCommand{.name = "resume",
                                 .operands = "TARGET",
                                 .summary = "Start recording again, and keep earlier samples",
                                 .description = "With no flags, it records as it did before.",
                                 .groups = kGroups,
                                 .examples = kResumeExamples,
                                 .run = Run<kResumeCommand>};

constexpr Command kStopCommand{
    .name = "stop",
    .operands = "TARGET",
    .summary = "Stop recording, and give the profile",
    .description =
        "Prints a table if there is no -f or -o. The process also finishes its own file, if it was "
        "started with one.",
    .groups = kGroups,
    .examples = kStopExamples,
    .run = Run<kStopCommand>};

constexpr Command kDumpCommand{
    .name = "dump",
    .operands = "TARGET",
    .summary = "Give the profile so far, and go on recording",
    .description =
        "Under loop, that is the time since the last file, and the files are left as they would "
        "be. After a stop, it gives that recording again.",
    .groups = kGroups,
    .examples = kDumpExamples,
    .run = Run<kDumpCommand>};

constexpr Command kStatusCommand{.name = "status",
                                 .operands = "TARGET",
                                 .summary = "Say what a process is recording",
                                 .description = "Does not load the library into the process.",
                                 .groups = kGroups,
                                 .examples = kStatusExamples,
                                 .run = Run<kStatusCommand>};

constexpr Command kMetricsCommand{.name = "metrics",
                                  .operands = "TARGET",
                                  .summary = "Give the profiler's own counts, as Prometheus text",
                                  .description =
                                      "Samples, drops by reason, memory, files and errors. Does "
                                      "not load the library into the process.",
                                  .groups = kGroups,
                                  .examples = kMetricsExamples,
                                  .run = Run<kMetricsCommand>};

constexpr Command kThreadsCommand{
    .name = "threads",
    .operands = "TARGET",
    .summary = "Print every thread's stack, state and awaited lock",
    .description =
        "Threads that are alike are grouped, and virtual ones are included. Loads the library into "
        "the process if need be, and leaves any recording alone.",
    .groups = kGroups,
    .examples = kThreadsExamples,
    .run = Run<kThreadsCommand>};

constexpr Command kListCommand{
    .name = "list",
    .operands = "[TARGET]",
    .summary = "List the events that can be recorded",
    .description = "With a TARGET, it loads the library into that process if need be.",
    .groups = kGroups,
    .examples = kListExamples,
    .run = List};

}  // namespace prof
