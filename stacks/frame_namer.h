// Turns raw frames of every kind into named ones, remembering what it has seen.
// Context: allocates and reads files; never in a signal handler.
// Threads: one, with the host's descriptor table, since it may call the JVM.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "host/jvm.h"
#include "host/modules.h"
#include "profile/dictionary.h"
#include "profile/raw_frame.h"
#include "stacks/hotspot/trial.h"

namespace prof {

class FrameNamer {
 public:
  FrameNamer(Modules& modules, Jvm& jvm);
  ~FrameNamer();

  // Starts a round of naming. Classes may have been unloaded since the last one.
  void BeginRound();

  // Appends ids, leaf first; one raw frame may give several.
  void Name(std::span<const RawFrame> frames, Dictionary& dictionary, std::vector<FrameId>& ids);

  NamingCounts java_counts() const;

  // Drops every remembered id, before use with a new dictionary. Symbol tables stay.
  void ForgetIds();

  // Memory that ForgetIds() would free, and memory that it would not.
  size_t cache_bytes() const;
  size_t symbol_bytes() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace prof
