// The program prof-serve, which `prof serve` runs: the routes on cpp-httplib.

#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <fcntl.h>
#include <httplib.h>
#include <malloc.h>
#include <poll.h>
#include <sys/signalfd.h>

#include <csignal>

#include "base/clock.h"
#include "base/text.h"
#include "cli/parse_arguments.h"
#include "cli/serve/addresses.h"
#include "cli/serve/routes.h"
#include "cli/standard_terminal.h"

namespace prof {
namespace {

constexpr size_t kThreads = 16;
// Browsers send all of localhost's cookies to each of its ports.
constexpr size_t kMostRequestBytes = 32 << 10;
constexpr int64_t kRequestTime = 5 * kSecond;
constexpr int64_t kReplyTime = 120 * kSecond;

// One request and its reply. `stop` becomes readable, for good, when the server is to end.
class Connection {
 public:
  Connection(int socket, int stop) : socket_(socket), stop_(stop) {}

  // Up to the blank line; or all that came before a limit, which then makes a bad request.
  std::string ReadHead() const {
    const int64_t deadline_ns = MonotonicNanos() + kRequestTime;
    std::string head;
    char piece[4096];
    while (head.size() < kMostRequestBytes && !absl::StrContains(head, "\r\n\r\n") &&
           Await(POLLIN, deadline_ns)) {
      const ssize_t got =
          recv(socket_.get(), piece, std::min(sizeof piece, kMostRequestBytes - head.size()), 0);
      if (got <= 0) break;
      head.append(piece, got);
    }
    return head;
  }

  void Send(absl::string_view bytes) const {
    const int64_t deadline_ns = MonotonicNanos() + kReplyTime;
    while (!bytes.empty() && Await(POLLOUT, deadline_ns)) {
      const ssize_t sent = send(socket_.get(), bytes.data(), bytes.size(), MSG_DONTWAIT);
      if (sent < 0 && errno != EAGAIN) return;
      bytes.remove_prefix(std::max<ssize_t>(sent, 0));
    }
    // To close with bytes unread would reset the connection, and the reply could be lost.
    shutdown(socket_.get(), SHUT_WR);
    const int64_t linger_ns = MonotonicNanos() + kSecond;
    char piece[4096];
    while (Await(POLLIN, linger_ns) && recv(socket_.get(), piece, sizeof piece, 0) > 0) {
    }
  }

  bool IsAbandoned() const {
    pollfd waits[] = {{socket_.get(), POLLRDHUP}, {stop_, POLLIN}};
    return poll(waits, 2, 0) > 0;
  }

 private:
  bool Await(int16_t events, int64_t deadline_ns) const {
    const int64_t left_ms = (deadline_ns - MonotonicNanos()) / kMillisecond;
    pollfd waits[] = {{socket_.get(), events}, {stop_, POLLIN}};
    return left_ms > 0 && poll(waits, 2, static_cast<int>(left_ms)) > 0 && waits[1].revents == 0;
  }

  Descriptor socket_;
  int stop_;
};

// The library limits neither the size of a request's head nor its time, so it gets one from here.
class HttpServer final : public httplib::Server {
 public:
  explicit HttpServer(int stop) : stop_(stop) {
    new_task_queue = [] { return new httplib::ThreadPool(kThreads); };
    // By default it would share a port with another server.
    set_socket_options([](int socket) {
      const int on = 1;
      setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    });
    const HttpHeaders headers = SafetyHeaders();
    set_default_headers({headers.begin(), headers.end()});
    set_pre_routing_handler([this](const httplib::Request& request, httplib::Response& response) {
      Answer(request, response);
      return HandlerResponse::Handled;
    });
  }

  StatusOr<int> Bind(const ServeSettings& settings) {
    const std::string& address = settings.address;
    int port = settings.port.value_or(kDefaultPort);
    if (port == 0 || !bind_to_port(address, port)) {
      port = settings.port.value_or(0) == 0 ? bind_to_any_port(address) : -1;
    }
    if (port < 0) {
      return ErrnoToStatus(errno, absl::StrCat("cannot listen on ", address, " port ",
                                               settings.port.value_or(kDefaultPort)));
    }
    // The library's queue is shorter than a browser's burst of connections.
    ::listen(svr_sock_, SOMAXCONN);
    return port;
  }

  // Until `stop` is readable. False if listening failed before that.
  bool Serve(const Routes& routes) {
    routes_ = &routes;
    std::atomic<bool> has_ended = false;
    std::thread stopper([&] {
      constexpr int kLookMs = 200;
      for (pollfd wait{stop_, POLLIN}; !has_ended;) {
        // Stopping has no effect before it has started.
        if (poll(&wait, 1, kLookMs) > 0 && is_running()) return stop();
      }
    });
    const bool is_ok = listen_after_bind();
    has_ended = true;
    stopper.join();
    return is_ok;
  }

 private:
  bool process_and_close_socket(socket_t socket) override {
    const Connection connection(socket, stop_);
    const std::string head = connection.ReadHead();
    httplib::detail::BufferStream stream;
    stream.write(head.data(), head.size());
    connection_ = &connection;
    const bool is_ok = Process(*this, stream);
    connection_ = nullptr;
    connection.Send(absl::string_view(stream.get_buffer()).substr(head.size()));
    return is_ok;
  }

  // A template, because later versions of the library take the two ends' addresses too.
  template <typename Self>
  static bool Process(Self& self, httplib::Stream& stream) {
    // Ranges could multiply a reply, and what is large is compressed already.
    const std::function<void(httplib::Request&)> simplify = [](httplib::Request& request) {
      request.ranges.clear();
      for (const char* name : {"Accept-Encoding", "Expect"}) request.headers.erase(name);
    };
    bool is_closed = false;
    if constexpr (requires { self.process_request(stream, true, is_closed, simplify); }) {
      return self.process_request(stream, true, is_closed, simplify);
    } else {
      return self.process_request(stream, "", 0, "", 0, true, is_closed, simplify);
    }
  }

  void Answer(const httplib::Request& request, httplib::Response& response) const {
    const HttpReply reply = routes_->Answer(
        {.method = request.method,
         .path = request.path,
         .query = {request.params.begin(), request.params.end()},
         .host =
             request.get_header_value_count("Host") == 1 ? request.get_header_value("Host") : "",
         .fetch_site = request.get_header_value("Sec-Fetch-Site")},
        [] { return connection_->IsAbandoned(); });
    response.status = reply.status;
    response.headers.insert(reply.headers.begin(), reply.headers.end());
    response.body = *reply.body;
    response.headers.emplace("Content-Type", reply.type);
  }

  // The library passes nothing of ours on to a handler.
  static inline thread_local const Connection* connection_ = nullptr;
  const int stop_;
  const Routes* routes_ = nullptr;
};

// Before any thread starts. The signal is never read, so that every thread can see it.
Descriptor CatchStopSignals() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int number : {SIGINT, SIGTERM}) sigaddset(&signals, number);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  signal(SIGPIPE, SIG_IGN);
  return Descriptor(signalfd(-1, &signals, SFD_CLOEXEC));
}

ExitCode Serve(std::vector<std::string> words, StandardTerminal& terminal) {
  const StatusOr<Arguments> arguments = ParseArguments(kServeCommand, std::move(words));
  if (!arguments.ok() || arguments->Has("help") || arguments->Has("version")) {
    return Fail(terminal, ExitCode::kUsage, "this program is run by prof; see: prof help serve");
  }
  const StatusOr<ServeSettings> settings = ServeSettingsFrom(*arguments, terminal);
  if (!settings.ok()) return Fail(terminal, ExitCode::kUsage, settings.status().message());
  Descriptor opened(open(settings->folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!opened) {
    const char* const remedy = errno == ENOTDIR ? "; for one file, use prof convert" : "";
    return Fail(terminal, ExitCode::kNoInput,
                absl::StrCat(FileError("serve", settings->folder).message(), remedy));
  }
#ifdef __GLIBC__
  // The work is done by many threads in turn, and each would keep a heap of its own.
  mallopt(M_ARENA_MAX, 1);
#endif
  Folder folder(std::move(opened), settings->folder, terminal);
  terminal.Progress("Listing the files");
  const std::shared_ptr<const Listing> listing = folder.List();

  const Descriptor stop = CatchStopSignals();
  if (!stop) return Fail(terminal, ExitCode::kFailure, FileError("catch", "Ctrl+C").message());
  HttpServer server(stop.get());
  const StatusOr<int> port = server.Bind(*settings);
  if (!port.ok()) return Fail(terminal, ExitCode::kFailure, port.status().message());
  if (listing->files == 0) {
    terminal.Warn(absl::StrCat(ToPrintable(settings->folder), ": it has no profiles yet"));
  } else {
    terminal.Info(absl::StrCat("Serving ", listing->files, listing->files == 1 ? " file" : " files",
                               " of ", DescribeTimeRange(listing->time, absl::LocalTimeZone()),
                               ". Ctrl+C stops it"));
  }
  terminal.Out(UrlOf(settings->address, *port) + "\n");
  if (const Status status = terminal.Finish(); !status.ok()) {
    return Fail(terminal, ExitCode::kFailure, status.message());
  }
  bool is_ok = false;
  {
    Archive archive(folder, settings->style, settings->memory_limit);
    is_ok = server.Serve(Routes(*settings, folder, archive));
  }
  return is_ok ? ExitCode::kOk : Fail(terminal, ExitCode::kFailure, "cannot accept connections");
}

}  // namespace
}  // namespace prof

int main(int argc, char** argv) {
  prof::StandardTerminal terminal;
  try {
    return static_cast<int>(prof::Serve({argv + 1, argv + argc}, terminal));
  } catch (const std::exception& error) {
    return static_cast<int>(Fail(terminal, prof::ExitCode::kFailure, error.what()));
  }
}
