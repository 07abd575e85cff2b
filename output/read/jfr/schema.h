// The types that a chunk's metadata declares, the constants of each, and values decoded by them.
// Context: allocates; never in a signal handler. Threads: one at a time.
#pragma once

#include <absl/strings/string_view.h>

#include <cstdint>
#include <deque>
#include <string>
#include <vector>

#include "base/hash_map.h"
#include "base/status.h"
#include "output/read/jfr/cursor.h"

namespace prof::jfr_in {

enum class Encoding : uint8_t { kVarint, kByte, kFloat, kDouble, kString, kStruct };

struct Type;

struct Field {
  absl::string_view name;
  const Type* type = nullptr;             // Never null in a parsed schema.
  Encoding encoding = Encoding::kVarint;  // The key of a pooled value is a varint.
  bool is_pooled = false;
  bool is_array = false;

  bool IsVarint() const { return encoding == Encoding::kVarint && !is_array; }
};

struct Type {
  uint64_t id = 0;
  absl::string_view name;
  Encoding encoding = Encoding::kStruct;
  std::vector<Field> fields;
  bool is_all_varints = false;
  // The bytes of each constant, by key. Whoever fills this keeps them.
  HashMap<uint64_t, absl::string_view> pool;
  uint64_t event_count = 0;
};

void SkipValue(const Type& type, Cursor& in);

class Schema {
 public:
  // `event` is a metadata event, from after its type.
  Status Parse(absl::string_view event);

  // Null if there is none.
  Type* Find(uint64_t id) {
    const auto found = by_id_.find(id);
    return found == by_id_.end() ? nullptr : found->second;
  }
  // If there is none, a type with no fields, constants or events.
  const Type& Named(absl::string_view name) const;
  bool Has(absl::string_view name) const { return by_name_.contains(name); }

  // The text of a string, or of a type that wraps one, such as a symbol. Otherwise empty.
  std::string TextOf(const Type& type, absl::string_view bytes, int depth = 0) const;
  std::string TextOf(const Field& field, absl::string_view bytes, int depth = 0) const;

 private:
  class Parser;

  std::vector<std::string> strings_;
  std::deque<Type> types_;
  Type absent_;
  HashMap<uint64_t, Type*> by_id_;
  HashMap<absl::string_view, const Type*> by_name_;
};

// The fields of one value at a time. A field that the type lacks reads as 0, or as empty.
class Record {
 public:
  Record(const Schema& schema, const Type& type)
      : schema_(&schema),
        type_(&type),
        numbers_(type.fields.size() + 1),
        starts_(type.fields.size() + 1) {}

  const Type& type() const { return *type_; }

  // After a failure, no field may be used. The bytes must last as long as texts are wanted.
  bool Read(Cursor& in) {
    if (!type_->is_all_varints) return ReadMixed(in);
    Cursor local = in;
    for (size_t i = 0, count = numbers_.size() - 1; i < count; ++i) {
      starts_[i] = local.rest();
      numbers_[i] = local.Varint();
      if (!local.ok()) break;
    }
    in = local;
    return in.ok();
  }

  // For fields that are read often.
  size_t IndexOf(absl::string_view name) const;
  bool Has(size_t index) const { return index < type_->fields.size(); }
  uint64_t operator[](size_t index) const { return numbers_[index]; }
  std::string Text(size_t index) const;
  // From the field's start to the end of the input.
  absl::string_view Bytes(size_t index) const { return starts_[index]; }

  uint64_t Number(absl::string_view name) const { return numbers_[IndexOf(name)]; }
  std::string Text(absl::string_view name) const { return Text(IndexOf(name)); }

 private:
  bool ReadMixed(Cursor& in);

  const Schema* schema_;
  const Type* type_;
  std::vector<uint64_t> numbers_;
  std::vector<absl::string_view> starts_;
};

}  // namespace prof::jfr_in
