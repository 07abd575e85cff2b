#include "tests/e2e/harness/stacks.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <dlfcn.h>
#include <execinfo.h>
#include <fnmatch.h>

#include <algorithm>
#include <cstdio>
#include <stdexcept>
#include <thread>

namespace prof {
namespace {

constexpr size_t kSummaryStacks = 12;
constexpr size_t kSummaryEnds = 250;  // Characters kept at each end of a long stack.

template <typename Iterator>
bool StartsWith(const Iterator& frame, const Iterator& end, const Words& patterns) {
  return std::mismatch(patterns.begin(), patterns.end(), frame, end, Matches).first ==
         patterns.end();
}

// The offset in libc of a thread's outermost return address, as the system's unwinder finds it.
uintptr_t ThreadRootOffset() {
  void* outermost = nullptr;
  std::thread([&] {
    void* frames[64];
    outermost = frames[backtrace(frames, std::size(frames)) - 1];
  }).join();
  Dl_info libc{};
  dladdr(outermost, &libc);
  return reinterpret_cast<uintptr_t>(outermost) - reinterpret_cast<uintptr_t>(libc.dli_fbase);
}

}  // namespace

bool Matches(const std::string& pattern, const std::string& text) {
  if (pattern.find('*') == std::string::npos) return pattern == text;
  const std::string escaped =
      absl::StrReplaceAll(pattern, {{"[", "\\["}, {"?", "\\?"}, {"\\", "\\\\"}});
  return fnmatch(escaped.c_str(), text.c_str(), 0) == 0;
}

Stacks Stacks::Read(const Words& paths) {
  Stacks stacks;
  for (const std::string& path : paths) {
    const Words lines = absl::StrSplit(ReadFile(path), '\n', absl::SkipEmpty());
    for (const std::string& line : lines) {
      const size_t space = line.rfind(' ');
      uint64_t count = 0;
      if (space == std::string::npos || !absl::SimpleAtoi(line.substr(space + 1), &count)) {
        throw std::runtime_error(absl::StrCat(path, " has a line without a count: ", line));
      }
      stacks.Add(absl::StrSplit(line.substr(0, space), ';'), static_cast<double>(count));
    }
  }
  std::puts(stacks.Summary().c_str());
  return stacks;
}

Stacks Stacks::Where(const std::function<bool(const Words&)>& keep) const {
  Stacks kept;
  for (const auto& [frames, count] : counts_) {
    if (keep(frames)) kept.Add(frames, count);
  }
  return kept;
}

Stacks Stacks::With(const std::string& calls) const {
  const Words patterns = absl::StrSplit(calls, ';');
  return Where([&](const Words& frames) {
    for (auto frame = frames.begin(); frame != frames.end(); ++frame) {
      if (StartsWith(frame, frames.end(), patterns)) return true;
    }
    return false;
  });
}

Stacks Stacks::WithRoot(const std::string& calls) const {
  const Words patterns = absl::StrSplit(calls, ';');
  return Where(
      [&](const Words& frames) { return StartsWith(frames.begin(), frames.end(), patterns); });
}

Stacks Stacks::WithLeaf(const std::string& calls) const {
  Words patterns = absl::StrSplit(calls, ';');
  std::reverse(patterns.begin(), patterns.end());
  return Where(
      [&](const Words& frames) { return StartsWith(frames.rbegin(), frames.rend(), patterns); });
}

double Stacks::total() const {
  double sum = 0;
  for (const auto& [frames, count] : counts_) sum += count;
  return sum;
}

std::string Stacks::Summary() const {
  std::multimap<double, const Words*, std::greater<>> largest;
  for (const auto& [frames, count] : counts_) largest.emplace(count, &frames);
  std::string text = absl::StrCat(total(), " in ", counts_.size(), " stacks\n");
  size_t shown = 0;
  for (const auto& [count, frames] : largest) {
    if (shown++ == kSummaryStacks) break;
    std::string line = absl::StrJoin(*frames, ";");
    if (line.size() > 2 * kSummaryEnds) {
      line.replace(kSummaryEnds, line.size() - 2 * kSummaryEnds, " ... ");
    }
    absl::StrAppend(&text, "  ", count, " ", line, "\n");
  }
  return text;
}

bool IsNativeRoot(const std::string& frame) {
  for (const char* name : {"_start", "clone", "clone3", "__clone", "__clone3", "__GI___clone3"}) {
    if (frame == name) return true;
  }
  const std::string unnamed = "libc.so.6+0x";
  if (!frame.starts_with(unnamed)) return false;
  static const uintptr_t return_address = ThreadRootOffset();
  constexpr uintptr_t kLongestClone = 128;
  const uintptr_t function = std::stoull(frame.substr(unnamed.size()), nullptr, 16);
  return function <= return_address && return_address - function < kLongestClone;
}

}  // namespace prof
