// Datadog's agent, which passes a multipart form on to Datadog.

#include <absl/strings/ascii.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>
#include <absl/time/time.h>

#include <algorithm>

#include "base/text.h"
#include "output/gzip.h"
#include "output/html/json_text.h"
#include "output/push/backends.h"

namespace prof {
namespace {

constexpr size_t kLongestTag = 200;
constexpr char kAttachment[] = "profile.pprof";

constexpr LabelName kTagNames[] = {
    {"deployment.environment", "env"}, {"deployment.environment.name", "env"},
    {"commit", "git.commit.sha"},      {"pod", "pod_name"},
    {"namespace", "kube_namespace"},   {"container", "kube_container_name"}};
constexpr LabelName kDatadogLabelNames[] = {{"thread", "thread name"}};
constexpr LabelName kDatadogTypeNames[] = {
    {"samples", "cpu-samples"},     {"cpu", "cpu-time"},
    {"wall", "wall-time"},          {"alloc_objects", "alloc-samples"},
    {"alloc_space", "alloc-space"}, {"inuse_objects", "inuse-objects"},
    {"inuse_space", "inuse-space"}, {"contentions", "lock-acquire"},
    {"delay", "lock-acquire-wait"}};

Labels TagsOf(const Source& source) {
  Labels tags = WithNames(source.labels, kTagNames);
  tags.insert(
      {{"runtime", source.jvm_name.empty() ? "native" : "jvm"},
       {"runtime-id", IdOf(absl::StrCat(source.host, " ", source.pid, " ", source.program))},
       {"process_id", absl::StrCat(source.pid)},
       {"profiler_version", PROF_VERSION}});
  return tags;
}

std::string DatadogTypeName(const SampleType& type) {
  for (const auto& [ours, theirs] : kDatadogTypeNames) {
    if (type.name == ours) return theirs;
  }
  return type.name;
}

std::string EventOf(const Parcel& parcel) {
  const auto add_tag = [](std::string* text, const Labels::value_type& label) {
    std::string tag = ToValidUtf8(absl::StrCat(label.first, ":", label.second), kLongestTag);
    std::ranges::replace_if(tag, [](char c) { return c == ',' || absl::ascii_isspace(c); }, '_');
    *text += tag;
  };
  const auto time = [](int64_t nanos) {
    return absl::FormatTime("%Y-%m-%dT%H:%M:%E9SZ", absl::FromUnixNanos(nanos),
                            absl::UTCTimeZone());
  };
  return JsonText::Object({{"version", "4"},
                           {"family", "native"},
                           {"start", time(parcel.part.start_ns)},
                           {"end", time(parcel.part.end_ns)},
                           {"attachments", std::vector<std::string>{kAttachment}},
                           {"tags_profiler", absl::StrJoin(parcel.source.labels, ",", add_tag)}})
      .text();
}

HttpRequest WrapForDatadog(const Parcel& parcel) {
  const std::string event = EventOf(parcel);
  const std::string profile = Gzipped(parcel.message);
  // Nothing holds its own digest.
  const std::string boundary = IdOf(event + profile);
  HttpRequest request{.headers = {"Content-Type: multipart/form-data; boundary=" + boundary,
                                  "DD-EVP-ORIGIN: libprof",
                                  "DD-EVP-ORIGIN-VERSION: " PROF_VERSION}};
  const auto add_part = [&](absl::string_view name, absl::string_view file, absl::string_view type,
                            absl::string_view bytes) {
    absl::StrAppend(&request.body, "--", boundary, "\r\nContent-Disposition: form-data; name=\"",
                    name, "\"; filename=\"", file, "\"\r\nContent-Type: ", type, "\r\n\r\n", bytes,
                    "\r\n");
  };
  add_part("event", "event.json", "application/json", event);
  add_part(kAttachment, kAttachment, "application/octet-stream", profile);
  absl::StrAppend(&request.body, "--", boundary, "--\r\n");

  const auto id = parcel.source.labels.find("container_id");
  if (id != parcel.source.labels.end() && std::ranges::all_of(id->second, absl::ascii_isxdigit)) {
    request.headers.push_back("Datadog-Container-ID: " + id->second);
  }
  return request;
}

}  // namespace

// Datadog states no limit but the status 413. These sizes keep within what proxies allow.
constexpr BackendRules kDatadogRules{
    .path = "/profiling/v1/input",
    .takes_all_kinds = true,
    .most_samples = 100000,
    .most_bytes = 4'000'000,
    .most_frames = SIZE_MAX,
    .is_retried = IsPassingFault,
    .fit_process = TagsOf,
    .fit_sample = [](const Labels& labels,
                     const Labels&) { return WithNames(labels, kDatadogLabelNames); },
    .name_type = DatadogTypeName,
    .wrap = WrapForDatadog};

}  // namespace prof
