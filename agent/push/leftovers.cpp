#include "agent/push/leftovers.h"

#include <algorithm>
#include <map>
#include <utility>

#include "base/logs.h"
#include "control/parse_options.h"
#include "output/file_pattern.h"
#include "output/formats.h"
#include "output/pattern_files.h"
#include "output/read/jfr_reader.h"

namespace prof {
namespace {

// Telling takes a millisecond for each, and a folder may have a long history without push=.
constexpr int kMostForeignInARow = 64;

bool WasMeantFor(const PushConfig& push, const StoredFile& window) {
  const Descriptor file = OpenToInspect(window.path);
  jfr_in::Input input(file.get(), window.size);
  PushConfig meant;
  ReadJfrSettings(input, [&](const std::string& name, const std::string& value) {
    if (name == "options") meant = ParseOptions(value).config.push;
  });
  return meant.backend == push.backend && meant.url == push.url && meant.tenant == push.tenant;
}

}  // namespace

std::vector<std::string> FindLeftovers(const PushConfig& push, const OutputSettings& output,
                                       const Surroundings& surroundings, const Receipts& receipts) {
  const auto name = ExpandPattern(output.file, surroundings, {.time_ns = surroundings.start_ns});
  if (output.file.empty() || output.format != kJfrFormat || !name.ok()) return {};
  SilentLog silence;
  PatternFiles files(output, surroundings, silence);
  files.LookAround(name->path);
  std::multimap<int64_t, StoredFile> newest;
  files.ForEach([&](StoredFile file) {
    if (file.modified_ns > surroundings.start_ns || file.size == 0) return;
    newest.emplace(file.modified_ns, std::move(file));
    if (newest.size() > push.backlog) newest.erase(newest.begin());
  });

  std::vector<std::string> paths;
  int foreign = 0;
  for (auto entry = newest.rbegin(); entry != newest.rend() && foreign < kMostForeignInARow;
       ++entry) {
    const StoredFile& file = entry->second;
    if (receipts.Read(file.path).Settles(FingerprintOf(file.path).value_or("none"))) continue;
    const bool is_ours = WasMeantFor(push, file);
    foreign = is_ours ? 0 : foreign + 1;
    if (is_ours) paths.push_back(file.path);
  }
  std::ranges::reverse(paths);
  return paths;
}

}  // namespace prof
