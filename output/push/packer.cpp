#include "output/push/packer.h"

#include <absl/strings/str_cat.h>

#include <algorithm>
#include <utility>

#include "base/service_labels.h"
#include "control/page_options.h"
#include "output/proto/otlp_writer.h"
#include "output/proto/pprof_writer.h"
#include "output/spelled_stacks.h"

namespace prof {
namespace {

constexpr size_t kLongestSentText = 16384;

}  // namespace

void TakeLabelsFrom(const Surroundings& surroundings, PackingPlan& plan) {
  const Environment& environment = surroundings.environment;
  Labels& labels = plan.fallback_labels = ServiceLabels({}, environment);
  Labels others = OtelPairs(FirstSet(environment, {"OTEL_RESOURCE_ATTRIBUTES"}));
  for (const ServiceLabel& known : kServiceLabels) others.erase(std::string(known.attribute));
  for (const PlaceLabel& place : kPlaceLabels) {
    others.erase(place.attribute);
    if (auto entry = labels.extract(place.label)) plan.labels_here.insert(std::move(entry));
  }
  plan.labels_here.erase("container");  // A sidecar's is another.
  labels.merge(others);
  plan.host = surroundings.host;
  if (plan.backend != Backend::kDatadog) return;
  constexpr LabelName kVariables[] = {
      {"service", "DD_SERVICE"}, {"version", "DD_VERSION"}, {"env", "DD_ENV"}};
  for (const auto& [label, variable] : kVariables) {
    if (std::string value = FirstSet(environment, {variable}); !value.empty())
      labels[label] = value;
  }
}

Packer::Packer(const PackingPlan& plan)
    : plan_(plan), rules_(RulesOf(plan.backend)), profile_(plan.memory_limit) {}

void Packer::Add(Batch& batch) {
  start_ns_ = std::min(start_ns_, batch.start_ns);
  end_ns_ = std::max(end_ns_, batch.end_ns);
  Take(batch);
}

void Packer::Skip(Batch& batch) {
  batch.samples.clear();
  batch.tallies = {};
  batch.cost = {};
  Take(batch);
}

void Packer::Take(Batch& batch) {
  if (batch.source != last_source_) {
    last_source_ = batch.source;
    relabelled_ = Relabelled(*batch.source);
  }
  batch.source = relabelled_;
  if (!plan_.style.threads) {
    for (Sample& sample : batch.samples) sample.thread = 0;
  }
  profile_.Add(batch);
}

std::shared_ptr<const Source> Packer::Relabelled(const Source& source) const {
  auto copy = std::make_shared<Source>(source);
  Labels& labels = copy->labels = plan_.style.labels;
  labels.insert(source.labels.begin(), source.labels.end());
  labels.insert(plan_.fallback_labels.begin(), plan_.fallback_labels.end());
  if (source.host == plan_.host) labels.insert(plan_.labels_here.begin(), plan_.labels_here.end());
  labels.emplace("service", source.program.empty() ? "unknown_service" : source.program);
  if (!source.host.empty()) labels.emplace("host", source.host);
  labels = rules_.fit_process(*copy);
  return copy;
}

std::vector<HttpRequest> Packer::Pack() const {
  const std::vector<EventKind> kinds = KindsOf(profile_);
  std::vector<HttpRequest> requests;
  for (uint32_t process = 0; process < profile_.processes().size(); ++process) {
    if (rules_.takes_all_kinds) {
      PackKinds(process, kinds, requests);
      continue;
    }
    for (const EventKind& kind : kinds) PackKinds(process, {&kind, 1}, requests);
  }
  return requests;
}

ProtoPart Packer::PartFor(uint32_t process, std::span<const EventKind> kinds) const {
  ProtoPart part{.process = process,
                 .start_ns = start_ns_,
                 .end_ns = end_ns_,
                 .most_frames = rules_.most_frames,
                 .most_stack_bytes = rules_.most_bytes / 2,
                 .most_text_bytes = kLongestSentText,
                 .names_threads = plan_.style.threads};
  part.fit_labels = [this, process](const Labels& labels) {
    return rules_.fit_sample(labels, profile_.processes()[process].source->labels);
  };
  for (const EventKind kind : kinds) {
    const std::vector<SampleType> types = SampleTypesOf(profile_, kind);
    for (SampleType type : types) {
      // Backends know a count of samples only for CPU time; that of traced calls is a result.
      const bool sends_count = kind == EventKind::kCpu || kind == EventKind::kTrace;
      if (type.measure == SampleMeasure::kCount && !sends_count && types.size() > 1) continue;
      if (rules_.name_type != nullptr) type.name = rules_.name_type(type);
      part.types.push_back(std::move(type));
    }
  }
  return part;
}

void Packer::PackKinds(uint32_t process, std::span<const EventKind> kinds,
                       std::vector<HttpRequest>& requests) const {
  const Profile::Process& owner = profile_.processes()[process];
  TextStyle style = plan_.style;
  size_t rows = 0;
  bool has_dropped = false;
  for (const EventKind kind : kinds) {
    style.event = kind;
    ForEachKeptRow(profile_, style, [&](const Profile::Row& row, bool) {
      rows += row.key.process == process ? 1 : 0;
    });
    has_dropped |= owner.tallies[static_cast<size_t>(kind)].dropped > 0;
  }
  if (rows == 0 && !has_dropped) return;

  style.event = kinds.front();
  ProtoPart part = PartFor(process, kinds);
  size_t step = rules_.most_samples - kinds.size();  // Each kind may add [dropped].
  size_t number = 0;
  std::string message;
  while (number == 0 || part.first_row < rows) {
    step = std::min(step, std::max<size_t>(rows - part.first_row, 1));
    part.end_row = part.first_row + step;
    size_t size = 0;
    message.clear();
    const auto keep = [&](absl::string_view piece) {
      size += piece.size();
      if (size <= rules_.most_bytes || step == 1) absl::StrAppend(&message, piece);
    };
    (rules_.speaks_otlp ? EncodeOtlp : EncodePprof)(profile_, kinds, style, keep, &part);
    if (size > message.size()) {
      step = std::max<size_t>(step * rules_.most_bytes / size * 7 / 8, 1);
      continue;
    }
    requests.push_back(
        rules_.wrap({*owner.source, kinds.front(), part, ++number, plan_.compresses, message}));
    part.first_row = part.end_row;
    if (size < rules_.most_bytes / 2) step = std::min(step * 2, rules_.most_samples - kinds.size());
  }
}

}  // namespace prof
