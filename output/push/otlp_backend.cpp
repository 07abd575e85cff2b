// Any receiver of OpenTelemetry's profiles over HTTP.

#include "base/service_labels.h"
#include "output/gzip.h"
#include "output/push/backends.h"

namespace prof {
namespace {

// The encoder names the service's own labels.
Labels ResourceOf(const Source& source) {
  std::vector<LabelName> names = {{"host", "host.name"}, {"container_id", "container.id"}};
  for (const PlaceLabel& place : kPlaceLabels) names.push_back({place.label, place.attribute});
  return WithNames(source.labels, names);
}

HttpRequest WrapForOtlp(const Parcel& parcel) {
  HttpRequest request{.headers = {"Content-Type: application/x-protobuf"}};
  if (parcel.compresses) request.headers.emplace_back("Content-Encoding: gzip");
  request.body = parcel.compresses ? Gzipped(parcel.message) : std::string(parcel.message);
  return request;
}

}  // namespace

// The limits are Pyroscope's, which may be the receiver or stand behind it.
constexpr BackendRules kOtlpRules{
    .path = "/v1development/profiles",
    .speaks_otlp = true,
    .most_samples = 16000,
    .most_bytes = 1'900'000,
    .most_frames = 1000,
    .is_retried = [](int status) { return status == 429 || (status >= 502 && status <= 504); },
    .fit_process = ResourceOf,
    .wrap = WrapForOtlp};

}  // namespace prof
