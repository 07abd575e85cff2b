#include "output/checksum.h"

#include <zlib.h>

namespace prof {

uint32_t Checksum(absl::string_view bytes, uint32_t so_far) {
  return crc32_z(so_far, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
}

}  // namespace prof
