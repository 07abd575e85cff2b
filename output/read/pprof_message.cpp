#include "output/read/pprof_message.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_cat.h>

#include <algorithm>
#include <initializer_list>
#include <protozero/pbf_reader.hpp>
#include <utility>

#include "base/units.h"
#include "output/proto/pprof_schema.h"

namespace prof {
namespace {

using namespace pprof;
using protozero::pbf_reader;
using protozero::pbf_wire_type;

constexpr size_t kLeastBudget = size_t{128} << 20;
constexpr size_t kBudgetPerFileByte = 64;
constexpr size_t kMostBudget = size_t{2} << 30;

pbf_reader ReaderOf(absl::string_view bytes) { return {bytes.data(), bytes.size()}; }

bool IsNumber(const pbf_reader& reader) { return reader.wire_type() == pbf_wire_type::varint; }
bool IsBytes(const pbf_reader& reader) {
  return reader.wire_type() == pbf_wire_type::length_delimited;
}

// protozero only asserts that a field has the type that is asked for.
uint64_t TakeNumber(pbf_reader& reader) {
  if (!IsNumber(reader)) throw protozero::unknown_pbf_wire_type_exception();
  return reader.get_uint64();
}

absl::string_view TakeBytes(pbf_reader& reader) {
  if (!IsBytes(reader)) throw protozero::unknown_pbf_wire_type_exception();
  const protozero::data_view view = reader.get_view();
  return {view.data(), view.size()};
}

// A repeated number may be packed or not.
void TakeNumbers(pbf_reader& reader, MemoryBudget& budget, std::vector<uint64_t>& numbers) {
  if (!IsBytes(reader)) {
    budget.Spend(sizeof(uint64_t));
    return numbers.push_back(TakeNumber(reader));
  }
  for (const uint64_t number : reader.get_packed_uint64()) {
    if (!budget.Spend(sizeof number)) return;
    numbers.push_back(number);
  }
}

// Reads the numbers that are named from a message, and skips its other fields.
template <typename Field>
void Pick(absl::string_view bytes, std::initializer_list<std::pair<Field, uint64_t*>> wanted) {
  for (pbf_reader reader = ReaderOf(bytes); reader.next();) {
    const auto place = std::find_if(wanted.begin(), wanted.end(), [&](const auto& entry) {
      return entry.first == static_cast<Field>(reader.tag());
    });
    if (place == wanted.end()) {
      reader.skip();
    } else {
      *place->second = TakeNumber(reader);
    }
  }
}

class Decoder {
 public:
  Decoder(PprofMessage& message, MemoryBudget& budget) : message_(message), budget_(budget) {}

  void TakeField(pbf_reader& reader) {
    switch (static_cast<ProfileField>(reader.tag())) {
      case ProfileField::kSampleType:
        return Append(message_.sample_types, DecodeValueType(TakeBytes(reader)));
      case ProfileField::kSample:
        return Append(message_.samples, TakeBytes(reader));
      case ProfileField::kMapping:
        return AddMapping(TakeBytes(reader));
      case ProfileField::kLocation:
        return AddLocation(TakeBytes(reader));
      case ProfileField::kFunction:
        return AddFunction(TakeBytes(reader));
      case ProfileField::kString:
        return Append(message_.strings, TakeBytes(reader));
      case ProfileField::kComment:
        return TakeNumbers(reader, budget_, message_.comments);
      case ProfileField::kTime:
        message_.time_ns = TakeNumber(reader);
        return;
      case ProfileField::kDuration:
        message_.duration_ns = TakeNumber(reader);
        return;
      case ProfileField::kPeriodType:
        message_.period_type = DecodeValueType(TakeBytes(reader));
        return;
      case ProfileField::kPeriod:
        message_.period = TakeNumber(reader);
        return;
      default:
        return reader.skip();
    }
  }

 private:
  template <typename Item>
  void Append(std::vector<Item>& list, const Item& item) {
    if (budget_.Spend(sizeof item)) list.push_back(item);
  }

  // A hash table is at most half full.
  template <typename Item>
  void Insert(HashMap<uint64_t, Item>& table, uint64_t id, Item item) {
    if (budget_.Spend(2 * (sizeof id + sizeof item))) table[id] = std::move(item);
  }

  static PprofMessage::ValueType DecodeValueType(absl::string_view bytes) {
    using enum ValueTypeField;
    PprofMessage::ValueType type;
    Pick<ValueTypeField>(bytes, {{kType, &type.type}, {kUnit, &type.unit}});
    return type;
  }

  void AddMapping(absl::string_view bytes) {
    using enum MappingField;
    uint64_t id = 0;
    PprofMessage::Mapping mapping;
    Pick<MappingField>(bytes, {{kId, &id},
                               {kStart, &mapping.start},
                               {kOffset, &mapping.offset},
                               {kFile, &mapping.file},
                               {kBuildId, &mapping.build_id}});
    if (message_.mappings.empty()) message_.program = mapping.file;
    Insert(message_.mappings, id, mapping);
  }

  void AddFunction(absl::string_view bytes) {
    using enum FunctionField;
    uint64_t id = 0;
    PprofMessage::Function function;
    Pick<FunctionField>(bytes, {{kId, &id},
                                {kName, &function.name},
                                {kSystemName, &function.system_name},
                                {kFile, &function.file}});
    Insert(message_.functions, id, function);
  }

  void AddLocation(absl::string_view bytes) {
    using enum LocationField;
    uint64_t id = 0;
    PprofMessage::Location location;
    Pick<LocationField>(bytes,
                        {{kId, &id}, {kMapping, &location.mapping}, {kAddress, &location.address}});
    for (pbf_reader reader = ReaderOf(bytes); reader.next(static_cast<uint32_t>(kLine));) {
      PprofMessage::Line line;
      Pick<LineField>(TakeBytes(reader),
                      {{LineField::kFunction, &line.function}, {LineField::kNumber, &line.number}});
      Append(location.lines, line);
    }
    Insert(message_.locations, id, std::move(location));
  }

  PprofMessage& message_;
  MemoryBudget& budget_;
};

bool FitsProfile(const pbf_reader& reader) {
  const auto field = static_cast<ProfileField>(reader.tag());
  if (field <= ProfileField::kString || field == ProfileField::kPeriodType) return IsBytes(reader);
  return IsNumber(reader) || (field >= ProfileField::kComment && IsBytes(reader));
}

}  // namespace

MemoryBudget::MemoryBudget(size_t file_bytes)
    : limit_(std::min(kLeastBudget + kBudgetPerFileByte * file_bytes, kMostBudget)) {}

Status MemoryBudget::Refusal() const {
  return Failure(absl::StrCat("its stacks and names expand to more than the limit of ",
                              ReadableSize(static_cast<double>(limit_)),
                              " for a file of its size"));
}

bool StartsLikePprof(absl::string_view bytes) {
  constexpr size_t kBytesToCheck = 256;
  constexpr int kFieldsToCheck = 8;
  // Text can pass for protobuf, but lacks the control codes that tag a message's first fields.
  const auto is_text = [](uint8_t byte) { return byte >= ' ' || absl::ascii_isspace(byte); };
  if (std::ranges::all_of(bytes.substr(0, kBytesToCheck), is_text)) return false;
  int fields = 0;
  try {
    for (pbf_reader reader = ReaderOf(bytes); fields < kFieldsToCheck && reader.next(); ++fields) {
      if (!FitsProfile(reader)) return false;
      reader.skip();
    }
  } catch (const protozero::end_of_buffer_exception&) {
    return fields > 0;
  } catch (const protozero::exception&) {
    return false;
  }
  return true;
}

bool StartsLikeOtlp(absl::string_view bytes) {
  try {
    pbf_reader request = ReaderOf(bytes);
    if (!request.next() || request.tag() != 1) return false;
    pbf_reader resource = ReaderOf(TakeBytes(request));
    return resource.next() && IsBytes(resource);
  } catch (const protozero::exception&) {
    return false;
  }
}

PprofMessage DecodePprof(absl::string_view bytes, MemoryBudget& budget) {
  PprofMessage message;
  Decoder decoder(message, budget);
  size_t good_bytes = 0;
  try {
    for (pbf_reader reader = ReaderOf(bytes); !budget.is_overspent() && reader.next();) {
      decoder.TakeField(reader);
      good_bytes = bytes.size() - reader.length();
    }
  } catch (const protozero::end_of_buffer_exception&) {
    message.damage = Failure(absl::StrCat("it is cut short or damaged after byte ", good_bytes));
  } catch (const protozero::exception&) {
    message.damage = Failure(absl::StrCat("it is damaged after byte ", good_bytes));
  }
  return message;
}

Status DecodeSample(absl::string_view bytes, MemoryBudget& budget, PprofMessage::Sample& sample) {
  sample.locations.clear();
  sample.values.clear();
  sample.labels.clear();
  try {
    for (pbf_reader reader = ReaderOf(bytes); !budget.is_overspent() && reader.next();) {
      const auto field = static_cast<SampleField>(reader.tag());
      if (field == SampleField::kLocation) {
        TakeNumbers(reader, budget, sample.locations);
      } else if (field == SampleField::kValue) {
        TakeNumbers(reader, budget, sample.values);
      } else if (field == SampleField::kLabel) {
        using enum LabelField;
        PprofMessage::Label& label = sample.labels.emplace_back();
        Pick<LabelField>(TakeBytes(reader),
                         {{kKey, &label.key}, {kText, &label.text}, {kNumber, &label.number}});
        budget.Spend(sizeof label);
      } else {
        reader.skip();
      }
    }
  } catch (const protozero::exception&) {
    return Failure("it is damaged");
  }
  return budget.is_overspent() ? budget.Refusal() : OkStatus();
}

}  // namespace prof
