// Whether the host has shut itself in further than our threads are. Seccomp, Landlock and
// capabilities all belong to a thread, so what the host gives up, ours keep.
// Context: reads /proc, so only on threads with one private table; never in a signal handler.
#pragma once

#include <absl/strings/string_view.h>

#include <cstdint>
#include <optional>

#include "control/channel.h"

namespace prof {

// The seccomp filters that a status file shows; 0 if it is empty.
int FiltersIn(absl::string_view status);

// The defaults are the most that a thread can have.
struct Rights {
  // Empty unless `status` is the status file of a live thread.
  static std::optional<Rights> Parse(absl::string_view status);

  // To what both have, and to what either has.
  void Narrow(const Rights& other);
  void Widen(const Rights& other);

  int filters = 0;  // Of seccomp.
  bool no_new_privs = false;
  bool landlock = false;
  uint64_t permitted = UINT64_MAX;
  uint64_t bounding = UINT64_MAX;
};

// What the host has done that leaves it with less, to follow "has"; empty if nothing.
absl::string_view WhatSetsApart(const Rights& host, const Rights& ours);

// How many seccomp filters apply. A number is empty if /proc does not say.
struct Sandbox {
  std::optional<int> on_this_thread;
  std::optional<int> on_main_thread;
};

// Keeps its files open, since a later filter may kill for opening them, and a later chroot hides
// them. "This thread" is the one that made it.
class SandboxWatch {
 public:
  struct Sides {
    Rights host;  // What all of its threads have.
    Rights ours;  // What any of ours has.
  };

  SandboxWatch();
  // Opens nothing.
  Sandbox Read() const;
  // Opens a file for each thread, or makes do with this one and the main one.
  Sides ReadAllThreads() const;

 private:
  CheckedDescriptor this_thread_;
  CheckedDescriptor main_thread_;
  CheckedDescriptor threads_;
};

}  // namespace prof
