#include "control/parse_options.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "control/engine_options.h"
#include "control/jfr_options.h"
#include "control/option_syntax.h"
#include "control/option_table.h"
#include "control/option_values.h"
#include "control/push_options.h"
#include "control/trigger_options.h"
#include "control/window_options.h"

namespace prof {
namespace {

constexpr size_t kMaxWarnings = 10;

// Empty if there is no likely one.
std::string GuessMeaning(absl::string_view name) {
  if (FindRow(EventSpecs(), name) != nullptr) return absl::StrCat("did you mean event=", name, "?");
  const absl::string_view first_word = name.substr(0, name.find_first_of(" \t;:"));
  if (FindRow(OptionSpecs(), first_word) != nullptr) {
    return "write name=value, with commas between options";
  }
  const absl::string_view without_dashes = absl::ClippedSubstr(name, name.find_first_not_of('-'));
  const absl::string_view nearest = NearestWord(without_dashes, NamesOf(OptionSpecs()));
  return nearest.empty() ? "" : absl::StrCat("did you mean ", nearest, "?");
}

// Of what cannot be an option string at all.
Status CheckWhole(absl::string_view text) {
  if (text.size() > kMaxOptionBytes) {
    return Failure(absl::StrCat("the options are ", text.size(), " bytes long; the limit is ",
                                kMaxOptionBytes));
  }
  if (absl::StrContains(text, '\0') || absl::StartsWith(text, "\xff\xfe") ||
      absl::StartsWith(text, "\xfe\xff")) {
    return Failure("the options hold a NUL byte or UTF-16; write them as UTF-8");
  }
  return OkStatus();
}

// Users write filter=120-127,132 and event=cpu/event=0x3c,umask=1/ with no quotes.
std::vector<OptionItem> JoinLists(const std::vector<OptionItem>& items) {
  std::vector<OptionItem> joined;
  for (const OptionItem& item : items) {
    const bool is_ids = !item.value && item.name.find_first_not_of("0123456789-") == item.name.npos;
    if (is_ids && !joined.empty() && joined.back().name == "filter" && joined.back().value) {
      absl::StrAppend(&*joined.back().value, ",", item.name);
    } else if (!joined.empty() && joined.back().name == "event" &&
               IsOpenPmuEvent(joined.back().value.value_or(""))) {
      absl::StrAppend(&*joined.back().value, ",", item.name, item.value ? "=" : "",
                      item.value.value_or(""));
    } else {
      joined.push_back(item);
    }
  }
  return joined;
}

class OptionParser {
 public:
  ParsedOptions Parse(absl::string_view text) && {
    status_ = CheckWhole(text);
    const bool is_refused_whole = !status_.ok();
    const OptionItem* previous = nullptr;
    const std::vector<OptionItem> items = JoinLists(SplitOptions(text));
    draft_.interval_event = FindIntervalEvent(items);
    for (const OptionItem& item : items) {
      // Even refused text is searched for the options that say how to report that.
      if (const OptionSpec* spec = FindRow(OptionSpecs(), item.name)) {
        Apply(*spec, item);
      } else if (!is_refused_whole && !may_hold_secret_) {
        Explain(item, previous);
      }
      previous = &item;
    }
    SettleAction();
    status_.Update(SettleEngines(draft_));
    status_.Update(SettleWindow(draft_));
    status_.Update(SettlePush(draft_));
    status_.Update(SettleTriggers(draft_));
    status_.Update(SettleJfr(draft_));
    SettleRetention();
    SettleWarnings();
    draft_.config.text = absl::StrJoin(normal_forms_, ",");
    return {std::move(status_), std::move(draft_.config), std::move(draft_.warnings)};
  }

 private:
  void Refuse(const OptionItem& item, absl::string_view cause) {
    // What follows may be the rest of a password that had a comma.
    if (absl::StartsWith(item.name, "push")) {
      may_hold_secret_ = true;
      return status_.Update(Failure(absl::StrCat(item.name, ": ", cause)));
    }
    if (!status_.ok()) return;
    status_ = Failure(absl::StrCat(Excerpt(item.name), item.value ? "=" : "",
                                   Excerpt(item.value.value_or("")), ": ", cause));
  }

  void Apply(const OptionSpec& spec, const OptionItem& item) {
    if (!item.status.ok()) return Refuse(item, item.status.message());
    const std::string value = item.value.value_or("");
    if (value.empty() && absl::StartsWith(spec.form, "=")) {
      return Refuse(item, absl::StrCat("needs a value; write ", spec.name, spec.form));
    }
    const Applied normal = spec.apply(value, draft_);
    if (!normal.ok()) return Refuse(item, normal.status().message());
    normal_forms_.push_back(JoinOption(spec.name, *normal));
    configures_recording_ |= spec.group == OptionGroup::kSampling ||
                             spec.group == OptionGroup::kTiming ||
                             spec.group == OptionGroup::kStacks || spec.group == OptionGroup::kPush;
  }

  // Says why an item that is not in the table does nothing.
  void Explain(const OptionItem& item, const OptionItem* previous) {
    if (const AbsentOption* absent = FindRow(AbsentOptions(), item.name)) {
      const bool is_retired = absent->absence == Absence::kRetired;
      draft_.warnings.push_back(
          absl::StrCat("option \"", item.name,
                       is_retired ? "\" is retired" : "\" has no effect: ", absent->why));
    } else if (previous != nullptr && IsSplitNumber(*previous, item)) {
      RefuseSplitNumber(*previous, item);
    } else {
      const std::string guess = GuessMeaning(item.name);
      draft_.warnings.push_back(absl::StrCat("unknown option \"", Excerpt(item.name), "\"; ",
                                             guess.empty() ? "\"help\" lists them all" : guess));
    }
  }

  // loop=1,5s must not quietly become loop=1.
  static bool IsSplitNumber(const OptionItem& first, const OptionItem& second) {
    const auto is_digit = [](char c) { return absl::ascii_isdigit(c); };
    return FindRow(OptionSpecs(), first.name) != nullptr && first.value && !first.value->empty() &&
           std::all_of(first.value->begin(), first.value->end(), is_digit) && !second.value &&
           !second.name.empty() && is_digit(second.name.front());
  }

  void RefuseSplitNumber(const OptionItem& first, const OptionItem& second) {
    Refuse({first.name, absl::StrCat(*first.value, ",", second.name)},
           "a comma ends the value; write numbers as 1.5 or 1000");
  }

  void SettleAction() {
    Config& config = draft_.config;
    if (config.action != Action::kNone) return;
    const bool dumps = !config.file.empty() || !config.format.empty();
    if (dumps || config.listen) config.action = dumps ? Action::kDump : Action::kListen;
    // JMH repeats the engine's options with each dump, but a dump has no use for a time.
    if (dumps ? config.loop || config.timeout : configures_recording_) {
      draft_.warnings.emplace_back("no action was given, so nothing starts; add \"start\"");
    }
  }

  void SettleRetention() {
    const Config& config = draft_.config;
    if (config.retention == RetentionLimits{} || config.action == Action::kResume) return;
    if (config.action == Action::kStart && (config.loop || !config.file.empty())) return;
    draft_.warnings.emplace_back(
        "keep, maxsize and maxage apply only to a start with file= or loop=");
  }

  void SettleWarnings() {
    std::vector<std::string>& warnings = draft_.warnings;
    if (draft_.config.strict && status_.ok() && !warnings.empty()) {
      status_ = Failure(warnings.front());
      warnings.erase(warnings.begin());
    }
    if (warnings.size() > kMaxWarnings) {
      const size_t left_out = warnings.size() - (kMaxWarnings - 1);
      warnings.resize(kMaxWarnings);
      warnings.back() = absl::StrCat(left_out, " more warnings about the options");
    }
  }

  Draft draft_;
  Status status_;
  std::vector<std::string> normal_forms_;
  bool configures_recording_ = false;
  bool may_hold_secret_ = false;
};

}  // namespace

ParsedOptions ParseOptions(absl::string_view text) { return OptionParser().Parse(text); }

}  // namespace prof
