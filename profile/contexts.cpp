#include "profile/contexts.h"

#include <absl/strings/str_cat.h>

#include <memory>
#include <utility>

#include "base/text.h"

namespace prof {
namespace {

constinit std::atomic<Contexts*> the_contexts{nullptr};

[[gnu::noinline]] Contexts* MakeContexts() noexcept {
  try {
    auto made = std::make_unique<Contexts>();
    Contexts* known = nullptr;
    return the_contexts.compare_exchange_strong(known, made.get()) ? made.release() : known;
  } catch (const std::bad_alloc&) {
    return nullptr;
  }
}

}  // namespace

LabelId Contexts::Set(ThreadContext& context, LabelId label) noexcept {
  if (label == 0) return 0;
  if (LabelId* const place = context.PlaceFor(label)) return std::exchange(*place, label);
  labels.CountOverflow();
  return 0;
}

Labels Contexts::Spell(const ThreadContext& context) const {
  Labels spelled;
  for (const LabelId id : context.labels) {
    if (!labels.KeyOf(id).empty())
      spelled[ToValidUtf8(labels.KeyOf(id))] = ToValidUtf8(labels.ValueOf(id));
  }
  const auto hex = [&](size_t part) { return absl::Hex(context.ids[part], absl::kZeroPad16); };
  if ((context.ids[0] | context.ids[1]) != 0) spelled[kTraceIdLabel] = absl::StrCat(hex(0), hex(1));
  if (context.ids[2] != 0) spelled[kSpanIdLabel] = absl::StrCat(hex(2));
  return spelled;
}

Contexts* ContextsIfUsed() noexcept { return the_contexts.load(std::memory_order_acquire); }

Contexts* UseContexts() noexcept {
  Contexts* const known = ContextsIfUsed();
  return known != nullptr ? known : MakeContexts();
}

}  // namespace prof
