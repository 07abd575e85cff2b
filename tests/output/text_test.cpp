// Reading collapsed stacks, the text report, and which format a suffix means.

#include <string>

#include "output/function_totals.h"
#include "output/read/collapsed_reader.h"
#include "tests/output/random_profile.h"
#include "tests/output/read_back.h"

namespace prof {
namespace {

ReadBack Read(const std::string& bytes, const std::string& name = "") {
  return ReadBack([&](BatchSink sink, Log& log) { return ReadCollapsed(bytes, name, sink, log); });
}

TEST_CASE("Collapsed stacks come back as the same text, in any style") {
  for (uint32_t seed = 0; seed < 256; seed += 5) {
    INFO("seed " << seed);
    const auto bit = [&](int place) { return (seed >> place & 1) != 0; };
    const std::string text = Written(RandomProfile(seed).Make(), kCollapsedFormat,
                                     {.total = bit(0),
                                      .threads = bit(1),
                                      .simple = bit(2),
                                      .signatures = bit(3),
                                      .annotate = bit(4),
                                      .libraries = bit(5),
                                      .dotted = bit(6),
                                      .holders = bit(7)});
    if (text.empty()) continue;
    REQUIRE(LooksLikeCollapsed(text));
    const ReadBack back = Read(text);
    REQUIRE((back.error + back.warnings).empty());
    REQUIRE(back.Collapsed() == text);
  }
  const std::string folded = "[a tid=1];run 2\n[overflow];run 1\nzip 1\n[idle] 9\n[dropped] 3\n";
  CHECK(Read(folded).Collapsed() == folded);
}

TEST_CASE("Collapsed frames are read as threads and functions, not as mere text") {
  const ReadBack back =
      Read("[io 1 tid=7];a/M$$Lambda$14/0x8.run_[j];a/b/C.f;net/http.Get;read_[k] 2\n[dropped] 3");
  CHECK(back.Collapsed({.simple = true, .normalize = true}) ==
        "[io 1 tid=7];M$$Lambda.run_[j];C.f;net/http.Get;read_[k] 2\n[dropped] 3\n");
  const Profile::Row row = back.profile.Rows().at(0);
  CHECK((back.profile.definitions().threads[row.key.thread] == Thread{7, "io 1"}));
  CHECK(back.profile.definitions().stacks[row.key.stack].size() == 4);
  CHECK(row.weight == 0);
  CHECK(back.profile.TallyOf(EventKind::kCpu).dropped == 3);
}

std::string Utf16(const std::u16string& text, bool is_big_endian) {
  std::string bytes;
  for (const char16_t unit : text) {
    bytes += static_cast<char>(is_big_endian ? unit >> 8 : unit);
    bytes += static_cast<char>(is_big_endian ? unit : unit >> 8);
  }
  return bytes;
}

TEST_CASE("Collapsed stacks read alike however they were saved") {
  const std::u16string wide = u"main;größe 日😀 3\r\nmain;walk 2\r\n";
  for (const std::string& bytes : std::vector<std::string>{
           "main;größe 日😀 3\r\nmain;walk 2", "main;größe 日😀 3\rmain;walk 2\r",
           "\xef\xbb\xbfmain;größe 日😀 3\n\xef\xbb\xbfmain;walk 2\n",
           "\n# made in 2024\n  main;größe 日😀\t3 \n\nmain;walk  1.0\nrest 0\nmain;walk 1\n\n",
           Utf16(u"\ufeff" + wide, false), Utf16(u"\ufeff" + wide, true), Utf16(wide, false)}) {
    CHECK(LooksLikeCollapsed(bytes));
    const ReadBack back = Read(bytes);
    CHECK(back.error + back.warnings + back.Collapsed() == "main;größe 日😀 3\nmain;walk 2\n");
  }
  for (const std::string& other :
       std::vector<std::string>{"", "Dear reader,\n", {"\177ELF\0 1\n", 8}}) {
    CHECK_FALSE(LooksLikeCollapsed(other));
  }
}

TEST_CASE("The event of collapsed stacks comes from a heading, or else from the name") {
  const auto event = [](const std::string& text, const std::string& name) {
    return std::string(SpecOf(Read(text, name).profile.Rows().at(0).key.kind).name);
  };
  CHECK(event("a 1", "/lock/out.alloc.collapsed") == "alloc");
  CHECK(event("a 1", "out.nativemem-4242.folded.gz") == "nativemem");
  CHECK(event("a 1", "collapsed-Wall.csv") == "wall");
  CHECK(event("a 1", "lock-server-7.collapsed") == "cpu");
  CHECK(event("# lock\na 1", "out.alloc.collapsed") == "lock");
}

TEST_CASE("Bad collapsed lines are named, and the rest are used") {
  const auto complaint = [](const std::string& line) {
    const ReadBack back = Read("a 1\r\n\r\n" + line + "\nb 2\n");
    CHECK(back.Collapsed() == "a 1\nb 2\n");
    return back.warnings;
  };
  CHECK(complaint("a;b") == "skipped line 3: it does not end in a space and a count\n");
  CHECK_THAT(complaint("a -1\na 1.500\na 1,500"), HasText("skipped 3 lines (3, 4, 5); line 3: "));
  CHECK_THAT(complaint("a 1\x1b[2J"), HasText("\"1\\x1b[2J\" is not a whole number"));
  CHECK_THAT(complaint("a 9223372036854775807"), HasText("add up to over 2^63"));
  CHECK_THAT(complaint(std::string(65536, ';') + " 1"), HasText("limit of 65536 frames"));
  CHECK_THAT(complaint(std::string(65537, 'x') + " 1"), HasText("limit of 65536 bytes"));
  CHECK_THAT(Read("a\nb\n").error, HasText("no stacks; skipped 2 lines (1, 2)"));
}

Profile SmallProfile() {
  BatchMaker maker;
  maker.SetEngines(
      {TestEngine(EventKind::kCpu), {EventKind::kAlloc, "jvmti", 512 << 10, "", "alloc"}});
  maker.Add({Native("main"), Native("walk"), Native("walk"), Native("leaf")}, 100);
  maker.Add({Native("main"), Native("walk")}, 20);
  maker.Drop(5);
  maker.Add({.weight = 3 << 20, .kind = EventKind::kAlloc}, {Native("main"), Class("[B")});
  return ProfileOf(maker.Take());
}

TEST_CASE("Totals by function count a recursive call once, and leave threads out") {
  std::string rows;
  for (const auto& row : TotalsByFunction(SmallProfile(), {.threads = true}).rows) {
    absl::StrAppend(&rows, row.name, " ", row.self.count, " ", row.total.count, ", ");
  }
  CHECK(rows == "leaf 100 100, walk 20 120, [dropped] 5 5, main 0 120, ");
}

TEST_CASE("The text report has each event in its own unit") {
  CHECK(Written(SmallProfile(), kTextFormat, {.flat = 2, .traces = 1}) ==
        R"(Profile: shop, pid 77 on web-1; 1.00 s

== cpu: 1.25 s in 125 samples, one every 10.0 ms (test); 5 dropped

Stacks, leaf first: the top 1 of 3

--- 80.00%: 1.00 s in 100 samples
  [ 0] leaf
  [ 1] walk
  [ 2] walk
  [ 3] main

Functions, by what they account for themselves: the top 2 of 4

      self    self%      total   total%   samples  function
    1.00 s   80.00%     1.00 s   80.00%       100  leaf
    200 ms   16.00%     1.20 s   96.00%        20  walk

== alloc: 3.00 MB in 1 sample, one every 512 kB (jvmti)

Stacks, leaf first: all 1

--- 100.00%: 3.00 MB in 1 sample
  [ 0] byte[]
  [ 1] main

Functions, by what they account for themselves: all 2

      self    self%      total   total%   samples  function
   3.00 MB  100.00%    3.00 MB  100.00%         1  byte[]
       0 B    0.00%    3.00 MB  100.00%         0  main
)");
  CHECK_THAT(Written(SmallProfile(), kTextFormat), HasText("Stacks") && HasText("Functions"));
  CHECK_THAT(Written(SmallProfile(), kTextFormat, {.flat = 9}), !HasText("Stacks"));
  CHECK_THAT(Written(Read("a 3\nb 1").profile, kTextFormat, {.traces = 9}),
             HasText("== cpu: 4 samples\n") && HasText("--- 75.00%: 3 samples\n"));
}

TEST_CASE("An unknown suffix means text, unless it is a near miss") {
  const auto format = [](const char* path) {
    const StatusOr<const Format*> found = FormatOfFile(path);
    return found.ok() ? std::string((*found)->name) : found.status().message();
  };
  for (const char* path : {"a.txt", "a.log", "a.out", "a.text", "a.jfr/summary", "/dev/stderr"}) {
    CHECK(format(path) == "text");
  }
  CHECK(format("a.PB.GZ") == "pprof");
  CHECK_THAT(format("a.jrf"), HasText("did you mean .jfr?"));
  CHECK_THAT(format("a.htm"), HasText("did you mean .html?"));
  CHECK_THAT(format("a.jfr.%n"), HasText("did you mean .jfr?"));
  CHECK_THAT(format("a.prof"), HasText("did you mean .pprof?"));
  CHECK_THAT(format("a.svg"), HasText("no format has this suffix"));
  CHECK(PathOfView("/a.b/out.pb.gz", "alloc") == "/a.b/out.alloc.pb.gz");
}

}  // namespace
}  // namespace prof
