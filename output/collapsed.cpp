#include "output/collapsed.h"

#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>

#include <algorithm>
#include <string>

#include "output/spelled_stacks.h"

namespace prof {

void WriteCollapsed(const Profile& profile, const TextStyle& style, ByteSink sink) {
  std::string text;
  ForEachSpelledStack(profile, style, [&](const SpelledStack& stack) {
    for (const absl::string_view frame : stack.frames) {
      text.append(frame.data(), frame.size());
      // The format has no escapes, and Java signatures are full of semicolons.
      std::replace(text.end() - std::ssize(frame), text.end(), ';', '|');
      text += ';';
    }
    text.back() = ' ';
    absl::StrAppend(&text, style.total ? stack.weight : stack.count, "\n");
    if (text.size() >= kSinkPieceBytes) {
      sink(text);
      text.clear();
    }
  });
  sink(text);
}

std::string CollapsedOptions(bool threads, bool annotate) {
  return absl::StrCat(kCollapsedEngine, threads ? ",threads" : "", annotate ? ",ann" : "");
}

TextStyle WithSpellingOfInput(const Profile& profile, TextStyle style) {
  const auto all_have = [&](absl::string_view option) {
    const auto has = [&](const Profile::Process& process) {
      const Source& source = *process.source;
      return !source.engines.empty() && source.engines.front().name == kCollapsedEngine &&
             absl::StrContains(source.options, option);
    };
    return !profile.processes().empty() && std::ranges::all_of(profile.processes(), has);
  };
  style.threads |= all_have("threads");
  style.annotate |= all_have("ann");
  return style;
}

}  // namespace prof
