// The page as bytes. tests/page/ tests what a browser makes of it.
#include "output/html/page.h"

#include <absl/strings/escaping.h>
#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>

#include "output/gzip.h"
#include "output/html/viewer_assets.h"
#include "tests/output/batch_maker.h"
#include "tests/support/catch.h"

namespace prof {
namespace {

constexpr absl::string_view kDataStart = "id=\"data\">";

std::string PageOf(BatchMaker& maker, const TextStyle& style = {}) {
  Profile profile(size_t{64} << 20, TimeAxis::kKept);
  profile.Add(maker.Take());
  std::string page;
  WriteFlameGraphPage(profile, style,
                      [&](absl::string_view piece) { absl::StrAppend(&page, piece); });
  return page;
}

absl::string_view Base64Of(absl::string_view page) {
  page.remove_prefix(page.rfind(kDataStart) + kDataStart.size());
  return page.substr(0, page.find('<'));
}

std::string DataOf(absl::string_view page) {
  std::string gzip;
  REQUIRE(absl::Base64Unescape(Base64Of(page), &gzip));
  const StatusOr<std::string> data = Gunzip(gzip, size_t{1} << 30);
  REQUIRE(data.ok());
  return *data;
}

std::string MarkupOf(std::string page) {
  const absl::string_view base64 = Base64Of(page);
  return page.erase(base64.data() - page.data(), base64.size());
}

TEST_CASE("no text of a profile or of the options reaches a page's markup") {
  BatchMaker plain;
  BatchMaker hostile;
  hostile.Add({Native("</script>\"\\\n\xff")}, 1, {.tid = 1, .os_name = "<!--"});
  const std::string page = PageOf(hostile, {.page = {.title = "</title><img src=x>"}});
  CHECK(MarkupOf(page) == MarkupOf(PageOf(plain)));
  CHECK(absl::StrContains(DataOf(page), "[\"</script>\\\"\\\\\\\\x0a\xef\xbf\xbd\",\"native\""));
  CHECK(absl::StrContains(page, "default-src 'none'"));
  CHECK(absl::StrContains(page, absl::StrCat("script-src 'sha256-", kViewerScriptHash, "';")));
}

TEST_CASE("a page's data is laid out as documented") {
  BatchMaker maker;
  maker.Add({Native("main"), Native("a")}, 3);
  maker.Add({Native("main"), Native("b")}).time_ns += 100 * kMillisecond;
  const std::string data = DataOf(PageOf(maker));
  CHECK(data[0] == kPageDataVersion);
  const std::string ms10 = "\x80\xad\xe2\x04";
  const std::string ms30 = "\x80\x87\xa7\x0e";
  const std::string frames = {3, 0, 1, 2, 0, 0, 0, 3, 3, 3};
  const std::string stacks = {2, 0, 1, 2, 1, 0, 1, 2};
  const std::string rows = std::string{2, 0, 1, 0, 0, 0, 0, 0, 0, 0, 0, 3, 1} + ms30 + ms10;
  const std::string drops = {0, 0};
  const std::string cells = std::string{1, 1, 0, 5, 3, 1} + ms30 + ms10;
  const std::string end_of_json =
      R"("slotMs":20,"lengths":null}],)"
      R"("context":{"vitals":[],"gcPauses":[],"windows":[],"triggers":[]}})";
  CHECK(absl::EndsWith(data, absl::StrCat(end_of_json, frames, stacks, rows, drops, cells)));
}

TEST_CASE("a page keeps no trace of the stacks that were filtered out") {
  BatchMaker maker;
  maker.Add({Native("main"), Native("wanted")});
  maker.Add({Native("main"), Native("unwanted"), Native("secret")}, 1, {.os_name = "covert"});
  const std::string data = DataOf(PageOf(maker, {.exclude = {"unw*"}}));
  CHECK(absl::StrContains(data, "\"wanted\""));
  CHECK_FALSE(absl::StrContains(data, "secret"));
  CHECK_FALSE(absl::StrContains(data, "covert"));
}

TEST_CASE("a Java function's file is its outer class's, and is marked as a guess") {
  TestFrame known = Java("shop/CartKt", "add");
  known.function.file = "Cart.kt";
  BatchMaker maker;
  maker.Add({Java("shop/Cart$Item", "price"), Java("Top", "main"), known,
             Java("shop/Cart$$Lambda/0x7f00", "run")});
  const std::string data = DataOf(PageOf(maker));
  CHECK(absl::StrContains(data, R"(.price","java","shop","shop/Cart.java",true])"));
  CHECK(absl::StrContains(data, R"(.main","java","","Top.java",true])"));
  CHECK(absl::StrContains(data, R"(.add","java","shop","shop/Cart.kt",false])"));
  CHECK(absl::StrContains(data, R"(.run","java","shop","",false])"));
}

TEST_CASE("a page's data survives being written in many pieces") {
  BatchMaker maker;
  for (uint64_t i = 0; i < 10'000; ++i) maker.Add({Native(absl::StrCat(i * 0x9e3779b97f4a7c15))});
  const std::string page = PageOf(maker);
  CHECK(Base64Of(page).size() > 2 * kSinkPieceBytes);
  CHECK(absl::StrContains(DataOf(page), absl::StrCat(uint64_t{9'999} * 0x9e3779b97f4a7c15)));
}

}  // namespace
}  // namespace prof
