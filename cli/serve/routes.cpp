#include "cli/serve/routes.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>

#include <exception>

#include "base/clock.h"
#include "base/text.h"
#include "cli/serve/addresses.h"
#include "output/html/json_text.h"
#include "output/html/page.h"

namespace prof {
namespace {

constexpr char kApi[] = "api/v1/";
constexpr int64_t kLatestMs = INT64_MAX / kMillisecond;

HttpReply Refusal(int status, absl::string_view why, HttpHeaders headers = {}) {
  return {status, "text/plain; charset=utf-8",
          std::make_shared<std::string>(absl::StrCat(why, "\n")), std::move(headers)};
}

StatusOr<TimeRange> RangeOf(const std::multimap<std::string, std::string>& query) {
  TimeRange range;
  for (const auto& [name, text] : query) {
    if (name != "from" && name != "to") {
      return Failure(absl::StrCat("there is no parameter '", Excerpt(name), "'; use from and to"));
    }
    int64_t ms = 0;
    if (query.count(name) > 1 || !absl::SimpleAtoi(text, &ms) || ms < 0 || ms > kLatestMs) {
      return Failure(absl::StrCat(name, " must be one whole number of ms since 1970"));
    }
    (name == "from" ? range.start_ns : range.end_ns) = ms * kMillisecond;
  }
  if (range.start_ns >= range.end_ns) return Failure("from must be less than to");
  return range;
}

}  // namespace

HttpHeaders SafetyHeaders() {
  return {{"X-Content-Type-Options", "nosniff"},
          {"Cache-Control", "no-store"},
          {"Referrer-Policy", "no-referrer"},
          {"Cross-Origin-Resource-Policy", "same-origin"},
          // The page's own policy narrows this to its script and style sheet, by their hashes.
          {"Content-Security-Policy",
           "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; "
           "connect-src 'self'; frame-ancestors 'none'"}};
}

Routes::Routes(const ServeSettings& settings, Folder& folder, Archive& archive)
    : settings_(settings), folder_(folder), archive_(archive) {
  std::string page;
  WriteServedPage(kApi, [&](absl::string_view piece) { absl::StrAppend(&page, piece); });
  page_ = std::make_shared<std::string>(std::move(page));
}

HttpReply Routes::Answer(const HttpRequest& request, Archive::IsAbandoned is_abandoned) const {
  if (!IsAllowedHost(request.host, settings_.address, settings_.allowed_hosts)) {
    return Refusal(403, "this server does not answer to that name; see prof serve --allow-host");
  }
  if (request.method != "GET") return Refusal(405, "only GET is served", {{"Allow", "GET"}});
  if (request.path == "/") return {.type = "text/html; charset=utf-8", .body = page_};
  // Other sites could not read the answers, but they could cause the work.
  if (request.fetch_site == "cross-site" || request.fetch_site == "same-site") {
    return Refusal(403, "other sites may link only to the page");
  }
  try {
    return AnswerApi(request, is_abandoned);
  } catch (const std::bad_alloc&) {
    return Refusal(503, "the server is out of memory");
  } catch (const std::exception& error) {
    return Refusal(503, error.what());
  }
}

HttpReply Routes::AnswerApi(const HttpRequest& request, Archive::IsAbandoned is_abandoned) const {
  const auto is = [&](const char* route) { return request.path == absl::StrCat("/", kApi, route); };
  if (is("status")) {
    return {.type = "application/json", .body = std::make_shared<std::string>(DescribeFolder())};
  }
  if (!is("stacks") && !is("timeline")) return Refusal(404, "there is no such route");
  const StatusOr<TimeRange> range = RangeOf(request.query);
  if (!range.ok()) return Refusal(400, range.status().message());
  const Archive::Answer answer = is("stacks") ? archive_.Stacks(*range, is_abandoned)
                                              : archive_.Timeline(*range, is_abandoned);
  return {.type = "application/gzip",
          .body = answer.data,
          .headers = {{"Libprof-Complete", answer.is_complete ? "true" : "false"}}};
}

std::string Routes::DescribeFolder() const {
  const std::shared_ptr<const Listing> listing = archive_.List();
  const auto in_ms = [&](int64_t ns) {
    return listing->files == 0 ? JsonText() : JsonText(ns / kMillisecond);
  };
  const JsonText status = JsonText::Object({{"version", 1},
                                            {"revision", absl::StrCat(absl::Hex(listing->stamp))},
                                            {"files", listing->files},
                                            {"badFiles", folder_.bad_files()},
                                            {"startMs", in_ms(listing->time.start_ns)},
                                            {"endMs", in_ms(listing->time.end_ns)}});
  return status.text() + "\n";
}

}  // namespace prof
