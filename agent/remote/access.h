// Whom the control socket serves, and when it is safe to have one.
// Context: reads /proc, so only on a thread with private descriptors; never in a signal handler.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>

namespace prof {

// How many seccomp filters apply. A number is empty if /proc does not say.
struct Sandbox {
  static Sandbox Read();

  std::optional<int> on_this_thread;
  std::optional<int> on_main_thread;

  friend bool operator==(const Sandbox&, const Sandbox&) = default;
};

// The filters that a container's runtime has put on all its processes; 0 outside a container.
int FiltersOfContainer();

// Why a socket must not be opened unless the user asks for it; empty if it may. A program's own
// filter may kill for socket(), whereas a container's must let every kind of server run.
std::string WhyListeningIsRisky(const Sandbox& sandbox, int filters_of_container);

struct Owner {
  static Owner Read();

  uid_t real = 0;
  uid_t effective = 0;
  uid_t saved = 0;
  bool gained_rights = false;  // At exec, from a setuid bit or a file's capabilities.
  // In a user namespace, the id under which all users that it does not map appear.
  std::optional<uid_t> stranger;
};

// Commands write files with the process's rights, so the peer must have all of those already.
bool MayCommand(uid_t peer, const Owner& owner);

}  // namespace prof
