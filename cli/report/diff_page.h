// The page that `prof diff -f` writes: both sides in one flame graph, beside the findings.
// Context: allocates, and waits on the disk; never in a signal handler.
#pragma once

#include <optional>
#include <string>

#include "cli/command.h"
#include "output/diff/diff.h"
#include "output/settings.h"
#include "profile/profile.h"

namespace prof {

// Does nothing unless -f is given.
class DiffPage {
 public:
  // Fails, having said why, if the file could not be written later.
  ExitCode Prepare(const Arguments& arguments, Terminal& terminal);

  // These rename the batch's functions as the findings do, so that the two sides' names meet.
  void AddBefore(Batch& batch) { Add(batch, profiles_.before); }
  void AddAfter(Batch& batch) { Add(batch, profiles_.after); }

  ExitCode Save(Diff diff, Terminal& terminal) const;

 private:
  static void Add(Batch& batch, std::optional<Profile>& profile);

  OutputSettings output_;
  BothSides<std::string> names_;
  BothSides<std::optional<Profile>> profiles_;
};

}  // namespace prof
