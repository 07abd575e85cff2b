// Whom the control socket serves, and when it is safe to have one.
// Context: reads /proc, so only on a thread with private descriptors; never in a signal handler.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>

#include "agent/remote/rights.h"
#include "control/channel.h"
#include "control/config.h"

namespace prof {

// 0 if /proc does not say.
int FiltersOnThisThread();

// The filters that a container's runtime has put on all its processes; 0 outside a container.
int FiltersOfContainer();

// Why a socket must not be opened unless the user asks for it; empty if it may. A program's own
// filter may kill for socket(), whereas a container's must let every kind of server run. One that
// has come since the recording started is the program's own.
std::string WhyListeningIsRisky(const Sandbox& sandbox, int filters_of_container,
                                int filters_at_start);

struct Owner {
  static Owner Read();

  uid_t real = 0;
  uid_t effective = 0;
  uid_t saved = 0;
  bool gained_rights = false;  // At exec, from a setuid bit or a file's capabilities.
  // In a user namespace, the id under which all users that it does not map appear.
  std::optional<uid_t> stranger;
};

// Whether the peer is served at all.
bool MayCommand(uid_t peer, const Owner& owner);

// A user id says little: the peer may be in another container, or lack the process's capabilities.
// The key is the name of a memfd, which the kernel shows only to those whom it would let read the
// process as a debugger does, and who can therefore reach its files anyway.
class Key {
 public:
  Key();
  // Empty if none could be made.
  const std::string& text() const { return text_; }

 private:
  std::string text_;
  CheckedDescriptor file_;
};

// Takes the same time wherever they differ. Nothing matches an empty key.
bool MatchesKey(absl::string_view shown, absl::string_view key);

// Whether a request has the process write files of the peer's choosing.
bool NeedsKey(const Config& request);

}  // namespace prof
