#include "output/push/delivery.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>

#include <protozero/pbf_reader.hpp>
#include <utility>

#include "base/text.h"
#include "output/push/backends.h"

namespace prof {
namespace {

constexpr int kMostRedirects = 3;
constexpr size_t kLongestReason = 400;

// Both of OTLP's answers, for a failure and for a partial success, are a number and a text.
struct OtlpAnswer {
  int64_t number = 0;
  std::string text;
};

OtlpAnswer ReadOtlpAnswer(const HttpReply& reply) {
  using protozero::pbf_wire_type;
  using protozero::tag_and_type;
  OtlpAnswer answer;
  try {
    protozero::pbf_reader message(reply.body);
    if (reply.status < 300) {
      if (!message.next(1, pbf_wire_type::length_delimited)) return answer;
      message = message.get_message();
    }
    while (message.next()) {
      if (message.tag_and_type() == tag_and_type(1U, pbf_wire_type::varint)) {
        answer.number = message.get_int64();
      } else if (message.tag_and_type() == tag_and_type(2U, pbf_wire_type::length_delimited)) {
        answer.text = message.get_string();
      } else {
        message.skip();
      }
    }
  } catch (const protozero::exception&) {
    answer.text = reply.body;
  }
  return answer;
}

bool IsSameServer(const Url& left, const Url& right) {
  return left.scheme == right.scheme && left.host == right.host &&
         left.PortOrDefault() == right.PortOrDefault();
}

Delivery Judge(const HttpReply& reply, const BackendRules& rules) {
  using enum Delivery::Result;
  const bool is_otlp = rules.speaks_otlp && absl::StrContains(reply.content_type, "protobuf");
  const OtlpAnswer answer = is_otlp ? ReadOtlpAnswer(reply) : OtlpAnswer{.text = reply.body};
  const bool is_page = absl::StrContains(reply.content_type, "html");
  Delivery delivery{kRefused, absl::StrCat("HTTP ", reply.status), reply.retry_after_ns};
  if (reply.status >= 300) {
    if (rules.is_retried(reply.status)) delivery.result = kFailed;
    if (!is_page && !answer.text.empty()) absl::StrAppend(&delivery.reason, ": ", answer.text);
  } else if (is_page && absl::StartsWith(absl::StripLeadingAsciiWhitespace(reply.body), "<")) {
    delivery.reason += " with a web page, so this is not the backend's address";
  } else if (is_otlp && answer.number > 0) {
    delivery.result = kTakenInPart;
    delivery.reason = absl::StrCat("it rejected ", answer.number, " profiles: ", answer.text);
  } else {
    delivery.result = kTaken;
  }
  return delivery;
}

Delivery Follow(const HttpRequest& request, const Endpoint& endpoint, HttpClient& client) {
  HttpRoute route = endpoint.route;
  for (int redirects = 0;; ++redirects) {
    const StatusOr<HttpReply> reply = client.Post(route, request);
    if (!reply.ok()) return {Delivery::Result::kFailed, reply.status().message()};
    const StatusOr<Url> next = Url::Parse(reply->location);
    if (reply->status / 100 != 3 || !next.ok()) return Judge(*reply, RulesOf(endpoint.backend));
    // The other statuses ask for a GET, as of a page to log in on.
    const bool keeps_body = reply->status == 307 || reply->status == 308;
    if (!keeps_body || !IsSameServer(*next, route.url) || redirects == kMostRedirects) {
      return {Delivery::Result::kRefused,
              absl::StrCat("HTTP ", reply->status, " redirects to ", next->Origin(),
                           next->path.substr(0, next->path.find('?')), ", which is not followed")};
    }
    route.url.path = next->path;
  }
}

}  // namespace

Delivery Deliver(const HttpRequest& request, Endpoint& endpoint, HttpClient& client) {
  HttpRequest whole = request;
  for (std::string& header : endpoint.credentials.Headers())
    whole.headers.push_back(std::move(header));
  Delivery delivery = Follow(whole, endpoint, client);
  const std::string reason = endpoint.credentials.WithoutSecrets(std::move(delivery.reason));
  delivery.reason = ToPrintable(ToValidUtf8(absl::StripAsciiWhitespace(reason), kLongestReason));
  return delivery;
}

}  // namespace prof
