// A Java class file, as far as is needed to change the code of its methods.
// Context: allocates; never in a signal handler. Every read is checked against the bytes' bounds.
#pragma once

#include <absl/strings/string_view.h>

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/status.h"

namespace prof {

// Reads big-endian numbers. Past the end it gives zeros, and is no longer ok().
class ClassReader {
 public:
  explicit ClassReader(absl::string_view bytes) : rest_(bytes) {}

  absl::string_view Bytes(size_t size) {
    if (size > rest_.size()) Fail();
    const absl::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(taken.size());
    return taken;
  }
  uint8_t U1() { return static_cast<uint8_t>(Number(1)); }
  uint16_t U2() { return static_cast<uint16_t>(Number(2)); }
  uint32_t U4() { return Number(4); }
  void Fail() {
    rest_.remove_prefix(rest_.size());
    ok_ = false;
  }

  bool ok() const { return ok_; }
  bool is_done() const { return ok_ && rest_.empty(); }
  absl::string_view rest() const { return rest_; }
  // What has been read since rest() was `earlier`.
  absl::string_view Since(absl::string_view earlier) const {
    return earlier.substr(0, earlier.size() - rest_.size());
  }

 private:
  uint32_t Number(size_t size) {
    uint32_t value = 0;
    for (const char byte : Bytes(size)) value = value << 8 | static_cast<uint8_t>(byte);
    return value;
  }

  absl::string_view rest_;
  bool ok_ = true;
};

// The low bytes of a number, as a class file holds them.
inline std::string U1(uint64_t value) { return {static_cast<char>(value)}; }
inline std::string U2(uint64_t value) {
  return {static_cast<char>(value >> 8), static_cast<char>(value)};
}
inline std::string U4(uint64_t value) { return U2(value >> 16) + U2(value); }

struct ClassAttribute {
  uint16_t name_index;
  absl::string_view name;
  absl::string_view body;
};

// A count, and then each attribute.
std::string WriteAttributes(const std::vector<ClassAttribute>& attributes);

// Passes over an annotation, from its type on.
void SkipAnnotation(ClassReader& reader);

struct ClassMethod {
  enum Access : uint16_t { kStatic = 0x8, kBridge = 0x40, kNative = 0x100, kAbstract = 0x400 };

  // The body of the Code attribute; empty if there is none.
  absl::string_view code() const;
  size_t bytecode_size() const;

  uint16_t access;
  absl::string_view name;
  absl::string_view descriptor;
  absl::string_view head;  // The bytes before its attributes.
  std::vector<ClassAttribute> attributes;
};

// Adds to the end of a constant pool, so that every old index holds.
class ConstantWriter {
 public:
  explicit ConstantWriter(uint16_t first_index) : next_index_(first_index) {}

  // Each gives an index, or 0 once the pool is full.
  uint16_t Text(absl::string_view text);
  uint16_t Class(absl::string_view name);
  uint16_t Method(absl::string_view owner, absl::string_view name, absl::string_view descriptor);
  uint16_t Integer(int32_t value);
  uint16_t Long(int64_t value);

  bool is_full() const { return is_full_; }
  uint16_t next_index() const { return next_index_; }
  const std::string& bytes() const { return bytes_; }

 private:
  uint16_t Add(const std::string& entry, int slots = 1);

  std::map<std::string, uint16_t> indices_;
  std::string bytes_;
  uint16_t next_index_;
  bool is_full_ = false;
};

// It points into the bytes that it was parsed from.
class ClassFile {
 public:
  struct Member {
    absl::string_view owner;
    absl::string_view name;
    absl::string_view descriptor;
  };

  static StatusOr<ClassFile> Parse(absl::string_view bytes);

  absl::string_view name() const { return ClassAt(own_index_); }
  uint16_t own_index() const { return own_index_; }
  bool has_stack_maps() const { return major_version_ >= 50; }
  uint16_t constant_count() const { return static_cast<uint16_t>(constants_.size()); }
  const std::vector<ClassMethod>& methods() const { return methods_; }

  // These give nothing, or empty text, for an index of another kind.
  std::optional<int32_t> IntegerAt(uint16_t index) const;
  absl::string_view TextAt(uint16_t index) const;
  absl::string_view ClassAt(uint16_t index) const;
  // A field, a method or a dynamic call site, which has no owner.
  Member MemberAt(uint16_t index) const;

  std::vector<ClassAttribute> ReadAttributes(ClassReader& reader) const;
  // As descriptors, those that are kept at run time.
  std::vector<absl::string_view> AnnotationsOf(const ClassMethod& method) const;

  // The same class with more constants, and with other code for the methods at some indices.
  std::string Write(const ConstantWriter& added, const std::map<size_t, std::string>& codes) const;

 private:
  Status ReadConstants(ClassReader& reader);
  std::vector<ClassMethod> ReadMembers(ClassReader& reader) const;
  ClassReader ConstantAt(uint16_t index) const;

  uint16_t major_version_ = 0;
  uint16_t own_index_ = 0;
  std::vector<absl::string_view> constants_;  // Each from its tag on.
  std::vector<ClassMethod> methods_;
  absl::string_view before_pool_, pool_, before_methods_, after_methods_;
};

// The types of a method descriptor's parameters, and last of its result; none if it is malformed.
std::vector<absl::string_view> TypesOfDescriptor(absl::string_view descriptor);
// How many places a value of that type takes on the stack or among the local variables.
inline int SlotsOf(absl::string_view type) {
  if (type == "V") return 0;
  return type == "J" || type == "D" ? 2 : 1;
}

}  // namespace prof
