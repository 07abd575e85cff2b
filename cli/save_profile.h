// Writes a profile where -f and -o say: to files, or else to stdout.
// Context: allocates, and waits on the disk; never in a signal handler.
#pragma once

#include <absl/functional/function_ref.h>

#include <vector>

#include "base/status.h"
#include "cli/command.h"
#include "cli/inputs.h"
#include "output/byte_sink.h"
#include "output/read/reader.h"
#include "output/settings.h"

namespace prof {

// What -o takes: the options that name a format.
std::vector<absl::string_view> FormatOptions();

// What the flags say, if the options that they stand for are valid and the format exists.
StatusOr<OutputSettings> OutputSettingsFrom(const Arguments& arguments);

bool WritesJfr(const OutputSettings& output);

// Whether the format is known and the file can be written, before time is spent on a recording.
Status CheckDestination(const OutputSettings& output, const Terminal& terminal);

// `read` gives the batches to the sink, and nothing is written unless it returns kOk. With neither
// a file nor a format, prints a table of the hottest functions. Says which files it wrote.
// `output.file` is a path, not a pattern; "-" is stdout. None of `inputs` is ever replaced.
ExitCode SaveProfile(const OutputSettings& output, absl::FunctionRef<ExitCode(BatchSink)> read,
                     Terminal& terminal, const Inputs* inputs = nullptr);

// Writes one file in the same way.
Status SaveFile(const std::string& path, absl::FunctionRef<void(ByteSink)> write,
                Terminal& terminal);

}  // namespace prof
