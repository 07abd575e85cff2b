#include "output/read/jfr/schema.h"

#include <absl/strings/numbers.h>

#include <algorithm>
#include <optional>
#include <utility>

namespace prof::jfr_in {
namespace {

// Of elements in the metadata, and of values in one another. Real files need 5.
constexpr int kMaxNesting = 12;
// The JDK declares about 300 types, in 2,000 strings.
constexpr size_t kMaxTypes = size_t{1} << 16;
constexpr size_t kMaxStrings = size_t{1} << 20;
constexpr size_t kMaxNameBytes = 1024;
// Texts are reached through at most a symbol and the string pool.
constexpr int kMaxTextHops = 6;

Encoding EncodingOf(absl::string_view type) {
  if (type == "long" || type == "int" || type == "short" || type == "char") {
    return Encoding::kVarint;
  }
  if (type == "boolean" || type == "byte") return Encoding::kByte;
  if (type == "float") return Encoding::kFloat;
  if (type == "double") return Encoding::kDouble;
  return type == "java.lang.String" ? Encoding::kString : Encoding::kStruct;
}

void SkipField(const Field& field, Cursor& in, int depth);

void Skip(const Type& type, Encoding encoding, size_t count, Cursor& in, int depth) {
  switch (encoding) {
    case Encoding::kVarint:
      return in.SkipVarints(count);
    case Encoding::kByte:
      in.Take(count);
      return;
    case Encoding::kFloat:
      in.Take(count * 4);
      return;
    case Encoding::kDouble:
      in.Take(count * 8);
      return;
    case Encoding::kString:
      for (; count > 0 && in.ok(); --count) in.SkipString();
      return;
    case Encoding::kStruct:
      if (count == 0) return;
      // Values that take no bytes could be nested into any amount of work.
      if (depth > kMaxNesting || (depth > 0 && type.fields.empty())) return in.Fail();
      if (type.is_all_varints) return in.SkipVarints(count * type.fields.size());
      for (; count > 0; --count) {
        for (const Field& field : type.fields) {
          if (field.IsVarint()) {
            in.Varint();
          } else {
            SkipField(field, in, depth + 1);
          }
          if (!in.ok()) return;
        }
      }
  }
}

void SkipField(const Field& field, Cursor& in, int depth) {
  Skip(*field.type, field.encoding, field.is_array ? in.Count() : 1, in, depth);
}

}  // namespace

void SkipValue(const Type& type, Cursor& in) { Skip(type, type.encoding, 1, in, 0); }
void SkipValue(const Field& field, Cursor& in) { SkipField(field, in, 1); }

class Schema::Parser {
 public:
  Parser(Schema& schema, absl::string_view event) : schema_(schema), in_(event) {}

  bool Parse() {
    in_.SkipVarints(3);  // The time, the duration and the id.
    const size_t count = in_.Count();
    if (count > kMaxStrings) return false;
    for (size_t i = 0; i < count && in_.ok(); ++i) {
      schema_.strings_.push_back(in_.String(in_.Tag()).substr(0, kMaxNameBytes));
    }
    ParseElement(nullptr, /*is_in_field=*/false, 0);
    return in_.ok() && LinkFields();
  }

 private:
  struct Attributes {
    absl::string_view name;
    std::optional<uint64_t> id;  // Of a class, or of a field's class.
    bool is_pooled = false;
    bool is_array = false;
    bool says_ticks = false;
  };

  absl::string_view NextString() {
    const uint64_t index = in_.Varint();
    if (index < schema_.strings_.size()) return schema_.strings_[index];
    in_.Fail();
    return {};
  }

  Attributes ParseAttributes() {
    Attributes attributes;
    for (size_t count = in_.Count(); count > 0 && in_.ok(); --count) {
      const absl::string_view key = NextString();
      const absl::string_view value = NextString();
      uint64_t number = 0;
      if (key == "name") {
        attributes.name = value;
      } else if ((key == "id" || key == "class") && absl::SimpleAtoi(value, &number)) {
        attributes.id = number;
      } else if (key == "constantPool") {
        attributes.is_pooled = true;
      } else if (key == "dimension") {
        attributes.is_array = value != "0";
      } else if (key == "value") {
        attributes.says_ticks = value == "TICKS";
      }
    }
    return attributes;
  }

  // `owner` is the type that the parent element declares, if any.
  void ParseElement(Type* owner, bool is_in_field, int depth) {
    if (depth > kMaxNesting) return in_.Fail();
    const absl::string_view element = NextString();
    const Attributes attributes = ParseAttributes();
    Type* declared = nullptr;
    const bool is_field = element == "field" && owner != nullptr;
    if (element == "class" && owner == nullptr) {
      if (!attributes.id || schema_.types_.size() == kMaxTypes) return in_.Fail();
      declared = &schema_.types_.emplace_back(
          Type{*attributes.id, attributes.name, EncodingOf(attributes.name)});
      if (schema_.Find(declared->id) == nullptr) schema_.by_id_.Set(declared->id, declared);
      schema_.by_name_.try_emplace(declared->name, declared);
    } else if (is_field) {
      if (!attributes.id) return in_.Fail();
      links_.push_back({owner, owner->fields.size(), *attributes.id});
      owner->fields.push_back({.name = attributes.name,
                               .is_pooled = attributes.is_pooled,
                               .is_array = attributes.is_array});
    } else if (is_in_field && attributes.says_ticks) {
      links_.back().ticks_annotation = attributes.id;
    }
    for (size_t count = in_.Count(); count > 0 && in_.ok(); --count) {
      ParseElement(declared, is_field, depth + 1);
    }
  }

  bool LinkFields() {
    for (const Link& link : links_) {
      Field& field = link.owner->fields[link.index];
      field.type = schema_.Find(link.type_id);
      if (field.type == nullptr) return false;
      field.encoding = field.is_pooled ? Encoding::kVarint : field.type->encoding;
      if (const Type* unit =
              link.ticks_annotation ? schema_.Find(*link.ticks_annotation) : nullptr) {
        if (unit->name == "jdk.jfr.Timestamp") field.ticks = Ticks::kTime;
        if (unit->name == "jdk.jfr.Timespan") field.ticks = Ticks::kSpan;
      }
    }
    for (Type& type : schema_.types_) {
      type.is_all_varints = std::ranges::all_of(type.fields, &Field::IsVarint);
      type.is_plain = std::ranges::none_of(type.fields, [](const Field& field) {
        return field.ticks != Ticks::kNone || field.encoding == Encoding::kStruct ||
               field.type->name == "jdk.types.StackTrace";
      });
    }
    return true;
  }

  struct Link {
    Type* owner;
    size_t index;
    uint64_t type_id;
    std::optional<uint64_t> ticks_annotation;
  };

  Schema& schema_;
  Cursor in_;
  std::vector<Link> links_;
};

Status Schema::Parse(absl::string_view event) {
  *this = {};
  return Parser(*this, event).Parse() ? OkStatus() : Failure("its metadata is corrupt");
}

const Type& Schema::Named(absl::string_view name) const {
  const auto found = by_name_.find(name);
  return found == by_name_.end() ? absent_ : *found->second;
}

std::string TextOf(const Type& type, absl::string_view bytes) {
  const Type* of = &type;
  Cursor in(bytes);
  for (int hop = 0; hop < kMaxTextHops; ++hop) {
    if (of->encoding == Encoding::kString) {
      const StringTag tag = in.Tag();
      if (tag != StringTag::kPooled) return in.String(tag);
    } else if (of->fields.size() == 1 && !of->fields[0].is_array) {
      const Field& only = of->fields[0];
      of = only.type;
      if (!only.is_pooled) continue;
    } else {
      break;
    }
    const absl::string_view* constant = of->pool.Find(in.Varint());
    if (constant == nullptr) break;
    in = Cursor(*constant);
  }
  return {};
}

bool Record::ReadMixed(Cursor& in) {
  const std::vector<Field>& fields = type_->fields;
  for (size_t i = 0; i < fields.size() && in.ok(); ++i) {
    const Field& field = fields[i];
    if (field.IsVarint()) {
      numbers_[i] = in.Varint();
    } else if (field.encoding == Encoding::kByte && !field.is_array) {
      numbers_[i] = in.Byte();
    } else {
      starts_[i] = in.rest();
      // A last array is left to whoever reads it, which saves a pass over the frames of a stack.
      if (i + 1 < fields.size() || !field.is_array) SkipField(field, in, 1);
    }
  }
  return in.ok();
}

size_t Record::IndexOf(absl::string_view name) const {
  return std::ranges::find(type_->fields, name, &Field::name) - type_->fields.begin();
}

std::string Record::Text(size_t index) const {
  if (!Has(index) || type_->fields[index].is_array) return {};
  const Field& field = type_->fields[index];
  if (!field.is_pooled) return TextOf(*field.type, starts_[index]);
  const absl::string_view* constant = field.type->pool.Find(numbers_[index]);
  return constant == nullptr ? std::string() : TextOf(*field.type, *constant);
}

}  // namespace prof::jfr_in
