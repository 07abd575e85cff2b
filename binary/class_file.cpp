#include "binary/class_file.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/strip.h>

namespace prof {
namespace {

enum ConstantTag : uint8_t {
  kTextTag = 1,
  kIntegerTag = 3,
  kLongTag = 5,
  kDoubleTag = 6,
  kClassTag = 7,
  kFieldTag = 9,
  kMethodTag = 10,
  kInterfaceMethodTag = 11,
  kNameAndTypeTag = 12,
  kCallSiteTag = 18,
};

// The bytes after each tag. 0 for text, and for numbers that are no tag.
constexpr uint8_t kConstantSizes[] = {0, 0, 0, 4, 4, 8, 8, 2, 2, 4, 4,
                                      4, 4, 0, 0, 3, 2, 4, 4, 2, 2};
constexpr int kDeepestAnnotation = 64;

void SkipAnnotationValue(ClassReader& reader, int depth);

void SkipNestedAnnotation(ClassReader& reader, int depth) {
  reader.U2();
  for (int pairs = reader.U2(); pairs > 0 && reader.ok(); --pairs) {
    reader.U2();
    SkipAnnotationValue(reader, depth);
  }
}

void SkipAnnotationValue(ClassReader& reader, int depth) {
  if (depth > kDeepestAnnotation) return reader.Fail();
  const uint8_t tag = reader.U1();
  if (tag == '@') return SkipNestedAnnotation(reader, depth + 1);
  if (tag != '[') return void(reader.Bytes(tag == 'e' ? 4 : 2));
  for (int values = reader.U2(); values > 0 && reader.ok(); --values)
    SkipAnnotationValue(reader, depth + 1);
}

}  // namespace

std::string WriteAttributes(const std::vector<ClassAttribute>& attributes) {
  std::string bytes = U2(attributes.size());
  for (const ClassAttribute& attribute : attributes)
    absl::StrAppend(&bytes, U2(attribute.name_index), U4(attribute.body.size()), attribute.body);
  return bytes;
}

void SkipAnnotation(ClassReader& reader) { SkipNestedAnnotation(reader, 0); }

absl::string_view ClassMethod::code() const {
  for (const ClassAttribute& attribute : attributes) {
    if (attribute.name == "Code") return attribute.body;
  }
  return {};
}

size_t ClassMethod::bytecode_size() const {
  return ClassReader(absl::ClippedSubstr(code(), 4)).U4();
}

uint16_t ConstantWriter::Add(const std::string& entry, int slots) {
  if (const auto known = indices_.find(entry); known != indices_.end()) return known->second;
  is_full_ |= next_index_ + slots > UINT16_MAX;
  if (is_full_) return 0;
  const uint16_t index = indices_[entry] = next_index_;
  next_index_ += slots;
  bytes_ += entry;
  return index;
}

uint16_t ConstantWriter::Text(absl::string_view text) {
  return Add(absl::StrCat(U1(kTextTag), U2(text.size()), text));
}

uint16_t ConstantWriter::Class(absl::string_view name) {
  return Add(U1(kClassTag) + U2(Text(name)));
}

uint16_t ConstantWriter::Method(absl::string_view owner, absl::string_view name,
                                absl::string_view descriptor) {
  const uint16_t owner_index = Class(owner);
  const uint16_t name_index = Text(name);
  const uint16_t name_and_type = Add(U1(kNameAndTypeTag) + U2(name_index) + U2(Text(descriptor)));
  return Add(U1(kMethodTag) + U2(owner_index) + U2(name_and_type));
}

uint16_t ConstantWriter::Integer(int32_t value) { return Add(U1(kIntegerTag) + U4(value)); }

uint16_t ConstantWriter::Long(int64_t value) {
  return Add(U1(kLongTag) + U4(static_cast<uint64_t>(value) >> 32) + U4(value), 2);
}

StatusOr<ClassFile> ClassFile::Parse(absl::string_view bytes) {
  ClassFile file;
  ClassReader reader(bytes);
  if (reader.U4() != 0xcafebabe) return Failure("it is no class file");
  reader.U2();
  file.major_version_ = reader.U2();
  file.before_pool_ = reader.Since(bytes);
  if (Status status = file.ReadConstants(reader); !status.ok()) return status;

  const absl::string_view after_pool = reader.rest();
  reader.U2();  // Its access.
  file.own_index_ = reader.U2();
  reader.U2();                            // Its superclass,
  reader.Bytes(size_t{2} * reader.U2());  // interfaces
  file.ReadMembers(reader);               // and fields.
  file.before_methods_ = reader.Since(after_pool);
  file.methods_ = file.ReadMembers(reader);
  file.after_methods_ = reader.rest();
  file.ReadAttributes(reader);
  if (!reader.is_done() || file.name().empty()) return Failure("its class file is malformed");
  return file;
}

Status ClassFile::ReadConstants(ClassReader& reader) {
  const size_t count = reader.U2();
  const absl::string_view pool = reader.rest();
  constants_.resize(count);
  for (size_t index = 1; index < count; ++index) {
    const absl::string_view entry = reader.rest();
    const uint8_t tag = reader.U1();
    if (!reader.ok()) break;
    if (tag != kTextTag && (tag >= std::size(kConstantSizes) || kConstantSizes[tag] == 0))
      return Failure(absl::StrCat("its class file has a constant of the unknown kind ", int{tag}));
    reader.Bytes(tag == kTextTag ? reader.U2() : kConstantSizes[tag]);
    constants_[index] = reader.Since(entry);
    if ((tag == kLongTag || tag == kDoubleTag) && ++index == count) reader.Fail();
  }
  pool_ = reader.Since(pool);
  return OkStatus();
}

std::vector<ClassMethod> ClassFile::ReadMembers(ClassReader& reader) const {
  std::vector<ClassMethod> members;
  for (int count = reader.U2(); count > 0 && reader.ok(); --count) {
    const absl::string_view start = reader.rest();
    members.push_back({reader.U2(), TextAt(reader.U2()), TextAt(reader.U2()), reader.Since(start),
                       ReadAttributes(reader)});
  }
  return members;
}

std::vector<ClassAttribute> ClassFile::ReadAttributes(ClassReader& reader) const {
  std::vector<ClassAttribute> attributes;
  for (int count = reader.U2(); count > 0 && reader.ok(); --count) {
    const uint16_t name_index = reader.U2();
    attributes.push_back({name_index, TextAt(name_index), reader.Bytes(reader.U4())});
  }
  return attributes;
}

ClassReader ClassFile::ConstantAt(uint16_t index) const {
  return ClassReader(index < constants_.size() ? constants_[index] : absl::string_view());
}

std::optional<int32_t> ClassFile::IntegerAt(uint16_t index) const {
  ClassReader entry = ConstantAt(index);
  if (entry.U1() != kIntegerTag) return std::nullopt;
  return static_cast<int32_t>(entry.U4());
}

absl::string_view ClassFile::TextAt(uint16_t index) const {
  ClassReader entry = ConstantAt(index);
  return entry.U1() == kTextTag ? entry.Bytes(entry.U2()) : absl::string_view();
}

absl::string_view ClassFile::ClassAt(uint16_t index) const {
  ClassReader entry = ConstantAt(index);
  return entry.U1() == kClassTag ? TextAt(entry.U2()) : absl::string_view();
}

ClassFile::Member ClassFile::MemberAt(uint16_t index) const {
  ClassReader entry = ConstantAt(index);
  const uint8_t tag = entry.U1();
  const uint16_t owner = entry.U2();
  ClassReader names = ConstantAt(entry.U2());
  const bool has_owner = tag == kFieldTag || tag == kMethodTag || tag == kInterfaceMethodTag;
  if ((!has_owner && tag != kCallSiteTag) || names.U1() != kNameAndTypeTag) return {};
  return {has_owner ? ClassAt(owner) : absl::string_view(), TextAt(names.U2()), TextAt(names.U2())};
}

std::vector<absl::string_view> ClassFile::AnnotationsOf(const ClassMethod& method) const {
  std::vector<absl::string_view> types;
  for (const ClassAttribute& attribute : method.attributes) {
    if (attribute.name != "RuntimeVisibleAnnotations") continue;
    ClassReader reader(attribute.body);
    for (int count = reader.U2(); count > 0 && reader.ok(); --count) {
      types.push_back(TextAt(ClassReader(reader.rest()).U2()));
      SkipAnnotation(reader);
    }
  }
  return types;
}

std::string ClassFile::Write(const ConstantWriter& added,
                             const std::map<size_t, std::string>& codes) const {
  std::string bytes = absl::StrCat(before_pool_, U2(added.next_index()), pool_, added.bytes(),
                                   before_methods_, U2(methods_.size()));
  for (size_t index = 0; index < methods_.size(); ++index) {
    std::vector<ClassAttribute> attributes = methods_[index].attributes;
    const auto code = codes.find(index);
    for (ClassAttribute& attribute : attributes) {
      if (code != codes.end() && attribute.name == "Code") attribute.body = code->second;
    }
    absl::StrAppend(&bytes, methods_[index].head, WriteAttributes(attributes));
  }
  absl::StrAppend(&bytes, after_methods_);
  return bytes;
}

std::vector<absl::string_view> TypesOfDescriptor(absl::string_view descriptor) {
  std::vector<absl::string_view> types;
  if (!absl::ConsumePrefix(&descriptor, "(")) return {};
  while (!absl::ConsumePrefix(&descriptor, ")")) {
    size_t last = descriptor.find_first_not_of('[');
    if (last != descriptor.npos && descriptor[last] == 'L') last = descriptor.find(';', last);
    if (last == descriptor.npos) return {};
    types.push_back(descriptor.substr(0, last + 1));
    descriptor.remove_prefix(last + 1);
  }
  types.push_back(descriptor);
  return types;
}

}  // namespace prof
