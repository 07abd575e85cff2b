#include "agent/flight/chunk_folder.h"

#include <absl/strings/str_cat.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <utility>

#include "base/clock.h"
#include "host/own_thread.h"
#include "output/files.h"
#include "output/read/jfr/chunk.h"

namespace prof {
namespace {

// They wait for a slow disk, a dump, or the end of a client's recording.
constexpr uint64_t kMostHeldBytes = uint64_t{1} << 30;
// For each, a writer keeps some kilobytes of type ids.
constexpr uint32_t kMostHeldFiles = 256;

}  // namespace

class ChunkFolder::Mapping {
 public:
  Mapping(void* address, size_t size, std::shared_ptr<Held> held)
      : address_(address), size_(size), held_(std::move(held)) {
    held_->bytes += size;
    ++held_->files;
  }
  Mapping(const Mapping&) = delete;
  Mapping& operator=(const Mapping&) = delete;
  ~Mapping() {
    munmap(address_, size_);
    held_->bytes -= size_;
    --held_->files;
  }

  absl::string_view bytes() const { return {static_cast<const char*>(address_), size_}; }

 private:
  void* const address_;
  const size_t size_;
  const std::shared_ptr<Held> held_;
};

ChunkFolder::ChunkFolder(const std::string& parent, std::vector<std::string> left_out)
    : path_(absl::StrCat(parent, "/libprof-jfr-", getpid(), "-", absl::Hex(EpochNanos()))),
      left_out_(std::make_shared<std::vector<std::string>>(std::move(left_out))) {}

Status ChunkFolder::Create() const {
  if (mkdir(path_.c_str(), S_IRWXU) == 0) return OkStatus();
  const int error = errno;
  struct stat facts{};
  if (lstat(path_.c_str(), &facts) == 0 && S_ISDIR(facts.st_mode) && facts.st_uid == geteuid())
    return OkStatus();
  errno = error;
  return FileError("create", path_);
}

void ChunkFolder::Remove() const {
  unlink(cut_path().c_str());
  unlink(exit_path().c_str());
  rmdir(path_.c_str());
}

Status ChunkFolder::Take(const std::string& path, JvmChunks& chunks) {
  std::shared_ptr<const Mapping> mapping;
  const auto map = [&] {
    const Descriptor file = OpenToInspect(path);
    struct stat facts{};
    if (!file) return errno == ENOENT ? OkStatus() : FileError("read", path);
    if (fstat(file.get(), &facts) != 0 || facts.st_size == 0) return OkStatus();
    if (held_->bytes >= kMostHeldBytes || held_->files >= kMostHeldFiles) {
      return Failure(absl::StrCat("1 GiB or ", kMostHeldFiles,
                                  " lots of them already wait to be written, which is the limit"));
    }
    void* const address = mmap(nullptr, facts.st_size, PROT_READ, MAP_PRIVATE, file.get(), 0);
    if (address == MAP_FAILED) return FileError("map", path);
    mapping = std::make_shared<Mapping>(address, facts.st_size, held_);
    return OkStatus();
  };
  Status status = Failure("cannot start a thread");
  WithPrivateDescriptors([&] { status = map(); });
  unlink(path.c_str());
  if (mapping == nullptr) return status;

  jfr_in::Input input(mapping->bytes());
  for (uint64_t offset = 0; offset < input.size();) {
    const StatusOr<jfr_in::ChunkHeader> header = jfr_in::ChunkHeader::Read(input, offset);
    if (!header.ok() || header->is_cut)
      return Failure("the JVM has written only a part of a chunk");
    offset = header->end;
    if (header->start_ticks <= last_start_ticks_) continue;
    last_start_ticks_ = header->start_ticks;
    chunks.all.push_back({mapping->bytes().substr(header->begin, header->end - header->begin),
                          mapping, /*is_mapped=*/true, left_out_});
  }
  return OkStatus();
}

}  // namespace prof
