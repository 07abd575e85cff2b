// Every option and flag of async-profiler 4.5: each has its effect, or a warning that the manual
// has.

#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>

#include <span>

#include "tests/e2e/harness/harness.h"

namespace prof::peer_options {
namespace {

// Patterns are for a line of the replies, the messages or the files. A file of JFR counts as a line
// "jfr TYPE" for each type of event that it has, and "chunks N".
struct Row {
  // For OptionTour. Options alone stand for a recording of its work, in out.SUFFIX.
  const char* steps;
  const char* present;
  const char* absent = "";
  const char* suffix = "collapsed";
};

constexpr char kComputes[] = "*OptionTour.compute;*";
constexpr char kRuns[] = "Profiling is running*";
constexpr char kStopped[] = "Profiler is not active";

constexpr Row kActions[] = {
    {"start,interval=1ms work stop resume stop,collapsed", kComputes},
    {"start,interval=1ms work stop start stop,collapsed status", kStopped, kComputes},
    {"start,interval=1ms work dump,collapsed stop", kComputes},
    {"start,interval=1ms work file=@/out.collapsed stop", kComputes},
    {"start status stop", kRuns},
    {"start metrics stop", "libprof_*"},
    {"list", "*nativemem*"},
    {"version", "libprof *"},
    {"start,timeout=100ms 1000 status", kStopped},
    {"start,loop=100ms,file=@/%n.collapsed 1000 stop", "file 1.collapsed"},
    {"start,loop=23:59:59,timeout=23:59:58,file=@/%t.collapsed status stop", kRuns},
};

constexpr Row kEvents[] = {
    {"cpu", "engines: cpu every 10ms *"},
    {"event=cpu,interval=1ms", kComputes},
    {"event=itimer,interval=1ms", "engines: cpu every 1ms (itimer*"},
    {"event=ctimer,interval=1ms", "engines: cpu every 1ms (ctimer*"},
    {"event=wall,interval=2ms", "*OptionTour.work;*Thread.sleep*"},
    {"event=alloc", "*OptionTour.litter;byte[] *"},
    {"event=lock", "*OptionTour.contend;java.lang.Object *"},
    {"event=nativemem,interval=1k", "*OptionTour.compress;*alloc *"},
    {"event=nativelock", "engines: nativelock from 10us *"},
    {"event=OptionTour.compress,interval=2,total", "*OptionTour.work;OptionTour.compress 10"},
    {"alloc=1m", "engines: alloc every 1m *"},
    {"lock=1ms", "*OptionTour.contend;java.lang.Object *"},
    {"wall=2ms", "engines: wall every 2ms *"},
    {"nativemem=1k", "*OptionTour.compress;*alloc *"},
    {"nativelock=1ms", "engines: nativelock from 1ms *"},
    {"trace=OptionTour.compress", "*OptionTour.work;OptionTour.compress 10"},
    {"trace=OptionTour.co*:40ms", "*;OptionTour.compute 1"},
    {"start,proc=1,file=@/out.jfr 1600 stop", "jfr profiler.ProcessSample"},
    {"all", "engines: cpu *, wall *, alloc *live*, lock *, nativemem *, nativelock *", "", "jfr"},
    {"alloc=64k,live", "*OptionTour.keep;byte[] *", "*OptionTour.litter*"},
    {"alloc=64k,tlab", "*OptionTour.litter;byte[] *"},
    {"nativemem=1k", "jfr profiler.Free", "", "jfr"},
    {"nativemem=1k,nofree", "jfr profiler.Malloc", "jfr profiler.Free", "jfr"},
    {"wall=2ms,nobatch", "jfr jdk.ExecutionSample", "jfr profiler.WallClockSample", "jfr"},
    {"wall=2ms,filter=1-2,4", "engines: wall *", "*OptionTour*"},
    {"start,wall=2ms,filter,threads addthread work stop,collapsed,threads", "[main tid=*", "[VM *"},
    {"interval=1ms,sched", "[SCHED_OTHER];*"},
    {"interval=1ms,record-cpu", "[CPU-*];*"},
    {"event=ctimer,interval=1ms,signal=27/26", kComputes},
    {"memlimit=32m", "memory: * of memlimit=32m"},
};

constexpr Row kStacksAndWindows[] = {
    {"interval=1ms,jstackdepth=3/2", "[truncated];*", "*OptionTour.work;*OptionTour.compute*"},
    {"interval=1ms,cstack=fp", kComputes},
    {"nativemem=1k,cstack=dwarf", "*Deflater.init;*deflateInit2_;*"},
    {"nativemem=1k,cstack=vm", "*Deflater.init;*deflateInit2_;*"},
    {"interval=1ms,cstack=vmx", "*JavaMain;*OptionTour.main;*"},
    {"nativemem=1k,cstack=no", "*Deflater.init*", "*deflateInit2_*"},
    {"interval=1ms,features=pcaddr", "*OptionTour.compute;*0x*"},
    {"interval=1ms,features=agct", kComputes},
    // Their frames come by chance; java_stacks_test.cpp waits for them.
    {"interval=1ms,features=vtable+comptask", kComputes},
    {"interval=1ms,begin=JVM_StartThread,end=JVM_GC", "engines: cpu *", kComputes},
    {"interval=1ms,begin=JVM_StartThread,end=JVM_GC,nostop", kComputes},
    {"interval=1ms,ttsp", "jfr profiler.Window", "", "jfr"},
};

constexpr Row kOutput[] = {
    {"interval=1ms,flat=1", "Functions, * the top 1 of *", "Stacks, *", "txt"},
    {"interval=1ms,traces=1", "Stacks, * the top 1 of *", "Functions, *", "txt"},
    {"interval=1ms,collapsed", kComputes, "", "txt"},
    // A page's data is compressed. tests/page opens one with such options.
    {"flamegraph,title=Tour,minwidth=1,reverse,inverted", "<!*html>*", "", "txt"},
    {"tree", "<!*html>*", "", "txt"},
    {"interval=1ms,jfr", "jfr jdk.ExecutionSample", "", "bin"},
    {"interval=1ms,otlp", "*service.name*", "== cpu: *", "txt"},
    {"interval=1ms", "== cpu: *", "", "unknown"},
    {"lock,samples", "*OptionTour.contend;java.lang.Object 1"},
    {"lock,total", "*OptionTour.contend;java.lang.Object *", "*contend;java.lang.Object 1"},
    {"interval=1ms,threads", "[main tid=*];OptionTour.main;*"},
    {"interval=1ms,simple", "*;Optional.ifPresent;*"},
    {"interval=1ms,dot", "*;java.util.Optional.ifPresent;*"},
    {"interval=1ms,norm", "*;OptionTour$$Lambda.accept;*"},
    {"interval=1ms,sig", "*;OptionTour.compute()V;*"},
    {"interval=1ms,ann", "OptionTour.main_[0];*"},
    {"nativemem=1k,lib", "*;libc.so.6`*alloc *"},
    {"alloc=64k,include=*.keep", "*OptionTour.keep;*", "*OptionTour.litter*"},
    {"alloc=64k,exclude=*.keep", "*OptionTour.litter;*", "*OptionTour.keep*"},
    {"start,chunktime=2,file=@/out.jfr 4200 stop", "chunks *", "chunks 1"},
    // jfr_chunks_test.cpp fills a chunk, and reads the ticks.
    {"chunksize=1m,clock=monotonic", "chunks 1", "", "jfr"},
    {"interval=1ms,jfrsync=+jdk.GarbageCollection", "jfr jdk.GarbageCollection", "", "jfr"},
    {"trace=OptionTour.compress,ratelimit=trace:1", "[dropped] *"},
    {"quiet", kRuns, "libprof: profiling *"},
    {"start,loglevel=none stop status,loglevel=info", kStopped, "libprof: profiling *"},
    {"start,log=@/log stop status,log=/dev/stderr", "file log"},
};

// These take rights or hardware. counters_test.cpp holds those that a machine has to their truth.
constexpr const char* kPerfOptions[] = {"alluser",
                                        "target-cpu=0",
                                        "event=cpu-clock",
                                        "event=page-faults",
                                        "event=context-switches",
                                        "event=cycles",
                                        "event=ref-cycles",
                                        "event=instructions",
                                        "event=cache-references",
                                        "event=cache-misses",
                                        "event=branch-instructions",
                                        "event=branch-misses",
                                        "event=bus-cycles",
                                        "event=L1-dcache-load-misses",
                                        "event=LLC-load-misses",
                                        "event=dTLB-load-misses",
                                        "event=r1c2",
                                        "event=cpu/cache-misses/",
                                        "event=cpu/event=0x3c,umask=0x1/",
                                        "event=mem:optind+0/4:w",
                                        "event=trace:99999",
                                        "event=syscalls:sys_enter_sync",
                                        "event=kprobe:ksys_sync+0",
                                        "event=kretprobe:ksys_sync",
                                        "event=uprobe:mkdtemp+0",
                                        "event=uretprobe:mkdtemp",
                                        "event=JVM_GC"};

struct Warned {
  const char* option;
  const char* warning;
};
constexpr Warned kWarned[] = {
    {"jfropts=mem", "has no effect"},    {"mcache=5", "has no effect"},
    {"features=stats", "has no effect"}, {"features=mixed", "has no effect"},
    {"clock=tsc", "has no effect"},      {"fdtransfer", "prof --fdtransfer"},
    {"cstack=lbr", "is retired"},        {"framebuf=1000", "is retired"},
    {"width=1200", "is retired"},        {"allkernel", "is retired"},
    {"safemode=1", "is retired"}};

class Tour {
 public:
  // All that the steps led to, a line at a time.
  Words Take(const std::string& steps, const std::string& suffix = "collapsed") {
    const TempFolder files;
    const bool is_options = steps.find(' ') == steps.npos && steps != "list" && steps != "version";
    const size_t out_before = jvm_.out().size();
    const size_t err_before = jvm_.err().size();
    jvm_.SendLine(absl::StrReplaceAll(
        is_options ? "start," + steps + ",file=@/out." + suffix + " status work stop" : steps,
        {{"@", files.path().string()}}));
    jvm_.AwaitOutput("finished " + std::to_string(++lines_) + ".");
    std::string text = jvm_.out().substr(out_before) + jvm_.err().substr(err_before);
    for (const std::string& path : FilesIn(files.path())) {
      const std::string bytes = ReadFile(path);
      text += "\nfile " + path.substr(path.rfind('/') + 1) + "\n" +
              (bytes.starts_with("FLR") ? Summary(path) : bytes);
    }
    return absl::StrSplit(text, '\n');
  }

  void End() { CHECK(jvm_.Finish().status == 0); }

 private:
  std::string Summary(const std::string& path) const {
    // The tool insists on the suffix.
    std::filesystem::copy_file(path, folder_ / "copy.jfr",
                               std::filesystem::copy_options::overwrite_existing);
    const Outcome summary = Run(folder_, BuildJdk().Tool("jfr", {"summary", "copy.jfr"}));
    REQUIRE(summary.status == 0);
    std::string text;
    for (const absl::string_view line : absl::StrSplit(summary.out, '\n')) {
      const Words words = absl::StrSplit(line, ' ', absl::SkipEmpty());
      if (words.size() == 2 && words[0] == "Chunks:") text += "chunks " + words[1] + "\n";
      if (words.size() == 3 && words[1] != "0") text += "jfr " + words[0] + "\n";
    }
    return text;
  }

  TempFolder folder_;
  Process jvm_{folder_,
               BuildJdk().Java({AgentPath(""), "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-cp",
                                std::string(kClasses) + ":" PROF_JAR, "OptionTour"})};
  int lines_ = 0;
};

bool HasLine(const Words& lines, const std::string& pattern) {
  return std::ranges::any_of(lines, [&](const auto& line) { return Matches(pattern, line); });
}

void CheckEffects(std::span<const Row> rows) {
  Tour tour;
  for (const Row& row : rows) {
    CAPTURE(row.steps, row.present, row.absent);
    const Words lines = tour.Take(row.steps, row.suffix);
    CHECK(HasLine(lines, row.present));
    CHECK((*row.absent == '\0' || !HasLine(lines, row.absent)));
    CHECK_FALSE(HasLine(lines, "refused: *"));
    CHECK_FALSE(HasLine(lines, "libprof: *option*"));
  }
  tour.End();
}

TEST_CASE("async-profiler's actions and times have their effect") { CheckEffects(kActions); }
TEST_CASE("async-profiler's events have their effect") { CheckEffects(kEvents); }
TEST_CASE("async-profiler's options for stacks have their effect") {
  CheckEffects(kStacksAndWindows);
}
TEST_CASE("async-profiler's options for output have their effect") { CheckEffects(kOutput); }

TEST_CASE("async-profiler's perf events start, or are refused for what the machine lacks") {
  Tour tour;
  for (const std::string option : kPerfOptions) {
    CAPTURE(option);
    const Words lines = tour.Take("start,strict," + option + " status stop");
    CHECK(HasLine(lines, kRuns) != HasLine(lines, "refused: no * profile: *"));
  }
  tour.End();
}

TEST_CASE("async-profiler's other options get a warning, which the manual explains") {
  const std::string manual = ReadFile(PROF_SOURCE_DIR "/docs/migrating.md");
  const size_t begin = manual.find("## Ignored, with a warning");
  const std::string section = manual.substr(begin, manual.find("\n## ", begin) - begin);
  Tour tour;
  for (const auto& [text, warning] : kWarned) {
    const std::string option = text;
    CAPTURE(option);
    const Words lines = tour.Take("start," + option + " status stop");
    CHECK(HasLine(lines, kRuns));
    CHECK(HasLine(lines, std::string("libprof: *") + warning + "*"));
    CHECK_THAT(section, HasText("`" + option + "`") ||
                            HasText("`" + option.substr(0, option.find('=')) + "`"));
  }
  tour.End();
}

TEST_CASE("prof takes each of asprof's flags") {
  constexpr int kNoTarget = 3;
  const TempFolder folder;
  for (const char* flags :
       {"-d 1 -e cpu,alloc -i 1ms -j 9 -t -s -n -g -a -l -o flat=5 -f out.txt -I a -X b -L warn",
        "-F vtable,comptask --title t --minwidth 1 --reverse --inverted --total --dot",
        "--alloc 1m --live --lock 1ms --wall 5ms --nativemem 1m --nofree --nativelock 1ms --tlab",
        "--all --proc 5 --trace a.B.c:1ms --filter 120-127,132 --nobatch --memlimit 32m",
        "--all-user --sched --record-cpu --target-cpu 0 --signal 27 --cstack fp --fdtransfer",
        "--begin a --end b --nostop",
        "--ttsp",
        "--loop 1m --timeout 1h",
        "--libpath lib.so",
        "--jfrsync profile --jfropts mem --chunksize 1m --chunktime 1m --clock tsc -f out.jfr",
        "--ratelimit cpu:1000;alloc:200",
        "-v",
        "collect",
        "start",
        "resume",
        "stop",
        "dump",
        "status",
        "metrics",
        "list",
        "jcmd"}) {
    CAPTURE(flags);
    const Words words = absl::StrSplit(flags, ' ');
    // No pid is that large.
    CHECK(Run(folder, Words{kProf} + words + Words{"99999999"}).status == kNoTarget);
  }
}

}  // namespace
}  // namespace prof::peer_options
