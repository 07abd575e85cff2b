// Takes spelled frames and threads apart again, such that output/frame_spelling.h gives the same
// text back. Context: allocates; never in a signal handler.
#pragma once

#include <absl/strings/string_view.h>

#include <optional>

#include "profile/definitions.h"

namespace prof {

struct ParsedFrame {
  Function function;
  FrameType type = FrameType::kNative;
  bool is_annotated = false;  // It has a suffix that only `ann` writes.
};

// A signature stays in the name. Whether a frame is Java's is a guess from its looks.
ParsedFrame ParseFrame(absl::string_view text);

// For a name that is known to be neither Java's nor the kernel's.
ParsedFrame NativeOrSyntheticFrame(absl::string_view name);

// "a/b/C.run(I)V" has the class "a/b/C". Without a dot, there is none.
Function JavaFunctionNamed(absl::string_view text);

// "[main tid=4242]"
std::optional<Thread> ParseThread(absl::string_view text);

}  // namespace prof
