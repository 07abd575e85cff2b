#include "output/proto/pprof_writer.h"

#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>

#include <algorithm>
#include <string>
#include <vector>

#include "output/gzip.h"
#include "output/proto/message.h"
#include "output/proto/pprof_comments.h"
#include "output/proto/pprof_schema.h"
#include "output/proto/sample_types.h"
#include "output/proto/tables.h"

namespace prof {
namespace {

using namespace pprof;

std::string KeyOfUserLabel(const std::string& key) {
  const bool is_taken = std::ranges::count(kOwnLabels, absl::string_view(key)) > 0 ||
                        absl::StartsWith(key, kUserLabelPrefix);
  return is_taken ? absl::StrCat(kUserLabelPrefix, key) : key;
}

// Samples come last, so that the start of a file that is cut short can still be read.
class PprofEncoder {
 public:
  PprofEncoder(const Profile& profile, std::span<const EventKind> kinds, const TextStyle& style,
               ByteSink sink, const ProtoPart* part)
      : profile_(profile),
        kinds_(kinds),
        part_(part),
        tables_(profile, kinds, style, part),
        sink_(sink),
        types_(part != nullptr ? part->types : SampleTypesOf(profile, kinds)) {
    has_several_hosts_ = std::ranges::any_of(profile.processes(), [&](const auto& process) {
      return process.source->host != profile.processes().front().source->host;
    });
  }

  void Encode(EventKind shown) {
    AddHeader(shown);
    AddNewStrings();
    for (uint32_t id = 1; id < tables_.mapping_count(); ++id) AddMapping(id);
    for (uint32_t id = 1; id < tables_.function_count(); ++id) AddFunction(id);
    for (uint32_t id = 1; id < tables_.location_count(); ++id) AddLocation(id);
    for (const Profile::Row& row : tables_.rows()) AddSample(row);
    sink_(bytes_);
  }

 private:
  struct Label {
    uint32_t key;
    uint32_t text;
    uint32_t number;
  };

  // Only between the profile's fields.
  void FlushIfFull() {
    if (bytes_.size() < kSinkPieceBytes) return;
    sink_(bytes_);
    bytes_.clear();
  }

  void AddValueType(ProfileField field, absl::string_view type, absl::string_view unit) {
    ProtoMessage<ValueTypeField> message(out_, field);
    message.add_uint64(ValueTypeField::kType, tables_.String(type));
    message.add_uint64(ValueTypeField::kUnit, tables_.String(unit));
  }

  void AddHeader(EventKind shown) {
    const SampleType* preferred = nullptr;
    for (const SampleType& type : types_) {
      AddValueType(ProfileField::kSampleType, type.name, type.unit);
      if (preferred == nullptr || preferred->kind != shown || type.kind == shown) preferred = &type;
    }
    if (preferred != nullptr) {
      out_.Number(ProfileField::kDefaultSampleType, tables_.String(preferred->name));
      const Period period = PeriodOf(profile_, preferred->kind);
      AddValueType(ProfileField::kPeriodType, period.type, period.unit);
      out_.Number(ProfileField::kPeriod, period.value);
    }
    // To servers, a duration means that the values are what was added during it.
    const bool is_instant = std::ranges::all_of(kinds_, IsSnapshotKind);
    const int64_t end_ns = part_ != nullptr ? part_->end_ns : profile_.end_ns();
    const int64_t start_ns = part_ != nullptr ? part_->start_ns : profile_.start_ns();
    out_.Number(ProfileField::kTime, is_instant ? end_ns : start_ns);
    out_.Number(ProfileField::kDuration, is_instant ? 0 : static_cast<uint64_t>(end_ns) - start_ns);
    if (part_ != nullptr) return;

    std::vector<uint32_t> comments = {tables_.String(FormatComment())};
    for (const Profile::Process& process : profile_.processes()) {
      comments.push_back(tables_.String(ProcessComment(process, kinds_)));
    }
    out_.Numbers(ProfileField::kComment, comments);
  }

  void AddNewStrings() {
    while (strings_written_ < tables_.strings().size()) {
      FlushIfFull();
      out_.add_string(ProfileField::kString, tables_.strings()[strings_written_++]);
    }
  }

  void AddMapping(uint32_t id) {
    const ProtoTables::Mapping mapping = tables_.mapping(id);
    ProtoMessage<MappingField> message(out_, ProfileField::kMapping);
    message.Number(MappingField::kId, id);
    message.Number(MappingField::kFile, mapping.file);
    message.Number(MappingField::kBuildId, mapping.build_id);
    message.Number(MappingField::kHasFunctions, 1);
  }

  void AddFunction(uint32_t id) {
    FlushIfFull();
    const ProtoTables::Function function = tables_.function(id);
    ProtoMessage<FunctionField> message(out_, ProfileField::kFunction);
    message.Number(FunctionField::kId, id);
    message.Number(FunctionField::kName, function.name);
    message.Number(FunctionField::kSystemName, function.system_name);
    message.Number(FunctionField::kFile, function.file);
  }

  void AddLocation(uint32_t id) {
    FlushIfFull();
    const ProtoTables::Location location = tables_.location(id);
    ProtoMessage<LocationField> message(out_, ProfileField::kLocation);
    message.Number(LocationField::kId, id);
    message.Number(LocationField::kMapping, location.mapping);
    for (const ProtoTables::Line& line : location.lines) {
      ProtoMessage<LineField> inner(message, LocationField::kLine);
      inner.Number(LineField::kFunction, line.function);
      inner.Number(LineField::kNumber, line.number);
    }
  }

  // Ids are numbers, which servers do not make series of.
  std::vector<Label> LabelsOf(const Profile::Key& key) {
    std::vector<Label> labels;
    const auto add_text = [&](absl::string_view name, absl::string_view text) {
      if (!text.empty()) labels.push_back({tables_.String(name), tables_.String(text), 0});
    };
    const auto add_number = [&](absl::string_view name, uint32_t number) {
      if (number != 0) labels.push_back({tables_.String(name), 0, number});
    };
    const Definitions& all = profile_.definitions();
    if (key.thread != kNoThread) {
      add_text(kThreadLabel, NameOf(all.threads[key.thread]));
      add_number(kTidLabel, all.threads[key.thread].tid);
      if (HasStates(key.kind)) add_text(kStateLabel, kStateNames[static_cast<size_t>(key.state)]);
    }
    const Source& source = *profile_.processes()[key.process].source;
    add_text(kProcessLabel, source.program);
    add_number(kPidLabel, source.pid);
    if (has_several_hosts_) add_text(kHostLabel, source.host);

    Labels users = key.labels == kNoLabels ? Labels{} : all.labels[key.labels];
    users.insert(source.labels.begin(), source.labels.end());
    for (const auto& [name, text] : users) add_text(KeyOfUserLabel(name), text);
    return labels;
  }

  std::vector<Label> LabelsInPart(const Profile::Key& key) {
    const Definitions& all = profile_.definitions();
    Labels texts = key.labels == kNoLabels ? Labels{} : all.labels[key.labels];
    if (key.thread != kNoThread) {
      if (part_->names_threads) texts.emplace(kThreadLabel, NameOf(all.threads[key.thread]));
      if (HasStates(key.kind))
        texts.emplace(kStateLabel, kStateNames[static_cast<size_t>(key.state)]);
    }
    std::vector<Label> labels;
    for (const auto& [name, text] : part_->fit_labels(texts)) {
      labels.push_back({tables_.String(name), tables_.String(text), 0});
    }
    return labels;
  }

  void AddSample(const Profile::Row& row) {
    const std::vector<Label> labels = part_ != nullptr ? LabelsInPart(row.key) : LabelsOf(row.key);
    AddNewStrings();
    FlushIfFull();
    std::vector<uint64_t> values;
    values.reserve(types_.size());
    for (const SampleType& type : types_) values.push_back(type.ValueOf(row));

    ProtoMessage<SampleField> message(out_, ProfileField::kSample);
    message.Numbers(SampleField::kLocation, tables_.LocationsOf(row.key.stack));
    message.Numbers(SampleField::kValue, values);
    for (const Label& label : labels) {
      ProtoMessage<LabelField> inner(message, SampleField::kLabel);
      inner.Number(LabelField::kKey, label.key);
      inner.Number(LabelField::kText, label.text);
      inner.Number(LabelField::kNumber, label.number);
    }
  }

  const Profile& profile_;
  const std::span<const EventKind> kinds_;
  const ProtoPart* const part_;
  ProtoTables tables_;
  ByteSink sink_;
  std::vector<SampleType> types_;
  bool has_several_hosts_ = false;
  size_t strings_written_ = 0;
  std::string bytes_;
  ProtoMessage<ProfileField> out_{bytes_};
};

void WriteKinds(const Profile& profile, std::vector<EventKind> kinds, const TextStyle& style,
                ByteSink sink) {
  // Readers refuse a message with no sample type.
  if (kinds.empty()) kinds.push_back(style.event);
  Gzip([&](ByteSink plain) { EncodePprof(profile, kinds, style, plain); }, sink);
}

}  // namespace

void EncodePprof(const Profile& profile, std::span<const EventKind> kinds, const TextStyle& style,
                 ByteSink sink, const ProtoPart* part) {
  PprofEncoder(profile, kinds, style, sink, part).Encode(style.event);
}

void WritePprof(const Profile& profile, const TextStyle& style, ByteSink sink) {
  std::vector<EventKind> kinds = KindsOf(profile);
  std::erase_if(kinds,
                [&](EventKind kind) { return SpecOf(kind).engine != SpecOf(style.event).engine; });
  WriteKinds(profile, std::move(kinds), style, sink);
}

void WritePprofOfAllEvents(const Profile& profile, const TextStyle& style, ByteSink sink) {
  WriteKinds(profile, KindsOf(profile), style, sink);
}

}  // namespace prof
