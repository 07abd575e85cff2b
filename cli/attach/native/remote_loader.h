// Has a guest thread load the library. Context: waits; never in a signal handler.
#pragma once

#include <cstdint>
#include <string>

#include "base/log.h"
#include "base/status.h"
#include "cli/attach/native/guest_thread.h"
#include "cli/attach/native/process_image.h"
#include "cli/attach/target.h"

namespace prof {

class RemoteLoader {
 public:
  RemoteLoader(GuestThread& guest, const ProcessImage& image, const Target& target, Log& log);
  RemoteLoader(const RemoteLoader&) = delete;
  RemoteLoader& operator=(const RemoteLoader&) = delete;
  // Removes the copy of the file, if one was made. Until then, the library can read its symbols.
  ~RemoteLoader();

  // The address of libprof_instance_v1 in a copy that is loaded already, or else in `library`,
  // which is a path of ours.
  StatusOr<uintptr_t> Load(const std::string& library);

 private:
  // 0 for failure, whose cause is kept.
  uintptr_t Open(const std::string& path, int flags = 0);
  uintptr_t OpenInMemory(const std::string& contents);
  uintptr_t OpenInFolder(const std::string& folder, const std::string& contents);
  bool Fill(const std::string& contents);
  void RemoveCopy();
  void Note(const Status& failure);

  GuestThread& guest_;
  const ProcessImage& image_;
  const Target& target_;
  Log& log_;
  const bool has_dlopen_;
  Status cause_;
  int copy_ = -1;  // A descriptor of the other process.
  std::string copy_path_;
};

}  // namespace prof
