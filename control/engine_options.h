// What the options that choose engines and their rates do to a Draft.
// Context: allocates; never in a signal handler.
#pragma once

#include <absl/strings/string_view.h>

#include <span>

#include "control/option_syntax.h"
#include "control/option_table.h"

namespace prof {

// event=A+B
Applied AddEvents(absl::string_view value, Draft& draft);
// Whether this is the start of UNIT/TERM,TERM/ without its end.
bool IsOpenPmuEvent(absl::string_view text);
// NAME[=RATE], where `event` is the NAME.
Applied AddEventWithRate(absl::string_view event, absl::string_view value, Draft& draft);
// interval=RATE, for draft.interval_event.
Applied SetInterval(absl::string_view value, Draft& draft);
Applied AddEveryEvent(absl::string_view value, Draft& draft);
Applied SetBudget(absl::string_view value, Draft& draft);
Applied AddThreadFilter(absl::string_view value, Draft& draft);

// The event whose rate `interval` is: the first that `event=` names, else cpu.
const EventSpec* FindIntervalEvent(std::span<const OptionItem> items);

// Settles what depends on several options, such as the default engine.
Status SettleEngines(Draft& draft);

}  // namespace prof
