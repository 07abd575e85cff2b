// `prof serve` as a program, over HTTP, on the files of a real recording.

#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <arpa/inet.h>
#include <sys/socket.h>
#include <unistd.h>

#include <csignal>
#include <cstring>

#include "tests/e2e/harness/harness.h"

namespace prof {
namespace {

using absl::StrContains;

double NumberAfter(const std::string& key, const std::string& json) {
  const size_t at = json.find('"' + key + "\":");
  REQUIRE(at != std::string::npos);
  return std::stod(json.substr(at + key.size() + 3));
}

struct Reply {
  int status = 0;
  std::string head;
  std::string body;
};

class Server {
 public:
  explicit Server(const TempFolder& folder, const Words& flags = {})
      : folder_(folder),
        process_(folder, Words{kProf, "serve", "profiles", "--port", "0"} + flags) {
    process_.AwaitOutput("/\n");
    const std::string start = "http://127.0.0.1:";
    REQUIRE(absl::StartsWith(process_.out(), start));
    port_ = std::stoi(process_.out().substr(start.size()));
  }

  int port() const { return port_; }

  int Connect() const {
    const int connection = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    const sockaddr_in address{AF_INET, htons(port_), {htonl(INADDR_LOOPBACK)}};
    REQUIRE(connect(connection, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0);
    return connection;
  }

  Reply Ask(const std::string& line, const std::string& headers = "Host: localhost\r\n") const {
    const int connection = Connect();
    const std::string request = absl::StrCat(line, " HTTP/1.1\r\n", headers, "\r\n");
    REQUIRE(send(connection, request.data(), request.size(), MSG_NOSIGNAL) > 0);
    std::string all;
    char piece[4096];
    for (ssize_t got; (got = read(connection, piece, sizeof piece)) > 0;) all.append(piece, got);
    close(connection);
    const size_t end = all.find("\r\n\r\n");
    REQUIRE(end != std::string::npos);
    return {std::stoi(all.substr(strlen("HTTP/1.1 "))), all.substr(0, end), all.substr(end + 4)};
  }

  double Fact(const std::string& key) const {
    return NumberAfter(key, Ask("GET /api/v1/status").body);
  }

  // Of the first event.
  double Samples(const std::string& route) const {
    WriteFile(folder_ / "data.gz", Ask("GET /api/v1/" + route).body);
    REQUIRE(Run(folder_, {"gzip", "-df", "data.gz"}).status == 0);
    return NumberAfter("taken", ReadFile(folder_ / "data"));
  }

  void Await(const std::string& key, double value) const {
    process_.Await(key, [&] { return Fact(key) == value; });
  }

  Outcome Stop(int signal) {
    kill(process_.pid(), signal);
    return process_.Finish();
  }

 private:
  const TempFolder& folder_;
  Process process_;
  int port_ = 0;
};

void Record(const TempFolder& folder, const std::string& file) {
  RunWorkload(folder, Preloaded("start,interval=1ms,file=" + file, {Workload("cpu_burn"), "0.2"}));
}

double SamplesInTop(const TempFolder& folder, const Words& inputs) {
  const std::string json = Run(folder, Words{kProf, "top", "--json"} + inputs).out;
  return NumberAfter("samples", json.substr(json.find("\"events\"")));
}

TEST_CASE("serve follows a folder, names its bad files once, and stays inside it") {
  const TempFolder folder;
  Record(folder, "profiles/1.jfr");
  Record(folder, "outside/2.jfr");
  WriteFile(folder / "profiles/junk.jfr", "not a profile");
  std::filesystem::create_symlink("../outside/2.jfr", folder / "profiles/link.jfr");
  std::filesystem::create_directory_symlink("../outside", folder / "profiles/linked");
  Server server(folder);
  CHECK(server.Fact("files") == 1);
  CHECK(server.Fact("badFiles") == 3);
  CHECK(server.Samples("stacks") == SamplesInTop(folder, {"profiles/1.jfr"}));

  Record(folder, "profiles/3.jfr");
  server.Await("files", 2);
  const double both = SamplesInTop(folder, {"profiles/1.jfr", "profiles/3.jfr"});
  CHECK(both > 300);
  std::filesystem::copy_file(folder / "profiles/junk.jfr", folder / "profiles/more.jfr");
  server.Await("badFiles", 4);
  CHECK(server.Samples("stacks") == both);
  CHECK(server.Samples("timeline") == both);

  std::filesystem::remove(folder / "profiles/1.jfr");
  server.Await("files", 1);
  CHECK(server.Samples("stacks") == SamplesInTop(folder, {"profiles/3.jfr"}));

  const int idle = server.Connect();
  const Outcome outcome = server.Stop(SIGINT);
  close(idle);
  CHECK(outcome.status == 0);
  CHECK(std::ranges::count(outcome.err, '\n') == 4);
  CHECK(StrContains(outcome.err, "profiles/junk.jfr: not a JFR, pprof or collapsed profile"));
  CHECK(StrContains(outcome.err, "profiles/link.jfr: it is a symlink"));
}

TEST_CASE("serve answers only GET, on its own routes and under its own names") {
  const TempFolder folder;
  std::filesystem::create_directory(folder / "profiles");
  WriteFile(folder / "profiles/notes.txt", "private");
  Server server(folder, {"--allow-host", "prof.test"});
  const std::string local = "Host: localhost\r\n";
  const auto status = [&](const std::string& line, const std::string& headers) {
    const Reply reply = server.Ask(line, headers);
    CHECK(StrContains(reply.head, "X-Content-Type-Options: nosniff"));
    CHECK(StrContains(reply.head, "frame-ancestors 'none'"));
    CHECK_FALSE(StrContains(reply.head, "Access-Control"));
    return reply.status;
  };
  CHECK(status("GET /", "Host: prof.test:443\r\n") == 200);
  CHECK(status("GET /api/v1/status", local + "Origin: http://other.test\r\n") == 200);
  for (const std::string& headers :
       Words{"", "Host: other.test\r\n", local + "Host: other.test\r\n"}) {
    CHECK(status("GET /", headers) == 403);
  }
  CHECK(status("GET /api/v1/stacks", local + "Sec-Fetch-Site: cross-site\r\n") == 403);
  for (const char* method : {"POST", "PUT", "DELETE", "OPTIONS", "HEAD"}) {
    CHECK(status(absl::StrCat(method, " /"), local + "Content-Length: 99999999999\r\n") == 405);
  }
  for (const char* path : {"/notes.txt", "/../profiles/notes.txt", "/%2e%2e/", "/api/v2/status"}) {
    CHECK(status(absl::StrCat("GET ", path), local) == 404);
  }
  for (const char* query : {"file=notes.txt", "from=x", "from=-1", "from=2&to=1", "to=1&to=2",
                            "to=99999999999999999"}) {
    CHECK(status(absl::StrCat("GET /api/v1/stacks?", query), local) == 400);
  }
  std::string many = local;
  while (many.size() < 40'000) many += "X-Filler: 0123456789012345678901234567890123456789\r\n";
  CHECK(status("GET /", many) == 400);
  CHECK(status("GET /" + std::string(40'000, 'a'), local) >= 400);
  CHECK(server.Ask("GET /", local + "Range: bytes=0-,0-\r\n").body == server.Ask("GET /").body);

  const Outcome second =
      Run(folder, {kProf, "serve", "profiles", "--port", std::to_string(server.port())});
  CHECK(second.status == 1);
  CHECK(StrContains(second.err, "Address already in use"));
  CHECK(server.Stop(SIGTERM).status == 0);
}

TEST_CASE("serve says what is missing") {
  const TempFolder folder;
  const Outcome no_folder = Run(folder, {kProf, "serve", "profiles", "--port", "0"});
  CHECK(no_folder.status == 5);
  CHECK(StrContains(no_folder.err, "cannot serve profiles: No such file"));

  const Outcome alone = Run(folder, {CopyForAnyone(kProf, folder), "serve", "."});
  CHECK(alone.status == 1);
  CHECK(StrContains(alone.err, "prof-serve: No such file"));
}

}  // namespace
}  // namespace prof
