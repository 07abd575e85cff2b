#include "output/push/proxy.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>
#include <arpa/inet.h>

#include <array>
#include <utility>

namespace prof {
namespace {

// Its 4 or 16 bytes; none if it is not an IP address.
std::string AddressBytes(absl::string_view text) {
  const std::string bare(absl::StripSuffix(absl::StripPrefix(text, "["), "]"));
  std::array<char, 16> bytes{};
  if (inet_pton(AF_INET, bare.c_str(), bytes.data()) == 1) return {bytes.data(), 4};
  if (inet_pton(AF_INET6, bare.c_str(), bytes.data()) == 1) return {bytes.data(), bytes.size()};
  return "";
}

bool IsInNetwork(const std::string& address, absl::string_view rule) {
  const std::pair<absl::string_view, absl::string_view> parts = absl::StrSplit(rule, '/');
  const std::string network = AddressBytes(parts.first);
  size_t bits = network.size() * 8;
  if (network.size() != address.size() ||
      (!parts.second.empty() && !absl::SimpleAtoi(parts.second, &bits))) {
    return false;
  }
  for (size_t bit = 0; bit < std::min(bits, network.size() * 8); ++bit) {
    if (((network[bit / 8] ^ address[bit / 8]) & (0x80 >> bit % 8)) != 0) return false;
  }
  return true;
}

bool IsExempt(const Url& server, const std::string& rules) {
  const std::string address = AddressBytes(server.host);
  for (absl::string_view rule : absl::StrSplit(rules, absl::ByAnyChar(", "), absl::SkipEmpty())) {
    if (rule == "*" || (!address.empty() && IsInNetwork(address, rule))) return true;
    rule = absl::StripSuffix(rule, absl::StrCat(":", server.PortOrDefault()));
    rule = absl::StripPrefix(absl::StripPrefix(rule, "*"), ".");
    if (server.host == rule || absl::EndsWith(server.host, absl::StrCat(".", rule))) return true;
  }
  return false;
}

}  // namespace

StatusOr<std::optional<Url>> ProxyFor(const Url& server, const std::string& option,
                                      const Environment& environment) {
  std::string text = option;
  if (text.empty() &&
      !IsExempt(server, absl::AsciiStrToLower(FirstSet(environment, {"no_proxy", "NO_PROXY"})))) {
    const std::string variable = server.scheme + "_proxy";
    // In a CGI program, a request's Proxy header sets HTTP_PROXY.
    const bool is_cgi = server.scheme == "http" && environment.contains("REQUEST_METHOD");
    text = FirstSet(environment, {variable, is_cgi ? variable : absl::AsciiStrToUpper(variable),
                                  "all_proxy", "ALL_PROXY"});
  }
  if (text.empty() || text == "none") return std::optional<Url>();
  StatusOr<Url> proxy = Url::Parse(absl::StrContains(text, "://") ? text : "http://" + text);
  if (!proxy.ok()) return Failure(absl::StrCat("the proxy: ", proxy.status().message()));
  // The proxy looks the server up, or libcurl would start a thread for that.
  if (proxy->scheme == "socks5") proxy->scheme = "socks5h";
  if (proxy->scheme != "http" && proxy->scheme != "https" && proxy->scheme != "socks5h") {
    return Failure("the proxy must be http, https or socks5");
  }
  return std::optional(*std::move(proxy));
}

}  // namespace prof
