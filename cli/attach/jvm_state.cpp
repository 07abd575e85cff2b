#include "cli/attach/jvm_state.h"

#include <absl/strings/match.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <vector>

#include "base/proc_text.h"
#include "cli/attach/java_command.h"
#include "cli/attach/jvm_counters.h"
#include "cli/attach/namespaces.h"
#include "cli/attach/other_process.h"

namespace prof {
namespace {

using Words = std::vector<std::string>;

constexpr absl::string_view kLoadAtStart = "start it with -agentpath:libprof.so=listen";

bool Contains(const Words& words, absl::string_view word) {
  return std::find(words.begin(), words.end(), word) != words.end();
}

void AppendWords(absl::string_view text, Words& words) {
  for (const absl::string_view word : absl::StrSplit(text, absl::ByAnyChar(" \t\n\"'"))) {
    words.emplace_back(word);
  }
}

// In the order that the JVM reads them. Only its own list has those from files, but that is cut.
Words FlagsOf(pid_t pid, const JvmCounters& counters) {
  constexpr size_t kCutAt = 1023;
  Words flags;
  const std::string listed = counters.Text("java.rt.vmArgs");
  AppendWords(listed, flags);
  if (!listed.empty() && listed.size() < kCutAt) return flags;

  const Words environment = ReadProcList(pid, "environ");
  const auto append_variable = [&](absl::string_view prefix) {
    for (absl::string_view entry : environment) {
      if (absl::ConsumePrefix(&entry, prefix)) AppendWords(entry, flags);
    }
  };
  append_variable("JAVA_TOOL_OPTIONS=");
  append_variable("JDK_JAVA_OPTIONS=");
  for (const std::string& flag : ParseJavaCommand(ReadProcList(pid, "cmdline")).flags) {
    flags.emplace_back(absl::StripPrefix(flag, "-J"));
  }
  append_variable("_JAVA_OPTIONS=");
  return flags;
}

bool IsOn(const Words& flags, absl::string_view name, bool by_default) {
  for (auto flag = flags.rbegin(); flag != flags.rend(); ++flag) {
    if (*flag == absl::StrCat("-XX:+", name)) return true;
    if (*flag == absl::StrCat("-XX:-", name)) return false;
  }
  return by_default;
}

// From the file "release" of the JDK that holds lib/server/libjvm.so.
std::string ReleasedVersion(const Target& target, const MappedFile* libjvm) {
  const StatusOr<Descriptor> root = OpenRootOf(target);
  if (libjvm == nullptr || libjvm->is_deleted || !root.ok()) return {};
  const Descriptor file = ReopenToRead(OpenUnder(*root, FolderOf(libjvm->path) + "/../../release"));
  std::array<char, 4096> text;
  const ssize_t size = std::max<ssize_t>(read(file.get(), text.data(), text.size()), 0);
  for (absl::string_view line : absl::StrSplit(absl::string_view(text.data(), size), '\n')) {
    if (absl::ConsumePrefix(&line, "JAVA_VERSION=\"")) {
      return std::string(absl::StripSuffix(line, "\""));
    }
  }
  return {};
}

// Older ones answer with a thread dump, or can hang.
bool ReopensItsSocket(absl::string_view version) {
  const Words parts = absl::StrSplit(version, absl::ByAnyChar(".-+"));
  const auto part = [&](size_t at) {
    int number = 0;
    return at < parts.size() && absl::SimpleAtoi(parts[at], &number) ? number : 0;
  };
  return part(0) >= 16 || (part(0) == 11 && part(2) >= 11);
}

}  // namespace

JvmState InspectJvm(const Target& target) {
  const std::vector<MappedFile> files = MappedFilesOf(target.pid);
  const JvmCounters counters = JvmCounters::Read(target, files);
  const Words flags = FlagsOf(target.pid, counters);
  const Words threads = ThreadNamesOf(target.pid);
  const std::string status = ReadProc(target.pid, "status");
  const MappedFile* const libjvm = FindCode(files, "libjvm.so");
  const std::string capabilities = counters.Text("sun.rt.jvmCapabilities");
  const bool names_threads = Contains(threads, "VM Thread");  // Early builds of 8 do not.

  JvmState jvm;
  jvm.version = counters.Text("java.property.java.version");
  if (jvm.version.empty()) jvm.version = ReleasedVersion(target, libjvm);
  jvm.is_openj9 = FindCode(files, "libj9vm") != nullptr;
  jvm.is_embedded = FindCode(files, "libjli.so") == nullptr;
  // That thread starts after the JVM has made ready for attaching.
  jvm.has_started = libjvm != nullptr && (capabilities.empty() ? Contains(threads, "Service Thread")
                                                               : counters.has_started());
  jvm.handles_sigquit = HasStatusBit(status, "SigCgt", SIGQUIT - 1) &&
                        !IsOn(flags, "ReduceSignalUsage", Contains(flags, "-Xrs")) &&
                        (!names_threads || Contains(threads, "Signal Dispatch"));
  jvm.has_listener = Contains(threads, "Attach Listener");
  jvm.forbids_attach = capabilities.empty() ? IsOn(flags, "DisableAttachMechanism", false)
                                            : absl::StartsWith(capabilities, "0");
  jvm.forbids_agents = !IsOn(flags, "EnableDynamicAgentLoading", true);
  return jvm;
}

Status CheckAllowsAttach(const JvmState& jvm) {
  if (jvm.is_openj9) return Failure("is OpenJ9, and only HotSpot is supported");
  if (!jvm.forbids_attach) return OkStatus();
  return Failure(absl::StrCat("runs with -XX:+DisableAttachMechanism; take that flag away, or ",
                              kLoadAtStart));
}

Status CheckAllowsAgents(const JvmState& jvm) {
  if (!jvm.forbids_agents) return OkStatus();
  return Failure(absl::StrCat(
      "does not allow agents to be loaded; give it -XX:+EnableDynamicAgentLoading, or ",
      kLoadAtStart));
}

Status CheckMaySignal(const JvmState& jvm) {
  if (Status allowed = CheckAllowsAttach(jvm); !allowed.ok()) return allowed;
  if (!jvm.has_started) return Failure("is still starting; try again when it has");
  const bool is_safe = jvm.handles_sigquit && !jvm.is_embedded;
  if (jvm.has_listener && !(is_safe && ReopensItsSocket(jvm.version))) {
    return Failure(
        "has lost its attach socket, and cannot safely be asked for another; restart it, and keep "
        "whatever cleans "
        "/tmp away from .java_pid*");
  }
  if (is_safe) return OkStatus();
  return Failure(absl::StrCat(
      jvm.is_embedded ? "is embedded in a program that may" : "does not handle signals, and would",
      " die of the SIGQUIT that opens its attach socket; give it -XX:+StartAttachListener, or ",
      kLoadAtStart));
}

}  // namespace prof
