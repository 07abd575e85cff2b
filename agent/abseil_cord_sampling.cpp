// absl::Status refers to absl::Cord, and that to a sampler which Debian compiles with thread-local
// storage of a kind that cannot link into a shared library. We make no cords, so these definitions,
// which never sample, keep the sampler out of the link.

#if __has_include(<absl/strings/internal/cordz_functions.h>)
#include <absl/strings/internal/cordz_functions.h>
#endif

#ifdef ABSL_INTERNAL_CORDZ_ENABLED

namespace absl {
ABSL_NAMESPACE_BEGIN
namespace cord_internal {

// The types differ between releases.
ABSL_CONST_INIT thread_local decltype(cordz_next_sample) cordz_next_sample{};
decltype(cordz_should_profile_slow()) cordz_should_profile_slow() { return {}; }

}  // namespace cord_internal
ABSL_NAMESPACE_END
}  // namespace absl

#endif
