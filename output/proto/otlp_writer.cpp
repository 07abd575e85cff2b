#include "output/proto/otlp_writer.h"

#include <algorithm>
#include <array>
#include <string>
#include <vector>

#include "base/service_labels.h"
#include "base/text.h"
#include "output/cost_text.h"
#include "output/proto/message.h"
#include "output/proto/sample_types.h"
#include "output/proto/tables.h"

namespace prof {
namespace {

// clang-format off
enum class RequestField : uint32_t { kResourceProfiles = 1, kDictionary = 2 };
enum class DictionaryField : uint32_t {
  kMapping = 1, kLocation = 2, kFunction = 3, kLink = 4, kString = 5, kAttribute = 6, kStack = 7,
};
enum class ResourceProfilesField : uint32_t { kResource = 1, kScopeProfiles = 2 };
enum class ResourceField : uint32_t { kAttribute = 1 };
enum class ScopeProfilesField : uint32_t { kScope = 1, kProfile = 2 };
enum class ScopeField : uint32_t { kName = 1, kVersion = 2, kAttribute = 3 };
enum class ProfileField : uint32_t {
  kSampleType = 1, kSample = 2, kTime = 3, kDuration = 4, kPeriodType = 5, kPeriod = 6,
  kAttribute = 11,
};
enum class ValueTypeField : uint32_t { kType = 1, kUnit = 2 };
enum class SampleField : uint32_t { kStack = 1, kAttribute = 2, kValue = 4 };
enum class StackField : uint32_t { kLocation = 1 };
enum class LocationField : uint32_t { kMapping = 1, kLine = 3, kAttribute = 4 };
enum class LineField : uint32_t { kFunction = 1, kNumber = 2 };
enum class FunctionField : uint32_t { kName = 1, kSystemName = 2, kFile = 3 };
enum class MappingField : uint32_t { kFile = 4, kAttribute = 5 };
// Also for an attribute of the dictionary, whose key is a string's index.
enum class KeyValueField : uint32_t { kKey = 1, kValue = 2 };
enum class AnyValueField : uint32_t { kText = 1, kNumber = 3 };
// clang-format on

// Of our own attributes and sample types.
constexpr uint32_t kFormatVersion = 1;

template <typename Field>
void AddKeyValue(ProtoMessage<Field>& parent, absl::string_view key, absl::string_view text) {
  ProtoMessage<KeyValueField> pair(parent, Field::kAttribute);
  pair.add_string(KeyValueField::kKey, ToValidUtf8(key));
  ProtoMessage<AnyValueField>(pair, KeyValueField::kValue)
      .add_string(AnyValueField::kText, ToValidUtf8(text));
}

template <typename Field>
void AddKeyValue(ProtoMessage<Field>& parent, absl::string_view key, uint32_t number) {
  ProtoMessage<KeyValueField> pair(parent, Field::kAttribute);
  pair.add_string(KeyValueField::kKey, key.data(), key.size());
  ProtoMessage<AnyValueField>(pair, KeyValueField::kValue)
      .add_int64(AnyValueField::kNumber, number);
}

void AddResource(ProtoMessage<ResourceProfilesField>& parent, const Source& source) {
  // The user's labels win, so that one can name the service.
  Labels texts = source.labels;
  for (const auto& [attribute, label] : kServiceLabels) {
    if (auto entry = texts.extract(std::string(label))) texts.emplace(attribute, entry.mapped());
  }
  texts.insert({{"service.name", source.program.empty() ? "unknown_service" : source.program},
                {"process.executable.name", source.program},
                {"process.command_line", source.command_line},
                {"process.runtime.name", source.jvm_name},
                {"process.runtime.version", source.jvm_version},
                {"host.name", source.host},
                {"os.type", source.os.starts_with("Linux") ? "linux" : ""},
                {"os.description", source.os}});
  ProtoMessage<ResourceField> resource(parent, ResourceProfilesField::kResource);
  for (const auto& [key, text] : texts) {
    if (!text.empty()) AddKeyValue(resource, key, text);
  }
  constexpr char kPidKey[] = "process.pid";
  if (source.pid != 0 && !texts.contains(kPidKey)) AddKeyValue(resource, kPidKey, source.pid);
}

class OtlpEncoder {
 public:
  OtlpEncoder(const Profile& profile, std::span<const EventKind> kinds, const TextStyle& style,
              const ProtoPart* part)
      : profile_(profile),
        part_(part),
        tables_(profile, kinds, style, part),
        types_(part != nullptr ? part->types : SampleTypesOf(profile, kinds)) {}

  // Each field of the request is held whole, since its length comes first.
  void Encode(ByteSink sink) {
    std::string bytes;
    ProtoMessage<RequestField> request(bytes);
    for (uint32_t process = 0; process < profile_.processes().size(); ++process) {
      if (part_ != nullptr && process != part_->process) continue;
      AddProcess(request, process);
      sink(bytes);
      bytes.clear();
    }
    AddDictionary(request);
    sink(bytes);
  }

 private:
  // An attribute is a run of a key, a text and a number. With no text, it is the number.
  uint32_t Attribute(absl::string_view key, absl::string_view text, uint32_t number = 0) {
    return attributes_.Intern(std::array{tables_.String(key), tables_.String(text), number});
  }

  std::span<const Profile::Row> RowsOf(EventKind kind, uint32_t process) const {
    return std::ranges::equal_range(
        tables_.rows(), std::pair(kind, process), {},
        [](const Profile::Row& row) { return std::pair(row.key.kind, row.key.process); });
  }

  void AddProcess(ProtoMessage<RequestField>& request, uint32_t process) {
    ProtoMessage<ResourceProfilesField> resource(request, RequestField::kResourceProfiles);
    AddResource(resource, *profile_.processes()[process].source);
    ProtoMessage<ScopeProfilesField> profiles(resource, ResourceProfilesField::kScopeProfiles);
    {
      ProtoMessage<ScopeField> scope(profiles, ScopeProfilesField::kScope);
      scope.add_string(ScopeField::kName, "libprof");
      scope.add_string(ScopeField::kVersion, PROF_VERSION);
      AddKeyValue(scope, "libprof.format.version", kFormatVersion);
    }
    for (const SampleType& type : types_) AddProfile(profiles, process, type);
  }

  void AddValueType(ProtoMessage<ProfileField>& parent, ProfileField field, absl::string_view type,
                    absl::string_view unit) {
    ProtoMessage<ValueTypeField> message(parent, field);
    message.Number(ValueTypeField::kType, tables_.String(type));
    message.Number(ValueTypeField::kUnit, tables_.String(unit));
  }

  void AddProfile(ProtoMessage<ScopeProfilesField>& parent, uint32_t process,
                  const SampleType& type) {
    const std::span<const Profile::Row> rows = RowsOf(type.kind, process);
    // Parca refuses a profile with no samples.
    if (std::ranges::all_of(rows, [&](const auto& row) { return type.ValueOf(row) == 0; })) return;
    ProtoMessage<ProfileField> message(parent, ScopeProfilesField::kProfile);
    AddValueType(message, ProfileField::kSampleType, type.name, type.unit);
    for (const Profile::Row& row : rows) {
      if (type.ValueOf(row) == 0) continue;
      ProtoMessage<SampleField> sample(message, ProfileField::kSample);
      sample.Number(SampleField::kStack, row.key.stack);
      sample.Numbers(SampleField::kAttribute, AttributesOf(row.key));
      sample.Numbers(SampleField::kValue, std::array{type.ValueOf(row)});
    }
    const int64_t start_ns = part_ != nullptr ? part_->start_ns : profile_.start_ns();
    const int64_t end_ns = part_ != nullptr ? part_->end_ns : profile_.end_ns();
    if (IsSnapshotKind(type.kind)) {
      message.add_fixed64(
          ProfileField::kTime,
          part_ != nullptr ? end_ns : profile_.processes()[process].snapshot_ns.value_or(end_ns));
    } else {
      message.add_fixed64(ProfileField::kTime, start_ns);
      message.Number(ProfileField::kDuration, static_cast<uint64_t>(end_ns) - start_ns);
    }
    const Period period = PeriodOf(profile_, type.kind);
    AddValueType(message, ProfileField::kPeriodType, period.type, period.unit);
    message.Number(ProfileField::kPeriod, period.value);
    std::vector<uint32_t> attributes = {Attribute("libprof.event", SpecOf(type.kind).name)};
    // A backend might make a series of each value.
    if (const Cost& cost = profile_.processes()[process].cost; cost.is_known() && part_ == nullptr)
      attributes.push_back(Attribute("libprof.cost", DescribeCost(cost)));
    message.Numbers(ProfileField::kAttribute, attributes);
  }

  std::vector<uint32_t> AttributesOf(const Profile::Key& key) {
    const Definitions& all = profile_.definitions();
    Labels texts = key.labels == kNoLabels ? Labels{} : all.labels[key.labels];
    std::vector<uint32_t> attributes;
    if (key.thread != kNoThread) {
      const Thread& thread = all.threads[key.thread];
      const bool is_named = part_ == nullptr || part_->names_threads;
      if (is_named) texts.emplace("thread.name", NameOf(thread));
      if (HasStates(key.kind)) {
        texts.emplace("libprof.thread.state", kStateNames[static_cast<size_t>(key.state)]);
      }
      if (is_named && thread.tid != 0 && !texts.contains("thread.id")) {
        attributes.push_back(Attribute("thread.id", "", thread.tid));
      }
    }
    for (const auto& [name, text] : texts) {
      if (!text.empty()) attributes.push_back(Attribute(name, text));
    }
    return attributes;
  }

  // Strings come last, since the other tables add to them.
  void AddDictionary(ProtoMessage<RequestField>& request) {
    ProtoMessage<DictionaryField> out(request, RequestField::kDictionary);
    out.Empty(DictionaryField::kMapping);
    for (uint32_t i = 1; i < tables_.mapping_count(); ++i) AddMapping(out, tables_.mapping(i));
    out.Empty(DictionaryField::kLocation);
    for (uint32_t i = 1; i < tables_.location_count(); ++i) AddLocation(out, tables_.location(i));
    out.Empty(DictionaryField::kFunction);
    for (uint32_t i = 1; i < tables_.function_count(); ++i) {
      const ProtoTables::Function function = tables_.function(i);
      ProtoMessage<FunctionField> message(out, DictionaryField::kFunction);
      message.Number(FunctionField::kName, function.name);
      message.Number(FunctionField::kSystemName, function.system_name);
      message.Number(FunctionField::kFile, function.file);
    }
    out.Empty(DictionaryField::kLink);
    out.Empty(DictionaryField::kAttribute);
    for (uint32_t i = 1; i < attributes_.size(); ++i) AddAttribute(out, attributes_[i]);
    out.Empty(DictionaryField::kStack);
    for (uint32_t i = 1; i < tables_.stack_count(); ++i) {
      ProtoMessage<StackField>(out, DictionaryField::kStack)
          .Numbers(StackField::kLocation, tables_.LocationsOf(i));
    }
    for (const std::string& text : tables_.strings()) {
      out.add_string(DictionaryField::kString, text);
    }
  }

  void AddMapping(ProtoMessage<DictionaryField>& out, const ProtoTables::Mapping& mapping) {
    ProtoMessage<MappingField> message(out, DictionaryField::kMapping);
    message.Number(MappingField::kFile, mapping.file);
    if (mapping.build_id == 0) return;
    const std::string build_id = tables_.strings()[mapping.build_id];
    message.Numbers(MappingField::kAttribute,
                    std::array{Attribute("process.executable.build_id.gnu", build_id)});
  }

  void AddLocation(ProtoMessage<DictionaryField>& out, const ProtoTables::Location& location) {
    ProtoMessage<LocationField> message(out, DictionaryField::kLocation);
    message.Number(LocationField::kMapping, location.mapping);
    for (const ProtoTables::Line& line : location.lines) {
      ProtoMessage<LineField> inner(message, LocationField::kLine);
      inner.Number(LineField::kFunction, line.function);
      inner.Number(LineField::kNumber, line.number);
    }
    if (location.mapping == 0) return;
    const SpecialMapping* special =
        SpecialMappingNamed(tables_.strings()[tables_.mapping(location.mapping).file]);
    const char* type = "native";
    if (special != nullptr) type = special->kind == FunctionKind::kKernel ? "kernel" : "jvm";
    message.Numbers(LocationField::kAttribute, std::array{Attribute("profile.frame.type", type)});
  }

  void AddAttribute(ProtoMessage<DictionaryField>& out, std::span<const uint32_t> attribute) const {
    ProtoMessage<KeyValueField> message(out, DictionaryField::kAttribute);
    message.Number(KeyValueField::kKey, attribute[0]);
    ProtoMessage<AnyValueField> value(message, KeyValueField::kValue);
    if (attribute[1] != 0) {
      value.add_string(AnyValueField::kText, tables_.strings()[attribute[1]]);
    } else {
      value.add_int64(AnyValueField::kNumber, attribute[2]);
    }
  }

  const Profile& profile_;
  const ProtoPart* const part_;
  ProtoTables tables_;
  RunTable attributes_;
  std::vector<SampleType> types_;
};

}  // namespace

void EncodeOtlp(const Profile& profile, std::span<const EventKind> kinds, const TextStyle& style,
                ByteSink sink, const ProtoPart* part) {
  OtlpEncoder(profile, kinds, style, part).Encode(sink);
}

void WriteOtlp(const Profile& profile, const TextStyle& style, ByteSink sink) {
  EncodeOtlp(profile, KindsOf(profile), style, sink);
}

}  // namespace prof
