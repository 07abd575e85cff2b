// HTTP through libcurl, which the caller loads.
// Context: waits on the network; never in a signal handler. Threads: one, on which SIGPIPE is
// blocked or ignored. libcurl starts no thread of its own, since names are looked up here.
#pragma once

#include <absl/functional/function_ref.h>

#include <functional>
#include <memory>

#include "output/push/http.h"

namespace prof {

// The names that systems give to libcurl.
inline constexpr const char* kCurlFiles[] = {"libcurl.so.4", "libcurl-gnutls.so.4"};

class CurlClient final : public HttpClient {
 public:
  struct Library {
    // Finds a function of libcurl, or of a library that it uses.
    std::function<void*(const char* name)> find;
    // Runs each use of it that does not wait.
    std::function<void(absl::FunctionRef<void()>)> run = [](auto work) { work(); };
    // Runs each use of it that may hold a lock while it waits.
    std::function<void(absl::FunctionRef<void()>)> run_slow = [](auto work) { work(); };
  };

  // A request is given up soon after `should_stop` says so.
  static StatusOr<std::unique_ptr<CurlClient>> Create(Library library,
                                                      std::function<bool()> should_stop);
  ~CurlClient();

  StatusOr<HttpReply> Post(const HttpRoute& route, const HttpRequest& request) override;

 private:
  class State;
  explicit CurlClient(std::unique_ptr<State> state);
  std::unique_ptr<State> state_;
};

}  // namespace prof
