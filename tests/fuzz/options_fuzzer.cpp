// Fuzzes the option parser, whose messages must each be one line that is safe to show.

#include <cstdint>
#include <cstdlib>
#include <string>

#include "base/text.h"
#include "control/parse_options.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  prof::ParsedOptions parsed = prof::ParseOptions({reinterpret_cast<const char*>(data), size});
  if (!parsed.status.ok()) parsed.warnings.push_back(parsed.status.message());
  for (const std::string& message : parsed.warnings) {
    if (message.empty() || prof::ToPrintable(message) != message) std::abort();
  }
  return 0;
}
