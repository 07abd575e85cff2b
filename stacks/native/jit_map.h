// Names generated code from the file in which JIT compilers list it, /tmp/perf-PID.map. Each line
// is "START SIZE NAME", in hex, and replaces earlier ones for those addresses.
// Context: allocates and reads the file; never in a signal handler. Threads: one at a time.
// When full: it forgets what it has, and keeps the lines that follow.
#pragma once

#include <absl/strings/string_view.h>
#include <sys/types.h>

#include <cstdint>
#include <map>
#include <string>
#include <utility>

namespace prof {

class JitMap {
 public:
  static constexpr size_t kMaxBytes = 16 << 20;

  explicit JitMap(std::string path) : path_(std::move(path)) {}

  // First reads what has been added, if the file is this user's or root's. Empty if none covers it.
  std::string NameAt(uintptr_t pc);

  size_t bytes() const { return bytes_; }

 private:
  struct Code {
    uintptr_t end;
    std::string name;
  };

  void ReadNewLines();
  void Add(absl::string_view line);
  void Forget();

  const std::string path_;
  ino_t inode_ = 0;
  off_t seen_size_ = 0;
  off_t read_size_ = 0;  // Whole lines only.
  std::map<uintptr_t, Code> code_;
  size_t bytes_ = 0;
};

}  // namespace prof
