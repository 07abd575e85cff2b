// What one operation costs on each side of a comparison, where the program reports spans.
// Context: allocates; never in a signal handler. Threads: one at a time.
#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "base/hash_map.h"
#include "output/diff/diff.h"
#include "output/settings.h"
#include "profile/batch.h"

namespace prof {

class Operations {
 public:
  struct Total {
    void Add(double weight) {
      sum += weight;
      squares += weight * weight;
    }
    double sum = 0;
    double squares = 0;
  };
  struct Cost {
    Total total;
    HashMap<StackId, double> by_stack;
  };
  struct Operation {
    double spans = 0;  // As recorded. Each short one stands for several.
    Total count;
    double time_ns = 0;
    // For the spread of the mean: sums over spans of their count squared, times 1 and 2 lengths.
    double squares_by_length = 0;
    double squares_by_length_squared = 0;
    std::map<EventKind, Cost> costs;
  };

  // `stacks` turns the batch's ids into the comparison's.
  void Add(const Batch& batch, std::span<const StackId> stacks);

  // By the span's name.
  const std::map<std::string, Operation>& all() const { return by_name_; }

 private:
  std::map<std::string, Operation> by_name_;
  std::vector<Operation*> of_labels_;  // By the stream's ids; null for a set that names no span.
};

// Those that both sides have, with the greatest change first.
std::vector<OperationDiff> CompareOperations(BothSides<const Operations*> sides,
                                             BothSides<DiffCoverage> coverage,
                                             const Definitions& all, const TextStyle& style);

}  // namespace prof
