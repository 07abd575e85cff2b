#include "cli/parse_arguments.h"

#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <getopt.h>

#include <algorithm>

#include "base/text.h"

namespace prof {
namespace {

// What getopt_long returns for an operand, and for the first flag that has no letter.
constexpr int kOperand = 1;
constexpr int kFirstLongCode = 256;

// A command's flags in getopt_long's terms.
class FlagTable {
 public:
  explicit FlagTable(const Command& command) : letters_(command.operands_end_flags ? "+:" : "-:") {
    for (const FlagGroup& group : command.groups) Add(group.flags);
    Add(kUniversalFlags);
    for (size_t i = 0; i < flags_.size(); ++i) {
      options_.push_back({.name = names_[i].c_str(),
                          .has_arg = flags_[i]->value.empty() ? no_argument : required_argument,
                          .val = CodeOf(i)});
    }
    options_.push_back({});
  }

  int Next(std::vector<char*>& words) const {
    return getopt_long(static_cast<int>(words.size()) - 1, words.data(), letters_.c_str(),
                       options_.data(), nullptr);
  }

  const Flag* Find(int code) const {
    for (size_t i = 0; i < flags_.size(); ++i) {
      if (CodeOf(i) == code) return flags_[i];
    }
    return nullptr;
  }

  Status Refuse(absl::string_view word) const {
    const absl::string_view bare = word.substr(std::min(word.find_first_not_of('-'), word.size()));
    const std::vector<absl::string_view> known(names_.begin(), names_.end());
    absl::string_view nearest = NearestWord(bare, known);
    for (const absl::string_view name : known) {
      if (nearest.empty() && bare.size() > 1 && absl::StartsWith(name, bare)) nearest = name;
    }
    return Failure(
        absl::StrCat("there is no flag ", Excerpt(word),
                     nearest.empty() ? "" : absl::StrCat("; did you mean --", nearest, "?")));
  }

  bool Has(absl::string_view name) const {
    return std::find(names_.begin(), names_.end(), name) != names_.end();
  }

 private:
  void Add(std::span<const Flag> flags) {
    for (const Flag& flag : flags) {
      flags_.push_back(&flag);
      names_.emplace_back(flag.name);
      if (flag.letter == 0) continue;
      letters_ += flag.letter;
      if (!flag.value.empty()) letters_ += ':';
    }
  }

  int CodeOf(size_t index) const {
    const unsigned char letter = flags_[index]->letter;
    return letter != 0 ? letter : kFirstLongCode + static_cast<int>(index);
  }

  std::string letters_;
  std::vector<const Flag*> flags_;
  std::vector<std::string> names_;
  std::vector<option> options_;
};

}  // namespace

StatusOr<Arguments> ParseArguments(const Command& command, std::vector<std::string> words) {
  const FlagTable table(command);
  words.emplace(words.begin(), "prof");
  std::vector<char*> pointers(words.size() + 1);
  for (size_t i = 0; i < words.size(); ++i) pointers[i] = words[i].data();

  Arguments arguments;
  optind = 0;  // Also forgets an earlier parse.
  while (true) {
    const size_t at = std::max(optind, 1);
    const int code = table.Next(pointers);
    if (code == -1) break;
    if (code == kOperand) {
      arguments.operands.emplace_back(optarg);
      continue;
    }
    const absl::string_view word = absl::string_view(words[at]).substr(0, words[at].find('='));
    const bool is_long = absl::StartsWith(word, "--");
    const Flag* const flag = table.Find(code == '?' || code == ':' ? optopt : code);
    // An abbreviation that worked today would break when a flag is added. And -from is not -f rom.
    if (flag == nullptr || (is_long ? word.substr(2) != flag->name : table.Has(word.substr(1)))) {
      return table.Refuse(word);
    }
    if (code == '?') return Failure(absl::StrCat(word, " takes no value"));
    if (code == ':' || (!flag->value.empty() && *optarg == '\0')) {
      return Failure(absl::StrCat(word, " needs a value: ", flag->value));
    }
    arguments.flags.push_back({flag, flag->value.empty() ? "" : optarg});
  }
  arguments.operands.insert(arguments.operands.end(), words.begin() + optind, words.end());
  return arguments;
}

}  // namespace prof
