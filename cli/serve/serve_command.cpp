#include "cli/serve/serve_command.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>
#include <unistd.h>

#include "base/text.h"
#include "base/units.h"
#include "cli/attach/other_process.h"
#include "cli/page_flags.h"
#include "cli/save_profile.h"
#include "cli/serve/addresses.h"
#include "output/files.h"

namespace prof {
namespace {

constexpr uint64_t kLeastMemory = uint64_t{128} << 20;

ExitCode RunServer(const Arguments& arguments, Terminal& terminal) {
  const std::string own_path = ProgramPathOf(getpid());
  if (own_path.empty()) return Fail(terminal, ExitCode::kFailure, "/proc is not mounted");
  std::vector<std::string> words = {absl::StrCat(FolderOf(own_path), "/prof-serve")};
  for (const auto& [flag, value] : arguments.flags) {
    words.push_back(absl::StrCat("--", flag->name, flag->value.empty() ? "" : "=", value));
  }
  words.emplace_back("--");
  words.insert(words.end(), arguments.operands.begin(), arguments.operands.end());
  std::vector<char*> pointers(words.size() + 1);
  for (size_t i = 0; i < words.size(); ++i) pointers[i] = words[i].data();
  execv(pointers[0], pointers.data());
  return Fail(terminal, ExitCode::kFailure,
              absl::StrCat(FileError("run", words[0]).message(),
                           "\nThe server is a program of its own, which is built where cpp-httplib "
                           "is installed. Put it beside prof, or write a page instead: "
                           "prof convert FOLDER -f report.html"));
}

constexpr Flag kServerFlags[] = {
    {"port", 0, "PORT", "7763 by default, or another if that is taken; 0 for any"},
    {"bind", 0, "ADDRESS", "The IP address to listen on: 127.0.0.1 by default"},
    {"allow-host", 0, "NAME", "Also answer to this host name, as behind a proxy"},
    {"memlimit", 0, "SIZE", "The most memory for what has been added up: 512m by default"},
};

constexpr FlagGroup kGroups[] = {
    {"Server", kServerFlags},
    {"The page", kPageFlags},
    {"Stacks and names", kStyleFlags},
};

constexpr Example kExamples[] = {
    {"prof serve profiles/", "Watch the windows of loop=10s arrive"},
    {"prof serve profiles/ --port 9000 --foldidle", "On another port, without idle threads"},
};

}  // namespace

StatusOr<ServeSettings> ServeSettingsFrom(const Arguments& arguments, Log& log) {
  if (arguments.operands.size() != 1) return Failure("name one folder of profiles");
  ServeSettings settings{.folder = arguments.operands.front(),
                         .allowed_hosts = arguments.All("allow-host")};
  if (const std::optional<std::string> text = arguments.Last("port")) {
    uint32_t port = 0;
    if (!absl::SimpleAtoi(*text, &port) || port > UINT16_MAX) {
      return Failure(absl::StrCat("--port ", Excerpt(*text), ": write a number up to 65535"));
    }
    settings.port = static_cast<int>(port);
  }
  if (const std::optional<std::string> text = arguments.Last("bind"); text && text != "localhost") {
    if (!IsIpAddress(*text)) {
      return Failure(absl::StrCat("--bind ", Excerpt(*text), ": write an IP address, such as ::1"));
    }
    settings.address = *text;
  }
  for (const std::string& name : settings.allowed_hosts) {
    if (name.find_first_of("/*") != name.npos ||
        (name.find(':') != name.npos && !IsIpAddress(name))) {
      return Failure(
          absl::StrCat("--allow-host ", Excerpt(name), ": write one name, with no port"));
    }
  }
  if (const std::optional<std::string> text = arguments.Last("memlimit")) {
    const StatusOr<uint64_t> size = ParseSize(*text);
    if (!size.ok() || *size < kLeastMemory) {
      return Failure(absl::StrCat("--memlimit ", Excerpt(*text), ": write a size of at least ",
                                  FormatSize(kLeastMemory)));
    }
    settings.memory_limit = *size;
  }
  const StatusOr<OutputSettings> output = OutputSettingsFrom(arguments);
  if (!output.ok()) return output.status();
  settings.style = output->style;
  if (!IsLoopbackAddress(settings.address)) {
    log.Warn(absl::StrCat("anyone who can reach ", settings.address,
                          " can read the profiles, with no password and no encryption; "
                          "a tunnel such as ssh -L is safer"));
  }
  return settings;
}

constexpr Command kServeCommand{
    .name = "serve",
    .operands = "FOLDER",
    .summary = "Browse a folder of recordings, with new windows as they are written",
    .description =
        "Serves the HTML report over the JFR and pprof files in FOLDER and below it, and prints "
        "its address. The page has a timeline of all of them and opens on the latest. Ctrl+C "
        "stops it.\n\n"
        "There is no password, so every user of this machine can read the profiles meanwhile.",
    .groups = kGroups,
    .examples = kExamples,
    .run = RunServer};

}  // namespace prof
