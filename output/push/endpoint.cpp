#include "output/push/endpoint.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/strip.h>
#include <sys/un.h>
#include <unistd.h>

#include <utility>

#include "base/clock.h"
#include "base/text.h"
#include "control/push_options.h"
#include "output/checksum.h"
#include "output/files.h"
#include "output/push/backends.h"
#include "output/push/proxy.h"

namespace prof {
namespace {

constexpr int64_t kDefaultPushTimeout = 10 * kSecond;
constexpr char kDatadogSocket[] = "/var/run/datadog/apm.socket";

// The variable for profiles wins over that for all signals.
std::string OtlpSetting(const Environment& environment, absl::string_view name) {
  return FirstSet(environment, {absl::StrCat("OTEL_EXPORTER_OTLP_PROFILES_", name),
                                absl::StrCat("OTEL_EXPORTER_OTLP_", name)});
}

StatusOr<Url> ServerIn(absl::string_view variable, absl::string_view text) {
  StatusOr<Url> url = Url::Parse(absl::StripAsciiWhitespace(text));
  if (!url.ok()) return Failure(absl::StrCat(variable, ": ", url.status().message()));
  if (!url->credentials.empty() ||
      (url->scheme != "http" && url->scheme != "https" && url->scheme != "unix")) {
    return Failure(
        absl::StrCat(variable, " must be an http, https or unix address with no password"));
  }
  return url;
}

StatusOr<Url> DatadogAgentIn(const Environment& environment) {
  if (const std::string url = FirstSet(environment, {"DD_TRACE_AGENT_URL"}); !url.empty()) {
    return ServerIn("DD_TRACE_AGENT_URL", url);
  }
  std::string host = FirstSet(environment, {"DD_AGENT_HOST"});
  const std::string port = FirstSet(environment, {"DD_TRACE_AGENT_PORT"});
  if (host.empty() && port.empty() && access(kDatadogSocket, F_OK) == 0) {
    return Url{.scheme = "unix", .path = kDatadogSocket};
  }
  if (absl::StrContains(host, ':') && host[0] != '[') host = absl::StrCat("[", host, "]");
  return ServerIn("DD_AGENT_HOST", absl::StrCat("http://", host.empty() ? "localhost" : host, ":",
                                                port.empty() ? "8126" : port));
}

StatusOr<Url> OtlpCollectorIn(const Environment& environment) {
  if (OtlpSetting(environment, "PROTOCOL") == "grpc") {
    return Failure(
        "OTEL_EXPORTER_OTLP_PROTOCOL is grpc, and profiles go by HTTP; name the collector's HTTP "
        "port, as in otlp+http://HOST:4318");
  }
  const std::string url = OtlpSetting(environment, "ENDPOINT");
  return ServerIn("OTEL_EXPORTER_OTLP_ENDPOINT", url.empty() ? "http://localhost:4318" : url);
}

Status SetServer(const PushConfig& push, const Environment& environment, Endpoint& endpoint) {
  const bool is_otlp = endpoint.backend == Backend::kOtlp;
  StatusOr<Url> url = push.url  ? *push.url
                      : is_otlp ? OtlpCollectorIn(environment)
                                : DatadogAgentIn(environment);
  if (!url.ok()) return url.status();
  HttpRoute& route = endpoint.route;
  route.url = *std::move(url);
  if (route.url.scheme == "unix") {
    route.socket = route.url.path;
    route.url = {.scheme = "http", .host = "localhost"};
    if (route.socket.size() >= sizeof(sockaddr_un::sun_path)) {
      return Failure("a socket's path has at most 107 bytes");
    }
  }
  // OpenTelemetry takes this one as it is.
  if (is_otlp && !push.url && route.socket.empty() &&
      !FirstSet(environment, {"OTEL_EXPORTER_OTLP_PROFILES_ENDPOINT"}).empty()) {
    return OkStatus();
  }
  const absl::string_view path = RulesOf(endpoint.backend).path;
  absl::string_view base = absl::StripSuffix(absl::StripSuffix(route.url.path, "/"), path);
  // Other clients are given Pyroscope's older route.
  if (endpoint.backend == Backend::kPyroscope) base = absl::StripSuffix(base, "/ingest");
  route.url.path = absl::StrCat(base, path);
  return OkStatus();
}

Status ReadOtlpSettings(const Environment& environment, Endpoint& endpoint) {
  HttpRoute& route = endpoint.route;
  route.authority_file = OtlpSetting(environment, "CERTIFICATE");
  route.certificate_file = OtlpSetting(environment, "CLIENT_CERTIFICATE");
  route.key_file = OtlpSetting(environment, "CLIENT_KEY");
  endpoint.compresses = !absl::EqualsIgnoreCase(OtlpSetting(environment, "COMPRESSION"), "none");
  if (const std::string timeout = OtlpSetting(environment, "TIMEOUT"); !timeout.empty()) {
    uint32_t millis = 0;
    if (!absl::SimpleAtoi(timeout, &millis)) {
      return Failure("OTEL_EXPORTER_OTLP_TIMEOUT must be a number of milliseconds");
    }
    if (millis > 0) route.timeout_ns = millis * kMillisecond;
  }
  return OkStatus();
}

// The host may change its directory later.
void MakeAbsolute(std::string& path, const Surroundings& surroundings) {
  if (path.empty() || path[0] == '/') return;
  path = absl::StrCat(absl::StripSuffix(surroundings.start_folder, "/"), "/", path);
}

void MakeSecretsAbsolute(PushConfig& push, const Surroundings& surroundings) {
  for (std::optional<Secret>* secret : {&push.token, &push.password}) {
    if (*secret && (*secret)->is_in_file) MakeAbsolute((*secret)->name, surroundings);
  }
  for (auto& [name, value] : push.headers) {
    std::optional<Secret> secret = SecretAt(value);
    if (!secret || !secret->is_in_file) continue;
    MakeAbsolute(secret->name, surroundings);
    value = "file:" + secret->name;
  }
}

Status SetCertificates(const PushConfig& push, const Surroundings& surroundings, HttpRoute& route) {
  if (!push.authority_file.empty()) route.authority_file = push.authority_file;
  if (route.authority_file.empty() && route.url.scheme == "https") {
    route.authority_file = FirstSet(surroundings.environment, {"CURL_CA_BUNDLE", "SSL_CERT_FILE"});
  }
  for (std::string* path : {&route.authority_file, &route.certificate_file, &route.key_file}) {
    MakeAbsolute(*path, surroundings);
    if (!path->empty() && access(path->c_str(), R_OK) != 0) return FileError("read", *path);
  }
  return OkStatus();
}

Status Resolve(PushConfig& push, const Surroundings& surroundings, Endpoint& endpoint) {
  const Environment& environment = surroundings.environment;
  HttpRoute& route = endpoint.route;
  Status status = SetServer(push, environment, endpoint);
  route.timeout_ns = kDefaultPushTimeout;
  if (endpoint.backend == Backend::kOtlp) status.Update(ReadOtlpSettings(environment, endpoint));
  route.timeout_ns = push.timeout_ns.value_or(route.timeout_ns);
  status.Update(SetCertificates(push, surroundings, route));
  if (!status.ok()) return status;

  // Datadog's agent is on this machine or node, unless the user has named it.
  const bool is_local = endpoint.backend == Backend::kDatadog && !push.url && push.proxy.empty();
  if (route.socket.empty() && !is_local) {
    StatusOr<std::optional<Url>> proxy = ProxyFor(route.url, push.proxy, environment);
    if (!proxy.ok()) return proxy.status();
    route.proxy = *std::move(proxy);
  }
  MakeSecretsAbsolute(push, surroundings);
  StatusOr<Credentials> credentials = Credentials::Create(push, environment);
  if (!credentials.ok()) return credentials.status();
  endpoint.credentials = *std::move(credentials);
  if (route.proxy) endpoint.credentials.Hide(route.proxy->credentials);
  endpoint.id = absl::StrCat(
      absl::Hex(Checksum(absl::StrCat(endpoint.Name(), " ", route.url.path, " ", push.tenant)),
                absl::kZeroPad8));
  return OkStatus();
}

}  // namespace

std::string Endpoint::Name() const {
  return absl::StrCat(
      NameOf(backend), "+",
      route.socket.empty() ? route.url.Origin() : "unix://" + ToPrintable(route.socket));
}

StatusOr<Endpoint> ResolveEndpoint(PushConfig push, const Surroundings& surroundings) {
  Endpoint endpoint{.backend = push.backend.value_or(Backend::kOtlp)};
  if (const Status status = Resolve(push, surroundings, endpoint); !status.ok()) {
    return Failure(absl::StartsWith(status.message(), "push") ? status.message()
                                                              : "push: " + status.message());
  }
  return endpoint;
}

}  // namespace prof
