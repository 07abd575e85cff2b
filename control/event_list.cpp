#include "control/event_list.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_replace.h>

#include "base/counter_source.h"
#include "control/option_table.h"

namespace prof {

std::string EventList(absl::string_view subject) {
  constexpr size_t kNameColumns = 12;
  std::string text = absl::StrCat("Events for this ", subject, ":\n");
  for (const EventSpec& event : EventSpecs()) {
    absl::StrAppend(&text, "  ", event.name, std::string(kNameColumns - event.name.size(), ' '),
                    absl::StrReplaceAll(event.help, {{"`", ""}}), "\n");
  }
  return text + DescribeCounters();
}

}  // namespace prof
