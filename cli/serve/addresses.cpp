#include "cli/serve/addresses.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <arpa/inet.h>

#include <algorithm>

namespace prof {

bool IsIpAddress(const std::string& text) {
  in6_addr address{};
  return inet_pton(AF_INET, text.c_str(), &address) == 1 ||
         inet_pton(AF_INET6, text.c_str(), &address) == 1;
}

bool IsLoopbackAddress(const std::string& text) {
  in6_addr address{};
  if (inet_pton(AF_INET, text.c_str(), &address) == 1) return absl::StartsWith(text, "127.");
  return inet_pton(AF_INET6, text.c_str(), &address) == 1 && IN6_IS_ADDR_LOOPBACK(&address);
}

std::string UrlOf(const std::string& address, int port) {
  std::string host = absl::StrContains(address, ':') ? absl::StrCat("[", address, "]") : address;
  if (address == "0.0.0.0" || address == "::") host = "localhost";
  return absl::StrCat("http://", host, ":", port, "/");
}

bool IsAllowedHost(absl::string_view host_header, const std::string& bound_address,
                   const std::vector<std::string>& allowed_names) {
  absl::string_view host = host_header;
  if (!std::ranges::all_of(host, absl::ascii_isgraph)) return false;
  const size_t before_digits = host.find_last_not_of("0123456789");
  if (before_digits != host.npos && host[before_digits] == ':')
    host = host.substr(0, before_digits);
  if (absl::StartsWith(host, "[") && absl::EndsWith(host, "]")) {
    host = host.substr(1, host.size() - 2);
  }
  const auto is_host = [&](absl::string_view name) { return absl::EqualsIgnoreCase(name, host); };
  const std::string text(host);
  return is_host("localhost") || std::ranges::any_of(allowed_names, is_host) ||
         (IsLoopbackAddress(bound_address) ? IsLoopbackAddress(text) : IsIpAddress(text));
}

}  // namespace prof
