#include "cli/attach/target.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <optional>
#include <vector>

#include "base/proc_text.h"
#include "base/text.h"
#include "cli/attach/java_command.h"
#include "cli/attach/jvm_counters.h"
#include "cli/attach/other_process.h"
#include "output/files.h"

namespace prof {
namespace {

constexpr size_t kMaxListed = 20;

// The nth of the numbers on a line, counting from the end if negative; 0 if there is none.
template <typename T>
T NumberAt(absl::string_view line, int index) {
  const std::vector<absl::string_view> words =
      absl::StrSplit(line, absl::ByAnyChar(" \t\n"), absl::SkipEmpty());
  const size_t at = index < 0 ? words.size() + index : index;
  T number = 0;
  return at < words.size() && absl::SimpleAtoi(words[at], &number) ? number : 0;
}

struct Stat {
  bool has_ended() const { return state == 'Z' || state == 'X'; }

  char state = 'X';
  bool is_kernel_thread = false;
  int threads = 0;
  uint64_t start_ticks = 0;
};

Stat ReadStat(pid_t pid) {
  constexpr uint32_t kKernelThreadFlag = 0x200000;
  const std::string line = ReadProc(pid, "stat");
  const size_t name_end = line.rfind(") ");  // The name may hold anything.
  if (name_end == std::string::npos) return {};
  const std::string fields = line.substr(name_end + 2);
  return {.state = fields[0],
          .is_kernel_thread = (NumberAt<uint32_t>(fields, 6) & kKernelThreadFlag) != 0,
          .threads = NumberAt<int>(fields, 17),
          .start_ticks = NumberAt<uint64_t>(fields, 19)};
}

struct Candidate {
  Target target;
  Stat stat;
  pid_t leader = 0;
  std::vector<std::string> words;
  std::vector<std::string> program_names;
  std::string main;  // Of a JVM, if known.
};

bool IsJvm(pid_t pid, const std::vector<MappedFile>& files) {
  // The launcher is there a moment before the JVM is. A program may link libjvm and never start it.
  if (!files.empty()) {
    return FindCode(files, "libjli.so") != nullptr ||
           (FindCode(files, "libjvm.so") != nullptr && FindCode(files, "libjava.so") != nullptr);
  }
  const std::vector<std::string> threads = ThreadNamesOf(pid);
  return std::find(threads.begin(), threads.end(), "VM Thread") != threads.end();
}

std::string MainOf(const Candidate& jvm, const std::vector<MappedFile>& files) {
  if (jvm.program_names.front() == "java") {
    if (std::string main = ParseJavaCommand(jvm.words).main; !main.empty()) return main;
  }
  const std::string command = JvmCounters::Read(jvm.target, files).Text("sun.rt.javaCommand");
  return command.substr(0, command.find(' '));
}

// Reading its mappings holds up a process, so a search skips any with too few threads for a JVM.
std::optional<Candidate> Inspect(pid_t pid, int min_jvm_threads) {
  Candidate found{.stat = ReadStat(pid), .words = ReadProcList(pid, "cmdline")};
  const std::string status = ReadProc(pid, "status");
  if (status.empty()) return std::nullopt;
  found.leader = NumberAt<pid_t>(StatusField(status, "Tgid"), 0);

  Target& target = found.target;
  target.pid = pid;
  target.inner_pid = NumberAt<pid_t>(StatusField(status, "NSpid"), -1);
  if (target.inner_pid == 0) target.inner_pid = pid;
  target.uid = NumberAt<uid_t>(StatusField(status, "Uid"), 1);
  target.gid = NumberAt<gid_t>(StatusField(status, "Gid"), 1);
  target.start_ticks = found.stat.start_ticks;

  if (const std::string program = ProgramPathOf(pid); !program.empty()) {
    found.program_names = {std::string(BaseNameOf(program)), program};
  }
  found.program_names.emplace_back(absl::StripSuffix(ReadProc(pid, "comm"), "\n"));
  if (!found.words.empty()) found.program_names.emplace_back(BaseNameOf(found.words.front()));

  if (found.stat.threads >= min_jvm_threads) {
    const std::vector<MappedFile> files = MappedFilesOf(pid);
    target.is_jvm = IsJvm(pid, files);
    if (target.is_jvm) found.main = MainOf(found, files);
  }
  target.name =
      Excerpt(found.main.empty() ? found.program_names.front() : ShortMainName(found.main));
  return found;
}

StatusOr<Target> FindByPid(pid_t pid) {
  const std::optional<Candidate> found = Inspect(pid, /*min_jvm_threads=*/0);
  if (!found) return Status(absl::StrCat("there is no process ", pid), ESRCH);
  const std::string process = absl::StrCat("process ", Describe(found->target));
  if (found->leader == getpid()) return Failure(absl::StrCat(process, " is this prof itself"));
  if (found->leader != pid) {
    return Failure(absl::StrCat(pid, " is a thread of process ", found->leader, "; name that"));
  }
  if (found->stat.is_kernel_thread) {
    return Failure(absl::StrCat(process, " is a kernel thread, which can load no library"));
  }
  if (found->stat.has_ended()) {
    return Failure(absl::StrCat(
        process, found->stat.threads > 1
                     ? " has lost its main thread, which attaching needs; preload the library"
                     : " has ended, and is a zombie until its parent waits for it"));
  }
  if (found->stat.state == 'T') {
    return Failure(absl::StrCat(process, " is stopped; let it go on with: kill -CONT ", pid));
  }
  return found->target;
}

std::vector<Candidate> RunningProcesses() {
  constexpr int kMinJvmThreads = 3;
  std::vector<Candidate> all;
  for (const pid_t pid : ListIds("/proc")) {
    if (pid == getpid()) continue;
    std::optional<Candidate> found = Inspect(pid, kMinJvmThreads);
    if (found && !found->stat.has_ended() && !found->stat.is_kernel_thread) {
      all.push_back(*std::move(found));
    }
  }
  return all;
}

bool AnswersTo(const Candidate& candidate, absl::string_view word) {
  if (word == "jps") return candidate.target.is_jvm;
  const std::vector<std::string>& names = candidate.program_names;
  return std::find(names.begin(), names.end(), word) != names.end() ||
         (!candidate.main.empty() && IsNameOfMain(word, candidate.main));
}

Status NoneCalled(absl::string_view word, const std::vector<Candidate>& all) {
  if (word == "jps") return Status("no JVM is running", ESRCH);
  std::vector<absl::string_view> names;
  for (const Candidate& candidate : all) {
    const absl::string_view name = candidate.target.name;
    names.push_back(name);
    if (candidate.target.is_jvm) names.push_back(name.substr(name.rfind('.') + 1));
  }
  const absl::string_view nearest = NearestWord(word, names);
  return Status(absl::StrCat("no running program or main class is called '", Excerpt(word), "'",
                             nearest.empty() ? "" : absl::StrCat("; did you mean ", nearest, "?")),
                ESRCH);
}

Status Ambiguous(absl::string_view word, const std::vector<const Candidate*>& matches) {
  std::string text = absl::StrCat(
      matches.size(),
      word == "jps" ? " JVMs are running" : absl::StrCat(" processes match '", Excerpt(word), "'"),
      "; choose one by its pid:");
  for (const Candidate* match : std::span(matches).first(std::min(matches.size(), kMaxListed))) {
    absl::StrAppend(&text, "\n", match->target.pid, "  ", match->target.name, "  ",
                    Excerpt(absl::StrJoin(match->words, " ")));
  }
  if (matches.size() > kMaxListed) {
    absl::StrAppend(&text, "\nand ", matches.size() - kMaxListed, " more");
  }
  return Failure(text);
}

}  // namespace

StatusOr<Target> FindTarget(absl::string_view word) {
  if (word.empty()) return Failure("the target is empty; give a pid or a name");
  if (std::all_of(word.begin(), word.end(), absl::ascii_isdigit)) {
    if (pid_t pid = 0; absl::SimpleAtoi(word, &pid)) return FindByPid(pid);
    return Status(absl::StrCat("there is no process ", Excerpt(word)), ESRCH);
  }
  const std::vector<Candidate> all = RunningProcesses();
  std::vector<const Candidate*> matches;
  for (const Candidate& candidate : all) {
    if (AnswersTo(candidate, word)) matches.push_back(&candidate);
  }
  if (matches.empty()) return NoneCalled(word, all);
  if (matches.size() > 1) return Ambiguous(word, matches);
  return FindByPid(matches.front()->target.pid);
}

Status CheckAlive(const Target& target) {
  const Stat stat = ReadStat(target.pid);
  if (!stat.has_ended() && stat.start_ticks == target.start_ticks) return OkStatus();
  return Status(absl::StrCat("process ", Describe(target), " has ended"), ESRCH);
}

std::string Describe(const Target& target) {
  return absl::StrCat(target.pid, " (", target.name, ")");
}

}  // namespace prof
