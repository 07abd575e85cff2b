// The size of the Java heap, from the JVM's own counters. Never calls the JVM.
// Context: allocates; never in a signal handler. Threads: one at a time.
#pragma once

#include <cstdint>
#include <vector>

#include "host/jvm.h"
#include "profile/vitals.h"

namespace prof {

class HeapGauge {
 public:
  explicit HeapGauge(const Jvm& jvm) : jvm_(jvm) {}

  // Leaves `vitals` alone outside a JVM, while it starts, and under -XX:-UsePerfData.
  void Read(Vitals& vitals);

 private:
  void FindCounters(uintptr_t prologue);

  const Jvm& jvm_;
  bool has_looked_ = false;
  std::vector<uintptr_t> used_;
  std::vector<uintptr_t> committed_;
};

}  // namespace prof
