// The uploader against a scripted client and a clock that the test moves.

#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>

#include <deque>
#include <filesystem>
#include <protozero/pbf_reader.hpp>
#include <set>

#include "control/parse_options.h"
#include "output/gzip.h"
#include "output/push/proxy.h"
#include "output/push/uploader.h"
#include "output/traced_calls.h"
#include "output/window_writer.h"
#include "tests/output/batch_maker.h"
#include "tests/output/read_back.h"
#include "tests/output/traced_service.h"
#include "tests/support/temp_folder.h"

namespace prof {
namespace {

StatusOr<Endpoint> EndpointOf(const std::string& options, const Environment& environment = {}) {
  const ParsedOptions parsed = ParseOptions("start," + options);
  if (!parsed.status.ok()) return parsed.status;
  return ResolveEndpoint(parsed.config.push, {.start_folder = "/", .environment = environment});
}

// Answers as scripted, then with 200, and reads what Pyroscope would have taken.
struct ScriptedBackend final : HttpClient {
  StatusOr<HttpReply> Post(const HttpRoute& route, const HttpRequest& request) override {
    paths.push_back(route.url.path);
    if (!script.empty()) {
      HttpReply reply = script.front();
      script.pop_front();
      if (reply.status == 0) return Failure("connection reset");
      if (reply.status != 200 || !reply.body.empty()) return reply;
    }
    if (!absl::StartsWith(route.url.path, "/push.v1")) return HttpReply{.status = 200};
    protozero::pbf_reader message(request.body);
    for (const int field : {1, 2}) {
      REQUIRE(message.next(field));
      message = message.get_message();
    }
    REQUIRE(message.next(1));
    const std::string& pprof = messages.emplace_back(*Gunzip(message.get_bytes(), SIZE_MAX));
    CapturedLog log;
    REQUIRE(ReadProfile(pprof, "", [&](Batch& batch) { taken.Add(batch); }, log).ok());
    return HttpReply{.status = 200};
  }

  std::deque<HttpReply> script;
  std::vector<std::string> paths;
  std::vector<std::string> messages;
  Profile taken{kRoomyProfile};
};

class PushRig {
 public:
  explicit PushRig(const std::string& options = "push=pyroscope+http://backend.test",
                   uint64_t seed = 1)
      : plan_{.endpoint = *EndpointOf(options), .seed = seed, .clock = [this] { return now_ns; }} {
    plan_.packing = {.backend = plan_.endpoint.backend, .memory_limit = kRoomyProfile};
    writer.HandWindowsTo([this](const FinishedWindow& window) {
      last_path = window.path;
      queue.Add({window.path, window.bytes, window.start_ns});
    });
    Restart();
  }

  void Restart(bool retries_refused = false) {
    plan_.retries_refused = retries_refused;
    uploader.emplace(plan_, queue, backend, log);
  }
  void Finish(const Batch& batch) {
    writer.Add(batch);
    REQUIRE(writer.Rotate().ok());
  }
  // Returns the pauses.
  std::vector<int64_t> Drain() {
    std::vector<int64_t> pauses;
    for (int64_t next_ns = 0; (next_ns = uploader->Step()) != INT64_MAX;) {
      if (next_ns > now_ns) pauses.push_back(next_ns - std::exchange(now_ns, next_ns));
    }
    return pauses;
  }
  std::string Taken() const { return Written(backend.taken, kCollapsedFormat); }

  TempFolder folder;
  CapturedLog log;
  BatchMaker maker;
  WindowWriter writer{{.file = folder / "%n.jfr",
                       .format = kJfrFormat,
                       .rotates = true,
                       .retention = {.windows = 4}},
                      {},
                      kRoomyProfile,
                      log};
  PushQueue queue{3, SIZE_MAX};
  ScriptedBackend backend;
  std::optional<Uploader> uploader;
  std::string last_path;
  int64_t now_ns = kSecond;

 private:
  Uploader::Plan plan_;
};

TEST_CASE("failures are tried again after pauses that grow, differ, and honour Retry-After") {
  std::set<int64_t> first_pauses;
  for (uint64_t seed = 1; seed <= 3; ++seed) {
    PushRig rig("push=pyroscope+http://backend.test", seed);
    rig.backend.script = {{503}, {0}, {408}, {502},
                          {0},   {0}, {0},   {.status = 429, .retry_after_ns = 100 * kSecond}};
    rig.Finish(rig.maker.Fresh("work"));
    const std::vector<int64_t> pauses = rig.Drain();
    REQUIRE(pauses.size() == 8);
    for (size_t i = 0; i < 7; ++i) {
      const int64_t longest_ns = std::min(kSecond << i, 30 * kSecond);
      CHECK((pauses[i] >= longest_ns / 2 && pauses[i] <= longest_ns));
    }
    CHECK(pauses[7] > 100 * kSecond);
    first_pauses.insert(pauses[0]);
    CHECK(rig.Taken() == "work 1\n");
    CHECK(rig.log.text() ==
          "cannot push to pyroscope+http://backend.test: HTTP 503; windows wait until it works "
          "again\n"
          "pushing to pyroscope+http://backend.test works again\n");
  }
  CHECK(first_pauses.size() == 3);
}

TEST_CASE("a refused window is set aside with the reason, until it is asked for again") {
  PushRig rig;
  rig.backend.script = {{.status = 400, .body = "too old\x1b[2J\n"}};
  rig.Finish(rig.maker.Fresh("refused"));
  const std::string path = rig.last_path;
  rig.Finish(rig.maker.Fresh("taken"));
  CHECK(rig.Drain().empty());
  CHECK(rig.queue.counts().refused == 1);
  CHECK(rig.queue.counts().last_refusal == "HTTP 400: too old\\x1b[2J");

  for (const bool retries : {false, true}) {
    rig.Restart(retries);
    rig.queue.Add({.path = path, .is_found = true});
    rig.queue.Add({.path = rig.last_path, .is_found = true});
    rig.Drain();
    CHECK(rig.Taken() == (retries ? "refused 1\ntaken 1\n" : "taken 1\n"));
  }
}

TEST_CASE("traced calls are pushed with their number as well as their time") {
  PushRig rig;
  rig.Finish(TracedService().NextSecond());
  rig.Drain();
  const TracedCalls::Method pay = TracedCallsOf(rig.backend.taken, {}).methods.at(0);
  CHECK(pay.calls == 100);
  CHECK(pay.total_ns == 5050 * kMillisecond);
}

TEST_CASE("OTLP repeats only what its protocol says to") {
  PushRig rig("push=otlp+http://backend.test");
  const std::string partial = "\x0a\x07\x08\x02\x12\x03odd";
  rig.backend.script = {
      {500}, {.status = 200, .content_type = "application/x-protobuf", .body = partial}, {504}};
  for (int i = 0; i < 3; ++i) rig.Finish(rig.maker.Fresh("work"));
  CHECK(rig.Drain().size() == 1);
  CHECK(rig.queue.counts().refused == 2);
  CHECK(rig.queue.counts().sent == 1);
  CHECK(rig.queue.counts().last_refusal == "it rejected 2 profiles: odd");
}

TEST_CASE("a web page is no success, and a redirect is followed only within the server") {
  PushRig rig;
  rig.backend.script = {{.status = 200, .content_type = "text/html", .body = "<html>"},
                        {.status = 307, .location = "http://backend.test:81/x?key=1"},
                        {.status = 308, .location = "http://backend.test:80/push.v1/moved"}};
  for (const char* name : {"a", "b", "c"}) rig.Finish(rig.maker.Fresh(name));
  rig.Drain();
  CHECK(rig.Taken() == "c 1\n");
  CHECK(rig.backend.paths.back() == "/push.v1/moved");
  CHECK(rig.queue.counts().last_refusal ==
        "HTTP 307 redirects to http://backend.test:81/x, which is not followed");
}

TEST_CASE("a window that always fails does not hold up the others") {
  PushRig rig;
  rig.backend.script = {{500}, {0}, {500}, {0}};
  for (const char* name : {"odd", "fine"}) rig.Finish(rig.maker.Fresh(name));
  while (rig.backend.messages.empty()) rig.now_ns = std::max(rig.now_ns, rig.uploader->Step());
  CHECK(rig.Taken() == "fine 1\n");
  rig.Drain();
  CHECK(rig.queue.counts().sent == 2);
}

TEST_CASE("every window is sent, queued, refused or dropped, and receipts go with their files") {
  PushRig rig;
  for (int i = 0; i < 5; ++i) rig.Finish(rig.maker.Fresh(absl::StrCat("w", i)));
  std::filesystem::remove(rig.last_path);
  CHECK(rig.queue.counts().queued == 3);
  rig.Drain();
  CHECK(rig.Taken() == "w2 1\nw3 1\n");
  CHECK(rig.queue.counts().dropped == 3);
  for (int i = 0; i < 20; ++i) {
    rig.Finish(rig.maker.Fresh("more"));
    rig.Drain();
  }
  CHECK(rig.queue.counts().sent == 22);
  CHECK(std::distance(std::filesystem::directory_iterator(rig.folder.path()), {}) == 8);
}

TEST_CASE("a restart in the midst of a split window sends only the rest") {
  PushRig rig;
  constexpr int kStacks = 40000;
  for (int i = 0; i < kStacks; ++i)
    rig.maker.Add({Native(absl::StrCat("f", i / 200)), Native(absl::StrCat("g", i % 200))});
  rig.maker.Drop(7);
  rig.Finish(rig.maker.Take());
  rig.uploader->Step();
  REQUIRE(rig.backend.messages.size() == 1);
  rig.Restart();
  rig.queue.Add({.path = rig.last_path});
  rig.Drain();
  CHECK(rig.backend.messages.size() == 3);
  CHECK(rig.backend.taken.TallyOf(EventKind::kCpu).taken == kStacks + 7);
}

TEST_CASE("long names and deep stacks stay within the size of a message") {
  PushRig rig;
  std::vector<TestFrame> deep;
  deep.reserve(1200);
  for (int i = 0; i < 1200; ++i) deep.push_back(Native(absl::StrCat(i, std::string(3000, 'x'))));
  for (int i = 0; i < 8; ++i)
    rig.maker.Add(std::vector(deep.begin(), deep.end() - ptrdiff_t{150} * i));
  rig.Finish(rig.maker.Take());
  rig.Drain();
  CHECK(rig.backend.messages.size() > 1);
  for (const std::string& message : rig.backend.messages) CHECK(message.size() < 2'000'000);
  CHECK(rig.backend.taken.TallyOf(EventKind::kCpu).taken == 8);
  CHECK(absl::StrContains(rig.Taken(), ";1199xxx"));
}

TEST_CASE("of a file that has grown since a dump, only the new part is sent") {
  PushRig rig;
  rig.writer.Add(rig.maker.Fresh("early"));
  REQUIRE(rig.writer.Publish().ok());
  rig.writer.HandOverLast();
  rig.Drain();
  rig.maker.Add({Native("late")});
  rig.Finish(rig.maker.Take());
  rig.Restart();
  rig.Drain();
  CHECK(rig.Taken() == "early 1\nlate 1\n");
}

TEST_CASE("two senders do not both send a window") {
  PushRig rig;
  rig.Finish(rig.maker.Fresh("work"));
  {
    const auto held =
        Receipts(EndpointOf("push=pyroscope+http://backend.test")->id).Open(rig.last_path);
    CHECK(rig.uploader->Step() > rig.now_ns);
  }
  CHECK(rig.backend.paths.empty());
  rig.Drain();
  CHECK(rig.Taken() == "work 1\n");
}

TEST_CASE("a receipt of format 1 is understood") {
  const TempFolder folder;
  WriteFile(folder / ".a.jfr.push-0a1b2c3d",
            "libprof-receipt 1\n90 ff\n17 1 2 3 4\nsr.\nHTTP 400\n");
  const Receipt receipt = Receipts("0a1b2c3d").Read(folder / ".a.jfr.part");
  CHECK((receipt.start_ns == 17 && receipt.until.samples == 4 && receipt.fates == "sr."));
  CHECK(EndpointOf("push=pyroscope+http://backend.test")->id == "c1a2c17a");
}

TEST_CASE("an endpoint's address comes from the option, or from the backend's variables") {
  const auto url = [](const std::string& push, const Environment& environment = {}) {
    const StatusOr<Endpoint> endpoint = EndpointOf("push=" + push, environment);
    return endpoint.ok() ? endpoint->route.socket + endpoint->route.url.Text()
                         : endpoint.status().message();
  };
  CHECK(url("Pyroscope+HTTPS://A.test/sub/ingest/") ==
        "https://a.test/sub/push.v1.PusherService/Push");
  CHECK(url("parca+http://[::1]:7070") == "http://[::1]:7070/api/profiles/writeraw");
  CHECK(url("datadog+unix:///run/a b") == "/run/a bhttp://localhost/profiling/v1/input");
  CHECK(url("datadog", {{"DD_AGENT_HOST", "fd00::1"}}) ==
        "http://[fd00::1]:8126/profiling/v1/input");
  CHECK(url("otlp") == "http://localhost:4318/v1development/profiles");
  CHECK(url("otlp", {{"OTEL_EXPORTER_OTLP_ENDPOINT", "https://a.test/b/"}}) ==
        "https://a.test/b/v1development/profiles");
  CHECK(url("otlp", {{"OTEL_EXPORTER_OTLP_PROFILES_ENDPOINT", "https://a.test/b"}}) ==
        "https://a.test/b");
  CHECK_THAT(url("otlp", {{"OTEL_EXPORTER_OTLP_PROTOCOL", "grpc"}}),
             HasText("profiles go by HTTP"));
  CHECK_THAT(url("pyroscop+http://a.test"), HasText("did you mean pyroscope?"));
  CHECK_THAT(url("parca"), HasText("needs an address"));
  CHECK_THAT(url("parca+ftp://a.test"), HasText("http://"));
  CHECK_THAT(url("parca+http://a.test,pushca=/no/such"), HasText("cannot read /no/such"));
  CHECK_THAT(url("parca+http://a.test,pushtoken=env:UNSET"), HasText("not set"));
}

TEST_CASE("a secret in an option is refused, and not repeated") {
  for (const char* options :
       {"push=parca+https://ann:s3cret@a.test", "push=parca+https://ann:x,s3cret@a.test",
        "push=https://ann:s3cret@a.test", "push=parca+https://a.test?key=s3cret",
        "push=otlp,pushtoken=s3cret", "push=otlp,pushuser=ann:s3cret",
        "push=otlp,pushheader=Authorization:s3cret",
        "push=otlp,pushproxy=http://ann:s3cret@a.test"}) {
    const ParsedOptions parsed = ParseOptions(absl::StrCat("start,", options));
    INFO(options);
    CHECK_FALSE(parsed.status.ok());
    CHECK(parsed.warnings.size() <= 1);
    CHECK_THAT(parsed.status.message() + parsed.config.text +
                   (parsed.warnings.empty() ? "" : parsed.warnings[0]),
               !HasText("s3cret"));
  }
}

TEST_CASE("NO_PROXY takes names, domains and networks") {
  const auto is_proxied = [](const std::string& host) {
    const Environment environment = {{"HTTPS_PROXY", "proxy.test:3128"},
                                     {"NO_PROXY", "a.test, .Svc,10.2.0.0/15,::1"}};
    return ProxyFor(*Url::Parse("https://" + host), "", environment)->has_value();
  };
  for (const char* host : {"a.test", "x.a.test", "b.svc", "10.3.255.1", "[::1]"})
    CHECK_FALSE(is_proxied(host));
  for (const char* host : {"ba.test", "svc.test", "10.4.0.1", "[::2]"}) CHECK(is_proxied(host));
}

TEST_CASE("labels are made fit for Pyroscope, the service's own first") {
  Source source{.pid = 7,
                .labels = {{"service", "shop"},
                           {"version", "1"},
                           {"__name__", "x"},
                           {"9 lives", std::string(5000, 'v')}}};
  for (int i = 0; i < 32; ++i) source.labels[absl::StrCat("a", i)] = "1";
  const Labels process = kPyroscopeRules.fit_process(source);
  CHECK(process.size() == 20);
  CHECK((process.at("service_name") == "shop" && process.contains("version") &&
         process.contains("label___name__")));
  CHECK(process.at("label_9_lives").size() == 2048);
  CHECK(kPyroscopeRules.fit_sample({{"version", "2"}, {"http.route", "/"}}, process) ==
        Labels{{"http_route", "/"}, {"label_version", "2"}});
}

}  // namespace
}  // namespace prof
