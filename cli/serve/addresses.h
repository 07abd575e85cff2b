// Where the server listens, and which names it answers to.
// Context: allocates; never in a signal handler.
#pragma once

#include <absl/strings/string_view.h>

#include <string>
#include <vector>

namespace prof {

bool IsIpAddress(const std::string& text);
bool IsLoopbackAddress(const std::string& text);

// "http://127.0.0.1:7763/", with localhost for an address that means all.
std::string UrlOf(const std::string& address, int port);

// A page elsewhere can point a name of its own at this machine, but not a number or localhost. The
// port is free, so that tunnels work.
bool IsAllowedHost(absl::string_view host_header, const std::string& bound_address,
                   const std::vector<std::string>& allowed_names);

}  // namespace prof
