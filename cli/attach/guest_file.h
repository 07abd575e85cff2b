// A file that we put among a process's own for a moment. While it exists, the signals that would
// end us wait, so that it is not left behind. Context: waits on the disk; never in a signal
// handler.
#pragma once

#include <absl/strings/string_view.h>

#include <string>

#include "base/status.h"
#include "cli/attach/signals_held.h"
#include "cli/attach/target.h"
#include "output/files.h"

namespace prof {

class GuestFile {
 public:
  // `folder` must outlive it.
  GuestFile(Target target, const Descriptor& folder, std::string name);
  GuestFile(const GuestFile&) = delete;
  GuestFile& operator=(const GuestFile&) = delete;
  ~GuestFile();

  // As the target's user. Fails with EEXIST if anything has that name, even a symlink.
  Status Create(absl::string_view contents);

 private:
  Target target_;
  const Descriptor& folder_;
  std::string name_;
  SignalsHeld signals_held_;
  bool exists_ = false;
};

}  // namespace prof
