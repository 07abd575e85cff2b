// Writes a protobuf message whose field numbers are an enum's values.
// Context: allocates; never in a signal handler.
#pragma once

#include <cstdint>
#include <protozero/pbf_builder.hpp>
#include <string>

namespace prof {

template <typename Field>
class ProtoMessage : public protozero::pbf_builder<Field> {
 public:
  using protozero::pbf_builder<Field>::pbf_builder;

  // Leaves out a zero, which is the default.
  void Number(Field field, uint64_t value) {
    if (value != 0) this->add_uint64(field, value);
  }
  void Numbers(Field field, const auto& values) {
    this->add_packed_uint64(field, values.begin(), values.end());
  }
  // A nested builder that gets no fields writes nothing, not even its tag.
  void Empty(Field field) { this->add_message(field, "", 0); }
};

}  // namespace prof
