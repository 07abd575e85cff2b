// What the server answers to each request. docs/serve.md describes the routes, which are public.
// Context: allocates, and waits on the disk; never in a signal handler. Threads: any.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "cli/serve/archive.h"
#include "cli/serve/serve_command.h"

namespace prof {

using HttpHeaders = std::vector<std::pair<std::string, std::string>>;

struct HttpRequest {
  std::string method;
  std::string path;
  std::multimap<std::string, std::string> query;
  std::string host;        // Empty unless there is exactly one such header.
  std::string fetch_site;  // Sec-Fetch-Site
};

struct HttpReply {
  int status = 200;
  std::string type;
  std::shared_ptr<const std::string> body;
  HttpHeaders headers;
};

// For every reply, the HTTP library's own refusals too.
HttpHeaders SafetyHeaders();

class Routes {
 public:
  Routes(const ServeSettings& settings, Folder& folder, Archive& archive);

  HttpReply Answer(const HttpRequest& request, Archive::IsAbandoned is_abandoned) const;

 private:
  HttpReply AnswerApi(const HttpRequest& request, Archive::IsAbandoned is_abandoned) const;
  std::string DescribeFolder() const;

  const ServeSettings& settings_;
  Folder& folder_;
  Archive& archive_;
  std::shared_ptr<const std::string> page_;
};

}  // namespace prof
