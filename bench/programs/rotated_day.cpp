// rotated_day FROM TO FILES: fills the folder TO with back-to-back JFR windows of 10 s, which are
// copies of those in the folder FROM, in turn, moved in time. Reports their span and their size.

#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>

#include <cinttypes>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <set>
#include <vector>

#include "base/clock.h"
#include "output/jfr/jfr_writer.h"
#include "output/read/reader.h"

namespace prof {
namespace {

constexpr int64_t kWindowNs = 10 * kSecond;
// Not on a round time, as real windows are not.
constexpr int64_t kStartNs = 1'700'000'003'217 * kMillisecond;

using Window = std::vector<Batch>;

struct StderrLog final : Log {
  void Write(LogLevel /*level*/, absl::string_view message) override {
    fprintf(stderr, "%s\n", std::string(message).c_str());
  }
};

// Those of the full length, in order of name.
std::vector<Window> ReadWindows(const std::string& folder) {
  std::set<std::string> paths;
  for (const auto& entry : std::filesystem::directory_iterator(folder)) paths.insert(entry.path());
  std::vector<Window> windows;
  StderrLog log;
  for (const std::string& path : paths) {
    const auto time = PeekTimeRange(path);
    if (!time || std::abs(time->second - time->first - kWindowNs) > kWindowNs / 20) continue;
    Window& window = windows.emplace_back();
    const auto keep = [&](Batch& batch) { window.push_back(std::move(batch)); };
    if (!ReadProfileFile(path, keep, log).ok()) return {};
  }
  return windows;
}

// Returns the size, or 0 if it could not be written.
size_t WriteAt(int64_t start_ns, Window& window, const std::string& path) {
  const int64_t shift_ns = start_ns - window.front().start_ns;
  JfrWriter writer(start_ns);
  std::string body;
  for (Batch& batch : window) {
    batch.start_ns = std::min(batch.start_ns + shift_ns, start_ns + kWindowNs);
    batch.end_ns = std::min(batch.end_ns + shift_ns, start_ns + kWindowNs);
    for (Sample& sample : batch.samples) sample.time_ns += shift_ns;
    writer.Add(batch, [&](absl::string_view bytes) { absl::StrAppend(&body, bytes); });
  }
  const JfrWriter::Ending ending = writer.End();
  std::ofstream file(path, std::ios::binary);
  file << ending.header << body << ending.last_bytes << std::flush;
  return file ? ending.header.size() + body.size() + ending.last_bytes.size() : 0;
}

int WriteDay(const std::string& from, const std::string& to, int64_t files) {
  std::vector<Window> windows = ReadWindows(from);
  if (windows.empty()) {
    fprintf(stderr, "%s has no readable window of 10 s\n", from.c_str());
    return 1;
  }
  size_t bytes = 0;
  for (int64_t index = 0; index < files; ++index) {
    const std::string path = absl::StrCat(to, "/", absl::Dec(index, absl::kZeroPad5), ".jfr");
    const size_t size =
        WriteAt(kStartNs + index * kWindowNs, windows[index % windows.size()], path);
    if (size == 0) {
      perror(path.c_str());
      return 1;
    }
    bytes += size;
  }
  printf("ok originals=%zu bytes=%zu start_ms=%" PRId64 " end_ms=%" PRId64 "\n", windows.size(),
         bytes, kStartNs / kMillisecond, (kStartNs + files * kWindowNs) / kMillisecond);
  return 0;
}

}  // namespace
}  // namespace prof

int main(int argc, char** argv) {
  int64_t files = 0;
  if (argc != 4 || !absl::SimpleAtoi(argv[3], &files)) {
    fputs("usage: rotated_day FROM TO FILES\n", stderr);
    return 2;
  }
  return prof::WriteDay(argv[1], argv[2], files);
}
