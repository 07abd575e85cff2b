// A profile as counted stacks, and questions to ask of it. It shares no code with the product, so
// that the two cannot agree on a mistake. Not for signal handlers.
#pragma once

#include <functional>
#include <map>
#include <string>

#include "tests/e2e/harness/process.h"

namespace prof {

// In a pattern, * stands for any text and every other character for itself.
bool Matches(const std::string& pattern, const std::string& text);

class Stacks {
 public:
  // Reads and merges collapsed files, and echoes their largest stacks. Throws on a malformed line.
  static Stacks Read(const Words& paths);
  static Stacks Read(const std::string& path) { return Read(Words{path}); }

  // `frames` has the root first.
  void Add(const Words& frames, double count) { counts_[frames] += count; }

  Stacks Where(const std::function<bool(const Words& frames)>& keep) const;
  // `calls` is a pattern for one frame, or several for adjacent frames: "main;Parse*;malloc".
  Stacks With(const std::string& calls) const;
  Stacks WithRoot(const std::string& calls) const;
  Stacks WithLeaf(const std::string& calls) const;

  double total() const;
  // The fraction of the total that has `calls`; NaN if there is nothing, which fails any check.
  double Share(const std::string& calls) const { return With(calls).total() / total(); }
  double LeafShare(const std::string& calls) const { return WithLeaf(calls).total() / total(); }
  double RootShare(const std::string& calls) const { return WithRoot(calls).total() / total(); }

  // The largest stacks, one a line.
  std::string Summary() const;

 private:
  std::map<Words, double> counts_;
};

// Whether a frame is where the kernel starts a process or thread: _start, or libc's clone, which
// has no symbol where libc is stripped.
bool IsNativeRoot(const std::string& frame);

}  // namespace prof
