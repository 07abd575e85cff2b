#include "cli/attach/java_command.h"

#include <absl/strings/match.h>
#include <absl/strings/strip.h>

#include <algorithm>
#include <array>

namespace prof {
namespace {

bool TakesNextWord(absl::string_view flag) {
  constexpr std::array kFlags = {"-cp",
                                 "-classpath",
                                 "--class-path",
                                 "-p",
                                 "--module-path",
                                 "--upgrade-module-path",
                                 "--add-modules",
                                 "--limit-modules",
                                 "--add-reads",
                                 "--add-exports",
                                 "--add-opens",
                                 "--patch-module",
                                 "--enable-native-access",
                                 "--source"};
  return std::find(kFlags.begin(), kFlags.end(), flag) != kFlags.end();
}

}  // namespace

JavaCommand ParseJavaCommand(std::span<const std::string> words) {
  JavaCommand command;
  for (size_t at = 1; at < words.size(); ++at) {
    absl::string_view word = words[at];
    if (absl::StartsWith(word, "@")) break;
    if (absl::ConsumePrefix(&word, "--module=") || !absl::StartsWith(word, "-")) {
      command.main = std::string(word);
      break;
    }
    command.flags.emplace_back(word);
    if (TakesNextWord(word)) ++at;
  }
  return command;
}

std::string ShortMainName(absl::string_view main) {
  return std::string(main.substr(main.rfind('/') + 1));
}

bool IsNameOfMain(absl::string_view word, absl::string_view main) {
  const std::string short_name = ShortMainName(main);
  if (word == main || word == short_name) return true;
  absl::string_view stem = short_name;
  for (const absl::string_view suffix : {".jar", ".war", ".java"}) {
    if (absl::ConsumeSuffix(&stem, suffix)) return word == stem;
  }
  return word == stem.substr(stem.rfind('.') + 1);
}

}  // namespace prof
