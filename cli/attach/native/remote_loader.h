// Has a guest thread load the library. Context: waits; never in a signal handler.
#pragma once

#include <cstdint>
#include <string>

#include "base/log.h"
#include "base/status.h"
#include "cli/attach/native/guest_thread.h"
#include "cli/attach/native/process_image.h"
#include "cli/attach/target.h"
#include "output/files.h"

namespace prof {

// All that loading needs from the disk, which is too slow to ask while a thread is stopped.
struct LibrarySource {
  // `path` is ours.
  static StatusOr<LibrarySource> For(const Target& target, const std::string& path);

  std::string path;
  bool is_shared = false;  // Whether the target can load it by that path.
  std::string contents;
  std::string folder_path;  // The target's folder for a copy; empty if it has none.
  Descriptor folder;
};

class RemoteLoader {
 public:
  RemoteLoader(GuestThread& guest, const ProcessImage& image, const Target& target,
               const LibrarySource& library, Log& log);
  RemoteLoader(const RemoteLoader&) = delete;
  RemoteLoader& operator=(const RemoteLoader&) = delete;
  // Removes the copy of the file, if one was made. Until then, the library can read its symbols.
  ~RemoteLoader();

  // The address of libprof_instance_v1 in a copy that is loaded already, or else in ours.
  StatusOr<uintptr_t> Load();

 private:
  // 0 for failure, whose cause is kept.
  uintptr_t Open(const std::string& path, int flags = 0);
  uintptr_t OpenInMemory();
  uintptr_t OpenInFolder();
  bool Fill();
  void RemoveCopy();
  void Note(const Status& failure);

  GuestThread& guest_;
  const ProcessImage& image_;
  const Target& target_;
  const LibrarySource& library_;
  Log& log_;
  const bool has_dlopen_;
  Status cause_;
  int copy_ = -1;  // A descriptor of the other process.
  std::string copy_path_;
};

}  // namespace prof
