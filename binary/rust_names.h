// Demangles Rust's symbols, in both of its schemes. Hashes and lifetimes are left out.
// Context: allocates; never in a signal handler. The work is bounded, whatever the symbol.
#pragma once

#include <absl/strings/string_view.h>

#include <optional>
#include <string>

namespace prof {

// Nothing unless `symbol` is Rust's, well formed, and gives at most 16 KiB.
std::optional<std::string> DemangleRust(absl::string_view symbol);

}  // namespace prof
