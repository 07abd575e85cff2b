// Pyroscope and Parca, which both store pprof messages as series with Prometheus's labels.

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>

#include <algorithm>

#include "base/text.h"
#include "output/gzip.h"
#include "output/html/json_text.h"
#include "output/proto/message.h"
#include "output/push/backends.h"

namespace prof {
namespace {

// Pyroscope takes 30 labels, counting those of a sample, and the three that a request adds.
constexpr size_t kMostProcessLabels = 20;
constexpr size_t kMostSeriesLabels = 27;
constexpr size_t kLongestLabelName = 1024;
constexpr size_t kLongestLabelValue = 2048;
// Tells apart the messages of one time, which a server could otherwise take for copies.
constexpr char kPartLabel[] = "part";

std::string PrometheusName(absl::string_view text) {
  std::string name(text.substr(0, kLongestLabelName - 8));
  std::ranges::replace_if(name, [](char c) { return !absl::ascii_isalnum(c); }, '_');
  const bool is_reserved = absl::StartsWith(name, "__") || name == kPartLabel;
  return name.empty() || absl::ascii_isdigit(name[0]) || is_reserved ? "label_" + name : name;
}

// Those named in `first` get their place before the others.
Labels FitLabels(const Labels& labels, std::span<const char* const> first, const Labels& taken,
                 size_t room) {
  Labels fitted;
  const auto offer = [&](const std::string& key, const std::string& value) {
    std::string name = PrometheusName(key);
    if (taken.contains(name)) name = "label_" + name;
    if (fitted.size() < room && !value.empty() && !taken.contains(name)) {
      fitted.emplace(std::move(name), ToValidUtf8(value, kLongestLabelValue));
    }
  };
  for (const char* key : first) {
    if (const auto found = labels.find(key); found != labels.end()) offer(key, found->second);
  }
  for (const auto& [key, value] : labels) offer(key, value);
  return fitted;
}

Labels SeriesOfProcess(const Source& source, const char* service_label) {
  Labels labels = WithNames(source.labels, std::array{LabelName{"service", service_label}});
  if (source.pid != 0) labels.emplace("pid", absl::StrCat(source.pid));
  const std::array first = {service_label, "version", "commit",    "host",
                            "pid",         "pod",     "namespace", "container"};
  return FitLabels(labels, first, {}, kMostProcessLabels);
}

Labels SeriesOfSample(const Labels& labels, const Labels& of_process) {
  const std::array<const char*, 5> first = {"state", "thread", kSpanLabel, kSpanIdLabel,
                                            kTraceIdLabel};
  return FitLabels(labels, first, of_process, kMostSeriesLabels - of_process.size());
}

std::string SeriesName(const Parcel& parcel) {
  switch (SpecOf(parcel.kind).engine) {
    case EventKind::kCpu:
      return "process_cpu";
    case EventKind::kAlloc:
    case EventKind::kNativeAlloc:
      return "memory";
    case EventKind::kLock:
    case EventKind::kNativeLock:
      return "mutex";
    case EventKind::kCounter:
      for (const EngineInfo& engine : parcel.source.engines) {
        if (engine.kind == parcel.kind) return PrometheusName("perf_" + engine.event);
      }
      return "perf";
    default:
      return SpecOf(parcel.kind).name;
  }
}

Labels SeriesOf(const Parcel& parcel) {
  Labels labels = parcel.source.labels;
  labels["__name__"] = SeriesName(parcel);
  if (parcel.number > 1) labels[kPartLabel] = absl::StrCat(parcel.number);
  return labels;
}

enum class PushField : uint32_t { kSeries = 1 };
enum class SeriesField : uint32_t { kLabel = 1, kSample = 2 };
enum class LabelPairField : uint32_t { kName = 1, kValue = 2 };
enum class RawSampleField : uint32_t { kProfile = 1, kId = 2 };

// Not /ingest, whose answer does not tell a bad profile from a fault of the storage.
HttpRequest WrapForPyroscope(const Parcel& parcel) {
  Labels labels = SeriesOf(parcel);
  labels["__delta__"] = "false";  // Or it takes allocations for running totals, and subtracts.
  const std::string profile = Gzipped(parcel.message);
  std::string identity = profile;
  HttpRequest request{
      .headers = {"Content-Type: application/proto", "Connect-Protocol-Version: 1"}};
  {
    ProtoMessage<PushField> push(request.body);
    ProtoMessage<SeriesField> series(push, PushField::kSeries);
    for (const auto& [name, value] : labels) {
      ProtoMessage<LabelPairField> pair(series, SeriesField::kLabel);
      pair.add_string(LabelPairField::kName, name);
      pair.add_string(LabelPairField::kValue, value);
      identity += value;
    }
    ProtoMessage<RawSampleField> sample(series, SeriesField::kSample);
    sample.add_bytes(RawSampleField::kProfile, profile);
    sample.add_string(RawSampleField::kId, IdOf(identity));
  }
  return request;
}

HttpRequest WrapForParca(const Parcel& parcel) {
  std::vector<JsonText> labels;
  for (const auto& [name, value] : SeriesOf(parcel)) {
    labels.push_back(JsonText::Object({{"name", name}, {"value", value}}));
  }
  const std::vector samples = {
      JsonText::Object({{"rawProfile", absl::Base64Escape(Gzipped(parcel.message))}})};
  const std::vector series = {
      JsonText::Object({{"labels", JsonText::Object({{"labels", labels}})}, {"samples", samples}})};
  return {.headers = {"Content-Type: application/json"},
          .body = JsonText::Object({{"series", series}}).text()};
}

}  // namespace

// A message of over 2 MB is always answered with 429, and a deeper stack would lose its leaf end.
constexpr BackendRules kPyroscopeRules{
    .path = "/push.v1.PusherService/Push",
    .most_samples = 16000,
    .most_bytes = 1'900'000,
    .most_frames = 1000,
    .is_retried = IsPassingFault,
    .fit_process = [](const Source& source) { return SeriesOfProcess(source, "service_name"); },
    .fit_sample = SeriesOfSample,
    .wrap = WrapForPyroscope};

// Parca takes far more, but slowly. A request that times out while it is stored would count twice.
constexpr BackendRules kParcaRules{
    .path = "/api/profiles/writeraw",
    .most_samples = 16000,
    .most_bytes = 2'000'000,
    .most_frames = SIZE_MAX,
    .is_retried = IsPassingFault,
    .fit_process = [](const Source& source) { return SeriesOfProcess(source, "service"); },
    .fit_sample = SeriesOfSample,
    .wrap = WrapForParca};

}  // namespace prof
