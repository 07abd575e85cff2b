// Pushing from real hosts and from `prof push`.

#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <csignal>
#include <deque>
#include <filesystem>
#include <optional>
#include <string>

#include "tests/e2e/harness/backends.h"
#include "tests/e2e/harness/harness.h"

namespace prof {
namespace {

constexpr char kToken[] = "t0ken-that-must-not-leak";

// Whatever proxy this machine names is none of the test's.
Words Direct(const Words& command) { return Words{"env", "no_proxy=*"} + command; }

std::string PushTo(const BackendFiles& backend, const std::string& url) {
  return absl::StrCat("start,listen,loop=500ms,push=", backend.name, "+", url);
}

std::string Ask(const TempFolder& folder, const char* command, const Process& host) {
  return Run(folder, {kProf, command, std::to_string(host.pid())}).out;
}

void AwaitStatus(const TempFolder& folder, const Process& host, const std::string& text) {
  host.Await(text, [&] { return absl::StrContains(Ask(folder, "status", host), text); });
}

void Work(const Process& puppet, const std::string& line) {
  const size_t before = Occurrences(puppet.out(), "did " + line);
  puppet.SendLine(line);
  puppet.Await(line, [&] { return Occurrences(puppet.out(), "did " + line) > before; });
}

// Leaves some windows in `profiles`, without push.
void Record(const TempFolder& folder) {
  RunWorkload(folder,
              Preloaded("start,loop=400ms,file=profiles/%t.jfr", {Workload("cpu_burn"), "1.2"}));
}

TEST_CASE("a backend that never answers costs the host no sample, and its exit only a moment") {
  const TempFolder folder;
  const DeadPort port(/*listens=*/GENERATE(true, false));
  // Wall time gives an idle window samples. Without any, it would leave the queue with no request.
  const std::string options = ",event=cpu+wall,pushbacklog=2,pushtimeout=10m";
  Process host(folder,
               Direct(Preloaded(PushTo(kPyroscope, port.Url()) + options, {Workload("puppet")})));
  Work(host, "first");
  host.Await("a drop", [&] { return absl::StrContains(host.err(), "the oldest are dropped"); });
  Work(host, "second");
  CHECK_THAT(Ask(folder, "metrics", host),
             HasText("libprof_push_bytes_total 0\n") && !HasText("libprof_push_dropped_total 0") &&
                 (HasText("libprof_push_queued 2\n") || HasText("libprof_push_queued 3\n")));
  if (GENERATE(true, false)) Ask(folder, "stop", host);
  const Outcome outcome = host.Finish();
  CHECK(outcome.status == 0);
  CHECK_THAT(outcome.err, HasText("windows were not pushed"));
  const Stacks stored = Convert(folder, {"-e", "cpu"}, "profiles");
  CHECK(stored.With("First").total() + stored.With("Second").total() >= 36);
}

TEST_CASE("without push, libcurl is not loaded") {
  const TempFolder folder;
  const Process host(folder, Preloaded("start,listen,loop=200ms", {Workload("puppet")}));
  AwaitStatus(folder, host, "running for 2");
  CHECK_THAT(ReadFile(absl::StrCat("/proc/", host.pid(), "/maps")), !HasText("libcurl"));
}

TEST_CASE("prof push says what is left when the backend is down") {
  const TempFolder folder;
  const DeadPort port(/*listens=*/false);
  Record(folder);
  const Outcome outcome =
      Run(folder, Direct({kProf, "push", "profiles", "--retry-for", "0", "parca+" + port.Url()}));
  CHECK(outcome.status == 1);
  CHECK_THAT(outcome.err, HasText("cannot push to parca+" + port.Url()));
  CHECK_THAT(outcome.out, HasText("0 sent") && !HasText(" 0 queued"));
  CHECK(Run(folder, {kProf, "push", "nowhere", "parca+" + port.Url()}).status == 5);
  CHECK(Run(folder, {kProf, "push", "profiles", port.Url()}).status == 2);
}

TEST_CASE("each backend gets equal totals through faults, a bad certificate and a long outage",
          "[.][readers]") {
  struct Pair {
    StrictServer server;
    TempFolder folder;
    std::optional<Process> host;
  };
  std::deque<Pair> pairs(kBackends.size());
  const auto each = [&](const auto& act) {
    for (size_t i = 0; i < kBackends.size(); ++i) act(kBackends[i], pairs[i]);
  };
  const auto work = [](const BackendFiles&, Pair& pair) {
    for (const char* line : {"first", "churn"}) Work(*pair.host, line);
  };
  const auto catch_up = [](const BackendFiles&, Pair& pair) {
    // The queue need never be empty: a process's random delay may be nearly a window long.
    const auto count = [&](const std::string& metrics, const std::string& name) {
      const std::string line = "\nlibprof_push_" + name + " ";
      return std::stoi(metrics.substr(metrics.find(line) + line.size()));
    };
    const auto ask = [&] { return Ask(pair.folder, "metrics", *pair.host); };
    const std::string before = ask();
    const int due = count(before, "sent_total") + count(before, "queued");
    pair.host->Await("it caught up", [&] {
      const std::string now = ask();
      return count(now, "sent_total") >= due && count(now, "queued") <= 1;
    });
    CHECK_THAT(Ask(pair.folder, "status", *pair.host), HasText(" 0 refused, 0 dropped"));
  };
  each([](const BackendFiles& backend, Pair& pair) {
    pair.server.Tell("certificate bad");
    pair.host.emplace(
        pair.folder,
        Direct(Preloaded(absl::StrCat(PushTo(backend, pair.server.Url("https")),
                                      ",loop=2s,event=cpu+alloc,pushtimeout=3s,pushca=",
                                      pair.server.Authority()),
                         {Workload("puppet")})));
  });
  each(work);
  each([](const BackendFiles&, Pair& pair) {
    AwaitStatus(pair.folder, *pair.host, "certificate");
    CHECK_THAT(pair.server.log(), !HasText("took"));
    pair.server.Tell("faults 429,503,,timeout,reset");
    pair.server.Tell("certificate good");
  });
  each(work);
  each([](const BackendFiles&, Pair& pair) { pair.server.Await("fault reset"); });
  each(catch_up);
  // Between windows, so that no answer is lost after its request has been taken.
  each([](const BackendFiles&, Pair& pair) {
    kill(pair.host->pid(), SIGSTOP);
    usleep(300'000);
    pair.server.Tell("down");
    kill(pair.host->pid(), SIGCONT);
  });
  const auto end = std::chrono::steady_clock::now() + std::chrono::minutes(2);
  while (std::chrono::steady_clock::now() < end) {
    each(work);
    sleep(10);
  }
  each([](const BackendFiles&, Pair& pair) {
    CHECK_THAT(Ask(pair.folder, "metrics", *pair.host), HasText("libprof_push_failing 1\n"));
    pair.server.Tell("up");
  });
  each(catch_up);
  each([](const BackendFiles& backend, Pair& pair) {
    INFO(backend.name);
    Work(*pair.host, "second");
    const Outcome outcome = pair.host->Finish();
    CHECK(outcome.status == 0);
    CHECK(Occurrences(outcome.err, "cannot push") <= 2);
    CHECK_THAT(pair.server.log(), !HasText("rejected"));
    pair.server.CheckHasAllOf(backend, pair.folder);
    CHECK(pair.server.Taken(backend, backend.cpu).With("Second").total() > 0);
    CHECK(pair.server.Taken(backend, backend.alloc).total() ==
          Convert(pair.folder, {"-e", "alloc", "--total"}, "profiles").total());
  });
}

TEST_CASE("a JVM's events arrive as the types that each backend knows, with their labels",
          "[.][readers]") {
  const TempFolder folder;
  const StrictServer server;
  const Words environment = {"env",
                             "no_proxy=*",
                             "KUBERNETES_SERVICE_HOST=unused",
                             "POD_NAME=orders-7",
                             "POD_NAMESPACE=shop",
                             "OTEL_RESOURCE_ATTRIBUTES=k8s.container.name=app"};
  const std::string options =
      PushTo(kPyroscope, server.Url()) +
      ",loop=2s,event=cpu+alloc+lock+wall,live,nativemem=64k,service=orders,version=1.2,commit=abc";
  const std::string jar = PROF_EXAMPLES "/example-service.jar";
  REQUIRE(
      Run(folder, environment + BuildJdk().Java({AgentPath(options), "-jar", jar, "--load", "4"}))
          .status == 0);
  for (const std::string& url :
       {"parca+" + server.Url(), "datadog+" + server.Url("unix"), "otlp+" + server.Url()}) {
    REQUIRE(Run(folder, Direct({kProf, "push", "profiles", url})).status == 0);
  }

  struct Types {
    const char* event;
    std::array<const char*, 3> names;  // For Pyroscope and Parca, for Datadog, and for OTLP.
  };
  for (const Types& types :
       {Types{"cpu", {"process_cpu.cpu", "native.cpu-time", "cpu.cpu"}},
        Types{"wall", {"wall.wall", "native.wall-time", "wall.wall"}},
        Types{"alloc", {"memory.alloc_space", "native.alloc-space", "space.alloc_space"}},
        Types{"lock", {"mutex.delay", "native.lock-acquire-wait", "contentions.delay"}},
        Types{"nativemem",
              {"memory.native_alloc_space", "native.native_alloc_space",
               "space.native_alloc_space"}}}) {
    const double stored = Convert(folder, {"-e", types.event, "--total"}, "profiles").total();
    for (size_t i = 0; i < kBackends.size(); ++i) {
      INFO(kBackends[i].name << " " << types.event);
      CHECK(server.Taken(kBackends[i], types.names[i == 0 ? 0 : i - 1]).total() == stored);
    }
  }
  CHECK(server.Taken(kPyroscope, "memory.inuse_space").total() > 0);
  const std::string log = server.log();
  CHECK_THAT(log, !HasText("rejected"));
  for (const char* label :
       {" service_name=orders", " service=orders", " version=1.2", " commit=abc",
        " host=", " pod=orders-7", " namespace=shop", " container=app", " git.commit.sha=abc",
        " pod_name=orders-7", " kube_namespace=shop", " kube_container_name=app",
        " service.name=orders", " service.version=1.2", " host.name=", " k8s.pod.name=orders-7",
        " k8s.container.name=app"}) {
    CHECK_THAT(log, HasText(label));
  }
}

TEST_CASE("a window over the limits is split and trimmed, and its totals hold", "[.][readers]") {
  const TempFolder folder;
  const StrictServer server;
  REQUIRE(
      Run(folder,
          Preloaded("start,event=cpu,alloc=1k,jstackdepth=40,memlimit=1g,file=profiles/wide.jfr",
                    {Workload("endless_stacks"), "3"}))
          .status == 0);
  RunWorkload(folder,
              Preloaded("start,file=profiles/deep.jfr", {Workload("deep_stack"), "0.3", "1500"}));
  const Stacks allocations = Convert(folder, {"-e", "alloc", "--total"}, "profiles/wide.jfr");
  REQUIRE(Occurrences(ReadFile(folder / "out.collapsed"), "\n") > 16000);
  for (const BackendFiles& backend : kBackends) {
    INFO(backend.name);
    CHECK(Run(folder,
              Direct({kProf, "push", "profiles", absl::StrCat(backend.name, "+", server.Url())}))
              .status == 0);
    server.CheckHasAllOf(backend, folder);
    CHECK(server.Taken(backend, backend.alloc).total() == allocations.total());
  }
  const Stacks deep = server.Taken(kPyroscope, kPyroscope.cpu).With("Descend;Descend");
  CHECK(deep.RootShare("[truncated]") == 1);
  CHECK(deep.Share("Descend;Burn*") > 0.8);
  CHECK_THAT(server.log(), HasText(" part=2") && !HasText("rejected"));
}

TEST_CASE("after a kill, the next run sends what is left, and nothing twice", "[.][readers]") {
  const TempFolder folder;
  const StrictServer server;
  const Words command = Direct(Preloaded(PushTo(kPyroscope, server.Url()), {Workload("puppet")}));
  Process first(folder, command);
  Work(first, "first");
  server.Await("took");
  AwaitStatus(folder, first, " 0 queued");
  server.Tell("faults 503,503,503,503,503,503,503,503");
  Work(first, "second");
  server.Await("fault 503");
  first.SendLine("kill");
  REQUIRE(first.Finish().status == 128 + SIGKILL);

  server.Tell("faults 503");
  Process second(folder, command);
  Work(second, "first");
  AwaitStatus(folder, second, "failed pushes");
  AwaitStatus(folder, second, " 0 queued");
  REQUIRE(second.Finish().status == 0);
  server.CheckHasAllOf(kPyroscope, folder);
  CHECK(server.Taken(kPyroscope, kPyroscope.cpu).With("Second").total() > 0);

  REQUIRE(Run(folder, {kProf, "recover", "profiles"}).status == 0);
  CHECK_THAT(Run(folder, Direct({kProf, "push", "profiles", "pyroscope+" + server.Url()})).out,
             HasText(" 0 requests"));
}

TEST_CASE("a sidecar follows a folder, through an exec and to its service's sudden end",
          "[.][readers]") {
  const TempFolder folder;
  const StrictServer server;
  const BackendFiles& parca = kBackends[1];
  const Words sidecar_command =
      Direct({kProf, "push", "profiles", "--follow", "--state", "state", "parca+" + server.Url()});
  Process sidecar(folder, sidecar_command);
  Process host(folder,
               Preloaded("start,listen,loop=1h,file=profiles/%p-%t.jfr", {Workload("puppet")}));
  Work(host, "first");
  AwaitStatus(folder, host, "running for 1");
  Work(host, "first");
  host.SendLine("exec");
  server.Await("took");
  Work(host, "second");
  AwaitStatus(folder, host, "running for 2");
  kill(host.pid(), SIGTERM);
  kill(sidecar.pid(), SIGTERM);
  CHECK(sidecar.Finish().status == 0);
  server.CheckHasAllOf(parca, folder);
  CHECK(server.Taken(parca, parca.cpu).With("Second").total() > 0);
  for (const std::string& path : FilesIn(folder / "profiles")) CHECK_THAT(path, !HasText("push"));
}

TEST_CASE("with no folder to write to, or a disk that fills, windows go from memory",
          "[.][readers]") {
  const TempFolder folder;
  const StrictServer server;
  const bool has_folder = GENERATE(false, true);
  WriteFile(folder / "plain-file", "");
  Process host(folder, Direct(Preloaded(PushTo(kPyroscope, server.Url()) + ",file=" +
                                            (has_folder ? "profiles" : "plain-file") + "/%t.jfr",
                                        {Workload("puppet")})));
  AwaitStatus(folder, host, "push: 1");
  // Its output is a file too, so it cannot say what it has done.
  for (const char* line : {"fsize 2000", "first"}) host.SendLine(line);
  server.Await("took");
  host.Await("the samples", [&] {
    return server.Taken(kPyroscope, "process_cpu.samples").With("First").total() >= 18;
  });
  Work(host, "fsize 1000000000");
  Work(host, "second");
  host.Await("the disk", [&] {
    return absl::StrContains(Ask(folder, "metrics", host), "libprof_write_failing 0");
  });
  const Outcome outcome = host.Finish();
  CHECK(outcome.status == 0);
  CHECK(server.Taken(kPyroscope, "process_cpu.samples").With("Second").total() >= 18);
  if (!has_folder) {
    CHECK_THAT(outcome.err, HasText("windows wait in memory"));
    return;
  }
  CHECK_THAT(outcome.err, HasText("File too large"));
  CHECK(Run(folder, Direct({kProf, "push", "profiles", "pyroscope+" + server.Url()})).status == 0);
  server.CheckHasAllOf(kPyroscope, folder);
}

TEST_CASE("pprof files are not sent twice, nor anything lost to a start that fails",
          "[.][readers]") {
  const TempFolder folder;
  const StrictServer server;
  Process host(folder,
               Direct(Preloaded(PushTo(kPyroscope, server.Url()) + ",file=profiles/%n.pb.gz",
                                {Workload("puppet")})));
  Work(host, "first");
  server.Await("took");
  Ask(folder, "stop", host);
  CHECK(
      Run(folder, {kProf, "start", "-e", "no_such_function", std::to_string(host.pid())}).status !=
      0);
  Ask(folder, "resume", host);
  Work(host, "second");
  host.Await("the samples",
             [&] { return server.Taken(kPyroscope, kPyroscope.cpu).With("Second").total() > 0; });
  CHECK(host.Finish().status == 0);
  CHECK_THAT(Run(folder, Direct({kProf, "push", "profiles", "pyroscope+" + server.Url()})).out,
             HasText(" 0 requests"));
  server.CheckHasAllOf(kPyroscope, folder);
}

TEST_CASE("secrets reach the backend, and nothing else", "[.][readers]") {
  const TempFolder folder;
  const StrictServer server;
  const StrictServer other;
  WriteFile(folder / "token", absl::StrCat(kToken, "\r\n"));
  server.Tell("demand Authorization Bearer the-next-token");
  server.Tell("demand X-Scope-OrgID team-a");
  Process host(folder, Direct(Preloaded(PushTo(kPyroscope, server.Url()) +
                                            ",cmdline,pushtoken=file:token,pushtenant=team-a",
                                        {Workload("puppet")})));
  Work(host, "first");
  AwaitStatus(folder, host, "last refusal: HTTP 401: Authorization is wrong: Bearer [secret]");
  server.Tell("redirect " + other.Url());
  Work(host, "first");
  AwaitStatus(folder, host, "which is not followed");
  WriteFile(folder / "token", "the-next-token");
  server.Tell("redirect ");
  Work(host, "second");
  server.Await("took");
  std::string seen = Ask(folder, "status", host) + Ask(folder, "metrics", host);
  seen += host.Finish().err;
  for (const std::string& path : FilesIn(folder / "profiles")) seen += ReadFile(path);
  CHECK((!absl::StrContains(seen, kToken) && !absl::StrContains(seen, "the-next-token")));
  CHECK(Occurrences(other.log(), "\n") == 1);

  CHECK(Run(folder, Direct({kProf, "push", "profiles", "--retry-refused", "--token", "file:token",
                            "--tenant", "team-a", "pyroscope+" + server.Url()}))
            .status == 0);
  server.CheckHasAllOf(kPyroscope, folder);
}

TEST_CASE("basic authentication, a proxy and OpenTelemetry's variables work", "[.][readers]") {
  const TempFolder folder;
  const StrictServer server;
  Record(folder);
  server.Tell("demand Authorization Basic YW5uOnMzY3JldA==");
  server.Tell("demand X-Api-Key a b");
  const std::string proxy =
      "https_proxy=http://bob:pw@" + server.Url().substr(sizeof "http://" - 1);
  CHECK(
      Run(folder, {"env", "no_proxy=other.test", proxy, "PASSWORD=s3cret", "KEY=a b", kProf, "push",
                   "profiles", "--user", "ann", "--password", "env:PASSWORD", "--header",
                   "X-Api-Key:env:KEY", "--ca", server.Authority(), "parca+" + server.Url("https")})
          .status == 0);
  CHECK_THAT(server.log(), HasText("tunnel to localhost:") && HasText("Basic Ym9iOnB3"));
  server.CheckHasAllOf(kBackends[1], folder);

  CHECK(
      Run(folder,
          Direct(
              {"OTEL_EXPORTER_OTLP_ENDPOINT=" + server.Url("https"),
               "OTEL_EXPORTER_OTLP_CERTIFICATE=" + server.Authority(),
               "OTEL_EXPORTER_OTLP_COMPRESSION=none",
               "OTEL_RESOURCE_ATTRIBUTES=deployment.environment.name=prod",
               "OTEL_EXPORTER_OTLP_HEADERS=x-api-key=a%20b,authorization=Basic%20YW5uOnMzY3JldA==",
               kProf, "push", "profiles", "otlp"}))
          .status == 0);
  CHECK_THAT(server.log(), HasText("deployment.environment.name=prod"));
  server.CheckHasAllOf(kBackends[3], folder);
}

TEST_CASE("HTTPS works beside the TLS library that Node exports, and in forked workers",
          "[.][readers]") {
  const TempFolder folder;
  const StrictServer server;
  const std::string options =
      absl::StrCat(PushTo(kPyroscope, server.Url("https")), ",pushca=", server.Authority());
  if (GENERATE(true, false)) {
    // It makes TLS connections of its own all the while.
    const std::string script = absl::StrCat(
        "const ca = fs.readFileSync('", server.Authority(),
        "'), end = Date.now() + 3000;"
        "(function next() { const socket = tls.connect({ca, host: 'localhost', port: new URL('",
        server.Url("https"),
        "').port}, () => {"
        "socket.end(); Date.now() < end ? next() : console.log('ok'); }); })()");
    CHECK(Run(folder, Direct(Preloaded(options, {"node", "-e", script}))).out == "ok\n");
  } else {
    RunWorkload(folder, Direct(Preloaded(options, {Workload("family"), "workers"})));
  }
  server.CheckHasAllOf(kPyroscope, folder);
}

}  // namespace
}  // namespace prof
