#include "agent/charter.h"

#include "output/file_pattern.h"
#include "output/files.h"

namespace prof {
namespace {

bool HasPid(const std::string& pattern, Surroundings surroundings) {
  const auto name_for = [&](uint32_t pid) {
    surroundings.pid = pid;
    return ExpandPattern(pattern, surroundings, {}).value_or({}).path;
  };
  return name_for(1) != name_for(2);
}

}  // namespace

std::optional<Config> Charter::ConfigAt(int64_t now_ns) const {
  if (now_ns >= end_ns) return std::nullopt;
  Config later = config;
  if (later.timeout) later.timeout = Deadline{.nanos = end_ns - now_ns};
  return later;
}

OutputSettings Charter::OutputFor(pid_t pid) const {
  OutputSettings own = output;
  if (pid != name_holder && !own.file.empty() && !HasPid(own.file, surroundings)) {
    own.file.insert(SuffixAt(own.file), "-%p");
  }
  return own;
}

}  // namespace prof
