// Decodes pprof's protobuf into plain structs, which refer to the bytes. No index or id in them has
// been checked. Context: allocates; never in a signal handler.
#pragma once

#include <absl/strings/string_view.h>

#include <cstdint>
#include <vector>

#include "base/hash_map.h"
#include "base/status.h"

namespace prof {

// How much memory reading a file may take, so that a small one cannot ask for a great deal: its ids
// stand for long names and deep stacks.
class MemoryBudget {
 public:
  explicit MemoryBudget(size_t file_bytes);
  // False from the first time that it is overspent.
  bool Spend(size_t bytes) {
    spent_ += bytes;
    return !is_overspent();
  }
  bool is_overspent() const { return spent_ > limit_; }
  Status Refusal() const;

 private:
  size_t limit_;
  size_t spent_ = 0;
};

// Texts are indexes of `strings`.
struct PprofMessage {
  struct ValueType {
    uint64_t type = 0;
    uint64_t unit = 0;
  };
  struct Mapping {
    uint64_t start = 0;
    uint64_t offset = 0;
    uint64_t file = 0;
    uint64_t build_id = 0;
  };
  struct Function {
    uint64_t name = 0;
    uint64_t system_name = 0;
    uint64_t file = 0;
  };
  struct Line {
    uint64_t function = 0;
    uint64_t number = 0;
  };
  struct Location {
    uint64_t mapping = 0;
    uint64_t address = 0;
    std::vector<Line> lines;  // Those that were inlined come first.
  };
  struct Label {
    uint64_t key = 0;
    uint64_t text = 0;
    uint64_t number = 0;
  };
  struct Sample {
    std::vector<uint64_t> locations;  // The leaf first.
    std::vector<uint64_t> values;
    std::vector<Label> labels;
  };

  std::vector<absl::string_view> strings;
  std::vector<ValueType> sample_types;
  std::vector<absl::string_view> samples;  // For DecodeSample.
  HashMap<uint64_t, Mapping> mappings;
  HashMap<uint64_t, Function> functions;
  HashMap<uint64_t, Location> locations;
  std::vector<uint64_t> comments;
  uint64_t program = 0;  // The file of the first mapping.
  uint64_t time_ns = 0;
  uint64_t duration_ns = 0;
  ValueType period_type;
  uint64_t period = 0;
  Status damage;  // Why decoding stopped before the end, if it did.
};

// Whether the first fields are those of a profile.
bool StartsLikePprof(absl::string_view bytes);
// An OTLP request does too, but has messages where a profile has numbers.
bool StartsLikeOtlp(absl::string_view bytes);

// Both stop when the budget is overspent.
PprofMessage DecodePprof(absl::string_view bytes, MemoryBudget& budget);
Status DecodeSample(absl::string_view bytes, MemoryBudget& budget, PprofMessage::Sample& sample);

}  // namespace prof
