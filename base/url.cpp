#include "base/url.h"

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <absl/strings/match.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/strip.h>

#include <algorithm>

namespace prof {
namespace {

bool IsHostName(absl::string_view host) {
  const bool is_bracketed = absl::ConsumePrefix(&host, "[");
  if (is_bracketed && !absl::ConsumeSuffix(&host, "]")) return false;
  return !host.empty() && std::ranges::all_of(host, [&](char c) {
    return is_bracketed ? absl::ascii_isxdigit(c) || c == ':' || c == '.'
                        : absl::ascii_isalnum(c) || c == '.' || c == '-' || c == '_';
  });
}

}  // namespace

StatusOr<Url> Url::Parse(absl::string_view text) {
  const size_t scheme_end = text.find("://");
  if (scheme_end == text.npos)
    return Failure("the address does not start with http:// or https://");
  Url url{.scheme = absl::AsciiStrToLower(text.substr(0, scheme_end))};
  text.remove_prefix(scheme_end + 3);
  if (url.scheme == "unix") {
    url.path = std::string(text);
    if (absl::StartsWith(text, "/")) return url;
    return Failure("a socket's path must be absolute, as in unix:///run/agent.socket");
  }
  if (!std::ranges::all_of(text, absl::ascii_isgraph)) {
    return Failure("the address holds a space, or a character that is not ASCII");
  }
  absl::string_view host = text.substr(0, text.find_first_of("/?#"));
  url.path = std::string(text.substr(host.size()));
  if (const size_t at = host.rfind('@'); at != host.npos) {
    url.credentials = std::string(host.substr(0, at));
    host.remove_prefix(at + 1);
  }
  if (const size_t colon = host.rfind(':'); colon != host.npos && !absl::EndsWith(host, "]")) {
    uint32_t port = 0;
    if (!absl::SimpleAtoi(host.substr(colon + 1), &port) || port == 0 || port > UINT16_MAX) {
      return Failure("the address's port is not a number from 1 to 65535");
    }
    url.port = static_cast<uint16_t>(port);
    host = host.substr(0, colon);
  }
  if (!IsHostName(host)) return Failure("the address has no valid host");
  url.host = absl::AsciiStrToLower(host);
  return url;
}

std::string Url::Origin() const {
  return absl::StrCat(scheme, "://", host, port == 0 ? "" : absl::StrCat(":", port));
}

uint16_t Url::PortOrDefault() const {
  if (port != 0) return port;
  if (absl::StartsWith(scheme, "socks")) return 1080;
  return scheme == "https" ? 443 : 80;
}

std::string PercentDecoded(absl::string_view text) {
  std::string decoded;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '%' && i + 2 < text.size() && absl::ascii_isxdigit(text[i + 1]) &&
        absl::ascii_isxdigit(text[i + 2])) {
      decoded += absl::HexStringToBytes(text.substr(i + 1, 2));
      i += 2;
    } else {
      decoded += text[i];
    }
  }
  return decoded;
}

}  // namespace prof
