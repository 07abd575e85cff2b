// CRC-32, which is the same in every run and release. Context: safe anywhere.
#pragma once

#include <absl/strings/string_view.h>

#include <cstdint>

namespace prof {

// Goes on from `so_far`.
uint32_t Checksum(absl::string_view bytes, uint32_t so_far = 0);

}  // namespace prof
