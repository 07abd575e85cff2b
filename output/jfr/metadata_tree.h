// A chunk's metadata as the tree of elements that it is, to be changed and written again.
// Context: allocates; never in a signal handler. Threads: one at a time.
#pragma once

#include <absl/functional/function_ref.h>
#include <absl/strings/string_view.h>

#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "output/jfr/encoder.h"

namespace prof::jfr {

class MetadataTree {
 public:
  struct Element {
    absl::string_view name;
    std::vector<std::pair<absl::string_view, absl::string_view>> attributes;
    std::vector<Element> children;

    // Empty if there is no such attribute.
    absl::string_view operator[](absl::string_view key) const;
  };

  // `event` is a metadata event, from after its type. It is not trusted.
  explicit MetadataTree(absl::string_view event);
  MetadataTree(const MetadataTree&) = delete;
  MetadataTree& operator=(const MetadataTree&) = delete;

  std::vector<Element>& classes();
  // Changes each type id, where it is declared and where it is used, unless `change` gives nothing.
  void Renumber(absl::FunctionRef<std::optional<uint64_t>(uint64_t)> change);
  // Takes the classes of `other` whose names it lacks. `other` must outlive it.
  void Adopt(MetadataTree& other);

  void PutEvent(Encoder& out, uint64_t ticks, uint64_t id) const;

 private:
  class Reader;
  class Writer;

  std::deque<std::string> strings_;
  Element root_;
};

}  // namespace prof::jfr
