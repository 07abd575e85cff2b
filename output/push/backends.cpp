#include "output/push/backends.h"

#include <absl/strings/str_cat.h>

#include <array>

#include "base/random.h"
#include "output/checksum.h"

namespace prof {

const BackendRules& RulesOf(Backend backend) {
  constexpr std::array kRules = {&kPyroscopeRules, &kParcaRules, &kDatadogRules, &kOtlpRules};
  return *kRules[static_cast<size_t>(backend)];
}

Labels WithNames(Labels labels, std::span<const LabelName> names) {
  for (const auto& [ours, theirs] : names) {
    if (auto entry = labels.extract(ours)) labels[theirs] = entry.mapped();
  }
  return labels;
}

bool IsPassingFault(int status) {
  return status == 408 || status == 429 || (status >= 500 && status != 501 && status != 505);
}

std::string IdOf(absl::string_view bytes) {
  uint64_t hash = Checksum(bytes);
  for (const char byte : bytes) hash = (hash ^ static_cast<uint8_t>(byte)) * 0x100000001b3;
  Random bits(hash);
  std::string id = absl::StrCat(absl::Hex(bits.Next(), absl::kZeroPad16),
                                absl::Hex(bits.Next(), absl::kZeroPad16));
  id[12] = '4';  // The version and the variant.
  id[16] = '8';
  for (const size_t at : {20, 16, 12, 8}) id.insert(at, "-");
  return id;
}

}  // namespace prof
