// The types that a chunk's metadata declares, the constants of each, and values decoded by them.
// Context: allocates; never in a signal handler. Threads: one at a time.
#pragma once

#include <absl/strings/string_view.h>

#include <cstdint>
#include <deque>
#include <span>
#include <string>
#include <vector>

#include "base/hash_map.h"
#include "base/status.h"
#include "output/read/jfr/cursor.h"
#include "output/read/jfr/key_map.h"

namespace prof::jfr_in {

enum class Encoding : uint8_t { kVarint, kByte, kFloat, kDouble, kString, kStruct };

// What a number is that counts ticks.
enum class Ticks : uint8_t { kNone, kTime, kSpan };

struct Type;

struct Field {
  absl::string_view name;
  const Type* type = nullptr;             // Never null in a parsed schema.
  Encoding encoding = Encoding::kVarint;  // The key of a pooled value is a varint.
  bool is_pooled = false;
  bool is_array = false;
  Ticks ticks = Ticks::kNone;

  bool IsVarint() const { return encoding == Encoding::kVarint && !is_array; }
};

struct Type {
  uint64_t id = 0;
  absl::string_view name;
  Encoding encoding = Encoding::kStruct;
  std::vector<Field> fields;
  bool is_all_varints = false;
  bool is_plain = false;  // No ticks, stacks or other values inside.
  // The bytes of each constant, by key. Whoever fills this keeps them.
  KeyMap<absl::string_view> pool;
  uint64_t event_count = 0;
};

void SkipValue(const Type& type, Cursor& in);
void SkipValue(const Field& field, Cursor& in);

// The text of a string, or of a type that wraps one, such as a symbol. Otherwise empty.
std::string TextOf(const Type& type, absl::string_view bytes);

class Schema {
 public:
  // `event` is a metadata event, from after its type.
  Status Parse(absl::string_view event);

  // Null if there is none.
  Type* Find(uint64_t id) {
    Type* const* found = by_id_.Find(id);
    return found == nullptr ? nullptr : *found;
  }
  // If there is none, a type with no fields, constants or events.
  const Type& Named(absl::string_view name) const;
  bool Has(absl::string_view name) const { return by_name_.contains(name); }

  const std::deque<Type>& types() const { return types_; }
  // The table that the metadata refers to.
  const std::vector<std::string>& strings() const { return strings_; }

 private:
  class Parser;

  std::vector<std::string> strings_;
  std::deque<Type> types_;
  Type absent_;
  KeyMap<Type*> by_id_;
  HashMap<absl::string_view, const Type*> by_name_;
};

// The fields of one value at a time. A field that the type lacks reads as 0, or as empty.
class Record {
 public:
  explicit Record(const Type& type)
      : type_(&type), numbers_(type.fields.size() + 1), starts_(type.fields.size() + 1) {}

  const Type& type() const { return *type_; }

  // After a failure, no field may be used. The bytes must last as long as texts are wanted.
  bool Read(Cursor& in) {
    if (!type_->is_all_varints) return ReadMixed(in);
    Cursor local = in;
    for (uint64_t& number : std::span(numbers_).first(numbers_.size() - 1)) {
      number = local.Varint();
      if (!local.ok()) break;
    }
    in = local;
    return local.ok();
  }

  // For fields that are read often.
  size_t IndexOf(absl::string_view name) const;
  bool Has(size_t index) const { return index + 1 < numbers_.size(); }
  uint64_t operator[](size_t index) const { return numbers_[index]; }
  std::string Text(size_t index) const;
  // Of a field that is not a number or a key: from its start to the end of the input.
  absl::string_view Bytes(size_t index) const { return starts_[index]; }

  uint64_t Number(absl::string_view name) const { return numbers_[IndexOf(name)]; }
  std::string Text(absl::string_view name) const { return Text(IndexOf(name)); }

 private:
  bool ReadMixed(Cursor& in);

  const Type* type_;
  std::vector<uint64_t> numbers_;
  std::vector<absl::string_view> starts_;
};

}  // namespace prof::jfr_in
