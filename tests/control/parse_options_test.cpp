#include "control/parse_options.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>

#include <csignal>
#include <cstdlib>
#include <random>
#include <string>
#include <vector>

#include "base/text.h"
#include "control/option_table.h"
#include "control/option_values.h"
#include "control/page_options.h"
#include "tests/support/catch.h"
#include "tests/support/temp_folder.h"

namespace prof {
namespace {

// Of options that must raise neither an error nor a warning.
Config Accepted(const std::string& text) {
  const ParsedOptions parsed = ParseOptions(text);
  CAPTURE(text, parsed.status.message(), parsed.warnings);
  REQUIRE((parsed.status.ok() && parsed.warnings.empty()));
  return parsed.config;
}

Config Meaning(const std::string& text) {
  Config config = Accepted(text);
  config.text.clear();
  return config;
}

std::string ErrorOf(const std::string& text) {
  return std::string(ParseOptions(text).status.message());
}

std::string WarningsOf(const std::string& text) {
  const ParsedOptions parsed = ParseOptions(text);
  CAPTURE(text, parsed.status.message());
  REQUIRE(parsed.status.ok());
  return absl::StrJoin(parsed.warnings, "\n");
}

TEST_CASE("the report's options are checked") {
  CHECK(Accepted("title='a, b',minwidth=0.5%,reverse,inverted,samples").page ==
        PageOptions{"a, b", 0.5, true, true, true});
  CHECK(Accepted("source=HTTPS://git.test/{commit}/{file}#L{line}").page.source_url ==
        "HTTPS://git.test/{commit}/{file}#L{line}");
  for (const char* bad :
       {"minwidth=101", "minwidth=nan", "source=javascript:alert(1)//{file}",
        "source=file:///{file}", "source=https://{file}", "source=https://git.test/",
        "source=https://me:secret@git.test/{file}", "source=https://git.test/{file}{row}"}) {
    CAPTURE(bad);
    CHECK_FALSE(ErrorOf(bad).empty());
  }
}

TEST_CASE("a service's labels come from the options, then from OpenTelemetry's variables") {
  using Texts = std::map<std::string, std::string>;
  Texts environment = {
      {"OTEL_RESOURCE_ATTRIBUTES",
       "service.name=a, service.version = 1%2C2%, zone=x,vcs.ref.head.revision=f00,"}};
  CHECK(ServiceLabels({}, environment) ==
        Texts{{"service", "a"}, {"version", "1,2%"}, {"commit", "f00"}});
  environment["OTEL_SERVICE_NAME"] = "b";
  const Config config = Accepted("start,version=3,commit=abc");
  CHECK(config.action == Action::kStart);
  CHECK(ServiceLabels(config, environment) ==
        Texts{{"service", "b"}, {"version", "3"}, {"commit", "abc"}});
}

TEST_CASE("every option sets its own field, and no other") {
  const std::pair<std::string, Config> cases[] = {
      {"", {}},
      {"start", {.action = Action::kStart, .cpu = CpuConfig{}}},
      {"resume", {.action = Action::kResume, .cpu = CpuConfig{}}},
      {"stop", {.action = Action::kStop}},
      {"dump", {.action = Action::kDump}},
      {"status", {.action = Action::kStatus}},
      {"version", {.action = Action::kVersion}},
      {"help", {.action = Action::kHelp}},
      {"stop,signal=27", {.action = Action::kStop, .signal = SIGPROF}},
      {"stop,loop=90", {.action = Action::kStop, .loop = Deadline{90 * kSecond}}},
      {"stop,timeout=1:02:03",
       {.action = Action::kStop, .timeout = Deadline{3723 * kSecond, true}}},
      {"stop,timeout=00:00", {.action = Action::kStop, .timeout = Deadline{0, true}}},
      {"stop,memlimit=32MiB", {.action = Action::kStop, .memory_limit = 33'554'432}},
      {"stop,budget=0.5%", {.action = Action::kStop, .budget = 0.005}},
      {"stop,jstackdepth=99", {.action = Action::kStop, .max_depth = 99, .kept_depth = 99}},
      {"stop,jstackdepth=99/7", {.action = Action::kStop, .max_depth = 99, .kept_depth = 7}},
      {"stop,cstack=vm", {.action = Action::kStop, .native_stacks = NativeStacks::kUnwindTables}},
      {"stop,cstack=vmx", {.action = Action::kStop, .native_stacks = NativeStacks::kEverywhere}},
      {"stop,cstack=FP", {.action = Action::kStop, .native_stacks = NativeStacks::kFramePointers}},
      {"stop,cstack=no", {.action = Action::kStop, .native_stacks = NativeStacks::kNone}},
      {"stop,features=agct", {.action = Action::kStop, .force_agct = true}},
      {"file=A=%p.jfr", {.action = Action::kDump, .file = "A=%p.jfr"}},
      {"jfr", {.action = Action::kDump, .format = "jfr"}},
      {"collapsed", {.action = Action::kDump, .format = "collapsed"}},
      {"pprof", {.action = Action::kDump, .format = "pprof"}},
      {"otlp", {.action = Action::kDump, .format = "otlp"}},
      {"flat", {.action = Action::kDump, .format = "text", .flat = UINT32_MAX}},
      {"flat=200,traces=5", {.action = Action::kDump, .format = "text", .flat = 200, .traces = 5}},
      {"total", {.total = true}},
      {"total,samples", {.page = {.by_samples = true}}},
      {"threads", {.threads = true}},
      {"threads=true,threads=OFF", {}},
      {"simple", {.simple = true}},
      {"sig", {.signatures = true}},
      {"ann", {.annotate = true}},
      {"lib", {.libraries = true}},
      {"dot", {.dotted = true}},
      {"norm", {.normalize = true}},
      {"include=A*,exclude=*b,include=c d", {.include = {"A*", "c d"}, .exclude = {"*b"}}},
      {"cmdline", {.record_command_line = true}},
      {"stop,nofork", {.action = Action::kStop, .no_fork = true}},
      {"stop,only=Nginx*,only=java", {.action = Action::kStop, .only = {"Nginx*", "java"}}},
      {"log=My.log", {.log_file = "My.log"}},
      {"loglevel=WARN", {.log_level = LogLevel::kWarn}},
      {"quiet", {.quiet = true}},
      {"strict", {.strict = true}},
  };
  for (const auto& one : cases) {
    CAPTURE(one.first);
    CHECK((Meaning(one.first) == one.second));
  }
}

TEST_CASE("events choose the engine, and the interval applies wherever it stands") {
  using enum CpuEngineChoice;
  const std::pair<std::string, CpuConfig> cases[] = {
      {"event=cpu", {kBest, 10'000'000}},
      {"interval=250000", {kBest, 250'000}},
      {"cpu=2ms", {kBest, 2'000'000}},
      {"interval=0.5ms,event=cpu-clock", {kPerf, 500'000}},
      {"event=CTimer+cpu,interval=1s,interval=1ms", {kThreadTimers, 1'000'000}},
      {"cpu,event=itimer,event=cpu", {kProcessTimer, 10'000'000}},
  };
  for (const auto& one : cases) {
    CAPTURE(one.first);
    CHECK((Accepted("start," + one.first).cpu == one.second));
  }
}

TEST_CASE("engines combine, and interval is the rate of the first event") {
  const Config four = Accepted("start,interval=1m,event=alloc+cpu,event=lock,wall=20ms");
  CHECK(four.alloc_bytes == 1 << 20);
  CHECK(four.cpu.value().interval_ns == 10'000'000);
  CHECK(four.lock_ns == 10'000);
  CHECK(four.wall.value().interval_ns == 20'000'000);
  CHECK(!four.native_alloc_bytes);

  CHECK(!Accepted("start,lock=0").cpu);
  CHECK(Accepted("start,lock=0").lock_ns == 0);
  CHECK(Accepted("start,nativemem=0").native_alloc_bytes == 1);
  CHECK(Accepted("start,live").alloc_bytes == 512 << 10);
  CHECK(!Accepted("start,nativemem,live").alloc_bytes);
  CHECK(Accepted("start,event=offcpu").wall.value().blocked_only);
  CHECK(!Accepted("start,event=offcpu+wall").wall.value().blocked_only);
  const Config all = Accepted("start,alloc=2m,all");
  CHECK((all.cpu && all.wall && all.lock_ns && all.native_alloc_bytes && all.native_lock_ns &&
         all.live));
  CHECK(all.alloc_bytes == 2 << 20);
  CHECK_THAT(WarningsOf("start,wall,interval=5ms"), HasText("write the rate as wall=10ms"));
}

TEST_CASE("threads are chosen by id, range and name") {
  CHECK(Accepted("start,wall,filter=120-127,132,filter=Worker-*+main").thread_filter ==
        std::vector<std::string>{"120-127", "132", "Worker-*", "main"});
  CHECK_THAT(WarningsOf("start,filter=7"), HasText("wall and offcpu only"));
}

TEST_CASE("retention takes a count, a size and an age, and needs files to apply to") {
  const Config config = Accepted("start,loop=1m,keep=24,maxsize=1.5GB,maxage=7 days");
  CHECK((config.retention == RetentionLimits{24, uint64_t{1536} << 20, 604800 * kSecond}));
  CHECK(config.text == "start,loop=1m,keep=24,maxsize=1536m,maxage=7d");
  for (const char* text : {"start,keep=3", "dump,file=%t.jfr,maxage=1d"}) {
    CHECK_THAT(WarningsOf(text), HasText("only to a start with file= or loop="));
  }
}

TEST_CASE("every spelling has the same normal form") {
  const std::string normal =
      "start,event=cpu,interval=500us,loop=90s,memlimit=2g,file=My Dir/a.jfr";
  for (const char* text : {
           "START,Event=CPU,INTERVAL=0.5MS,Loop=1.5M,MemLimit=2GiB,FILE=My Dir/a.jfr",
           " start , event = cpu ,\tinterval = 500 us,,loop=90,memlimit=2048MB, file=My Dir/a.jfr "
           ",\n",
           "\ufeffstart\r\nevent=cpu,\r\ninterval=500000\r\nloop=1m30s\r\nmemlimit=2g\r\n"
           "file=My Dir/a.jfr\r\n",
           "start,event='cpu',interval=\"500us\" ,loop=90s,memlimit=2g,file=\"My Dir/a.jfr\"",
           "\"start,event=cpu,interval=500us,loop=90s,memlimit=2g,file='My Dir/a.jfr'\"\n",
           "start,\u00a0event=cpu,interval=500us,loop=90s,memlimit=2g,file=\u201cMy "
           "Dir/a.jfr\u201d",
       }) {
    CHECK(Accepted(text).text == normal);
    CHECK((Accepted(text) == Accepted(normal)));
  }
}

TEST_CASE("quotes keep commas, spaces and other quotes") {
  const Config config = Accepted(R"x(include="f(int, int)",include=' a"''b ',file=it's.jfr)x");
  CHECK(config.include == std::vector<std::string>{"f(int, int)", " a\"'b "});
  CHECK(config.file == "it's.jfr");
  CHECK((Accepted(config.text) == config));
}

TEST_CASE("limits hold at their edge, and the help states them") {
  struct Limit {
    std::string inside, outside, words;
  };
  const Limit limits[] = {
      {"interval=100us", "interval=99999", "at least 100us"},
      {"wall=1ms", "wall=999us", "at least 1ms"},
      {"alloc=1g", "alloc=1025m", "at most 1g"},
      {"loop=10ms", "loop=9.999ms", "at least 10ms"},
      {"memlimit=16m", "memlimit=16777215", "at least 16m"},
      {"budget=0.1%", "budget=0.09%", "from 0.1% to 100%"},
      {"budget=100%", "budget=101%", "from 0.1% to 100%"},
      {"loop=1s,keep=1", "keep=0", "from 1 to 1000000"},
      {"loop=1s,keep=1000000", "keep=1000001", "from 1 to 1000000"},
      {"loop=1s,maxsize=1k", "maxsize=1023", "at least 1k"},
      {"loop=1s,maxage=1s", "maxage=999ms", "at least 1s"},
      {"jstackdepth=1", "jstackdepth=0", "from 1 to 16384"},
      {"jstackdepth=16384", "jstackdepth=16385", "from 1 to 16384"},
  };
  for (const Limit& limit : limits) {
    Accepted("start," + limit.inside);
    CHECK_THAT(ErrorOf(limit.outside), HasText(limit.outside + ": ") && HasText(limit.words));
    CHECK_THAT(OptionReference(), HasText(limit.words));
  }
  Accepted("file=" + std::string(8187, 'x'));
  CHECK(ErrorOf("file=" + std::string(8188, 'x')) ==
        "the options are 8193 bytes long; the limit is 8192");
}

TEST_CASE("a bad value is named with its cause and a valid form") {
  const std::pair<std::string, std::string> cases[] = {
      {"interval=10", "a bare number is nanoseconds"},
      {"interval=10m", "did you mean 10ms?"},
      {"interval=10mss", "did you mean 10ms?"},
      {"interval=-1ms", "cannot be negative"},
      {"interval=99999999999999999999", "too large"},
      {"interval", "write interval=RATE"},
      {"file=", "write file=PATTERN"},
      {"loop=0", "at least 10ms"},
      {"loop=1,5s", "write numbers as 1.5"},
      {"jstackdepth=1,000", "a comma ends the value"},
      {"loop=24:00:00", "to 23:59:59"},
      {"timeout=1:2:3:4", "not a time of day"},
      {"timeout=3651d", "at most 3650d"},
      {"maxage=7", "needs a unit, as in 12h or 7d"},
      {"maxage=12:00", "unknown unit"},
      {"maxage=3651d", "at most 3650d"},
      {"maxsize=500", "write a unit"},
      {"memlimit=-1", "cannot be negative"},
      {"budget=0.5", "such as 1%"},
      {"budget=nan%", "such as 1%"},
      {"jstackdepth=-1", "from 1 to 16384"},
      {"jstackdepth=4294967297", "from 1 to 16384"},
      {"jstackdepth=10/11", "M in N/M must be a whole number from 1 to 10"},
      {"cstack=dwraf", "did you mean dwarf?"},
      {"loglevel=loud", "use debug, info, warn, error or none"},
      {"features=agct+agtc", "did you mean agct?"},
      {"threads=maybe", "is a switch"},
      {"start=now", "takes no value"},
      {"event=cpuu", "did you mean cpu?"},
      {"event=cycels", "did you mean cycles?"},
      {"event=cycles+page-faults", "one perf event or function can be sampled at a time"},
      {"trace=A", "pkg.Class.method"},
      {"lock=1m", "did you mean 1ms?"},
      {"filter=9-3", "names no thread"},
      {"event=ctimer+itimer", "keep one of"},
      {"file=\"a.jfr", "not closed"},
  };
  for (const auto& [option, advice] : cases) {
    const std::string error = ErrorOf("start," + option);
    CHECK_THAT(error, HasText(option + ": ") && HasText(advice));
  }
  CHECK_THAT(ErrorOf("file='a'quiet"), HasText("follows the closing quote"));
  CHECK_THAT(ErrorOf(std::string("file=a\0b", 8)), HasText("NUL"));
}

TEST_CASE("the first error is kept, and the options for reporting it are still read") {
  for (const std::string& bad : {std::string("loop=x,cstack=y"), std::string(9000, 'x')}) {
    const ParsedOptions parsed = ParseOptions(bad + ",strict,log=a.log");
    CHECK_FALSE(parsed.status.ok());
    CHECK_THAT(parsed.status.message(), !HasText("cstack"));
    CHECK(parsed.config.strict);
    CHECK(parsed.config.log_file == "a.log");
  }
}

TEST_CASE("signals go by number or name, unless the host needs them") {
  CHECK(Accepted("start,signal=SIGVTALRM").signal == SIGVTALRM);
  CHECK(Accepted("start,signal=prof/26").signal == SIGPROF);
  CHECK(Accepted("start,signal=SigRtMin+3").signal == SIGRTMIN + 3);
  CHECK(Accepted("start,signal=rtmax-1").signal == SIGRTMAX - 1);
  for (const char* name : {"9", "stop", "SIGSEGV", "trap", "15", "usr2", "32", "62", "27/11"}) {
    CHECK_THAT(ErrorOf(absl::StrCat("signal=", name)), HasText("cannot sample with signal"));
  }
  for (const char* name : {"65", "-1", "SIGFOO", "rtmin+40", "rtmax-40", "27/", "27/26/10"}) {
    CHECK_THAT(ErrorOf(absl::StrCat("signal=", name)), HasText("no such signal"));
  }
}

TEST_CASE("a perf event takes a count for its interval, and does not mix with cpu") {
  const Config config = ParseOptions("start,event=cpu/event=0x3c,umask=1/+wall,interval=2m").config;
  CHECK(config.counter.value().name.text == "cpu/event=0x3c:umask=1/");
  CHECK(config.counter.value().interval == 2'000'000);
  CHECK(config.wall);
  CHECK(ParseOptions("start,event=kprobe:F+8").config.counter.value().name.offset == 8);
  CHECK_THAT(ErrorOf("start,event=page-faults,interval=1ms"),
             HasText("must be a number of events"));
  CHECK_THAT(ErrorOf("start,event=cpu+cycles"), HasText("keep one of the two"));
  CHECK_THAT(ErrorOf("start,event=ctimer,alluser"), HasText("take perf"));
}

TEST_CASE("an option that does nothing gets a warning that says why") {
  CHECK(WarningsOf("start,intreval=1ms") == "unknown option \"intreval\"; did you mean interval?");
  CHECK_THAT(WarningsOf("--loop=1s"), HasText("did you mean loop?"));
  CHECK_THAT(WarningsOf("start,ctimer"), HasText("did you mean event=ctimer?"));
  CHECK_THAT(WarningsOf("start event=cpu"), HasText("commas between options"));
  CHECK_THAT(WarningsOf("fdtransfr"), HasText("did you mean fdtransfer?"));
  CHECK_THAT(WarningsOf("xyzzy"), HasText("\"help\" lists them"));
  CHECK_THAT(WarningsOf("mcache"), HasText("option \"mcache\" has no effect: names are"));
  CHECK(WarningsOf("framebuf=1000") == "option \"framebuf\" is retired");
  CHECK_THAT(WarningsOf("start,cstack=lbr"), HasText("retired"));
  CHECK_THAT(WarningsOf("start,features=stats+agct"), HasText("stats has no effect"));
  CHECK_THAT(WarningsOf("start,stop"), HasText("only the last"));
  CHECK(ParseOptions("start,xyzzy,mcache,total").config.text == "start,total");
}

TEST_CASE("a flood of warnings is cut short") {
  const ParsedOptions parsed = ParseOptions(absl::StrJoin(std::vector<std::string>(100, "x"), ","));
  CHECK(parsed.warnings.size() == 10);
  CHECK_THAT(parsed.warnings.back(), HasText("91 more"));
}

TEST_CASE("strict makes a warning an error") {
  CHECK_THAT(ErrorOf("start,lop=1s,strict"), HasText("did you mean loop?"));
}

TEST_CASE("without an action, nothing starts") {
  for (const char* text : {"event=cpu", "interval=1ms", "loop=1s", "loop=1s,file=a.jfr"}) {
    CHECK_THAT(WarningsOf(text), HasText("add \"start\""));
  }
  CHECK((ParseOptions("event=cpu,loop=1s").config.action == Action::kNone));
  // As JMH asks for its output.
  CHECK((Accepted("collapsed,event=cpu,interval=1000000,file=a.csv").action == Action::kDump));
}

TEST_CASE("any string gives printable messages, and a normal form that means the same") {
  std::vector<absl::string_view> pieces = {"\"",  "'",  " ", "\n",  "\x1b", "\xff",
                                           "+",   "/",  ":", ".",   "0",    "27",
                                           "100", "ms", "g", "cpu", "fp",   "\u201c"};
  const std::vector<absl::string_view> names = NamesOf(OptionSpecs());
  std::mt19937 random(1);
  int accepted = 0;
  for (int round = 0; round < 5000; ++round) {
    std::string text;
    for (auto options = 1 + random() % 2; options > 0; --options) {
      absl::StrAppend(&text, names[random() % names.size()], random() % 4 != 0 ? "=" : "");
      for (auto n = random() % 4; n > 0; --n)
        absl::StrAppend(&text, pieces[random() % pieces.size()]);
      text += ',';
    }
    CAPTURE(ToPrintable(text));
    const ParsedOptions parsed = ParseOptions(text);
    const std::string said =
        absl::StrCat(parsed.status.message(), absl::StrJoin(parsed.warnings, ""));
    REQUIRE(ToPrintable(said) == said);
    if (!parsed.status.ok()) continue;
    ++accepted;
    REQUIRE((ParseOptions(parsed.config.text).config == parsed.config));
  }
  CHECK(accepted > 500);
}

TEST_CASE("the table's defaults are the real ones, and no name is listed twice") {
  for (const OptionSpec& spec : OptionSpecs()) {
    CAPTURE(std::string(spec.name));
    CHECK(FindRow(OptionSpecs(), spec.name) == &spec);
    CHECK(FindRow(AbsentOptions(), spec.name) == nullptr);
    if (spec.initial.empty()) continue;
    CHECK((Meaning(absl::StrCat("start,", spec.name, "=", spec.initial)) == Meaning("start")));
  }
}

TEST_CASE("the help has every option and event, and fits a terminal") {
  const std::string help = OptionHelp();
  for (const OptionSpec& spec : OptionSpecs()) {
    CHECK_THAT(help, HasText(absl::StrCat("\n  ", spec.name, spec.form, " ")));
  }
  for (const EventSpec& event : EventSpecs()) {
    CHECK_THAT(help, HasText(absl::StrCat("\n  event=", event.name, " ")));
  }
  for (const absl::string_view line : absl::StrSplit(help, '\n')) CHECK(line.size() <= 80);
}

TEST_CASE("docs/options.md matches the option table") {
  const std::string path = PROF_SOURCE_DIR "/docs/options.md";
  const std::string opening = "<!-- Generated from control/option_table.cpp: begin -->\n";
  const std::string doc = ReadFile(path);
  const size_t begin = doc.find(opening);
  const size_t end = doc.find("<!-- Generated: end -->", begin);
  REQUIRE(end != std::string::npos);
  const std::string fresh =
      absl::StrCat(doc.substr(0, begin), opening, "\n", OptionReference(), "\n", doc.substr(end));
  if (std::getenv("PROF_UPDATE_DOCS") != nullptr) WriteFile(path, fresh);
  INFO("Regenerate it with: PROF_UPDATE_DOCS=1 scripts/test.sh -R docs/options.md");
  CHECK((ReadFile(path) == fresh));
}

}  // namespace
}  // namespace prof
