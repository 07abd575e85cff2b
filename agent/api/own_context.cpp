#include "agent/api/own_context.h"

#include <pthread.h>
#include <unistd.h>

#include <utility>

#include "base/saved_errno.h"
#include "base/thread_local.h"
#include "engines/span_sink.h"
#include "host/gettid.h"

namespace prof {
namespace {

// A platform thread keeps its slot until it ends. A virtual one's end is not seen, so it has one
// only while its context is not empty.
PROF_THREAD_LOCAL ContextSlot* own_slot = nullptr;
constinit pthread_once_t set_up = PTHREAD_ONCE_INIT;
constinit pthread_key_t exit_key = 0;
constinit bool has_exit_key = false;

void ReleaseOwnSlot(void* /*unused*/) {
  if (ContextSlot* const slot = std::exchange(own_slot, nullptr)) {
    slot->Write({});
    ContextsIfUsed()->directory.Release(*slot);
  }
}

// The thread has another tid there.
void MoveSlotInChild() {
  if (own_slot == nullptr) return;
  const ThreadContext context = own_slot->ReadOwn();
  ReleaseOwnSlot(nullptr);
  own_slot = ContextsIfUsed()->directory.Claim(gettid());
  if (own_slot != nullptr) own_slot->Write(context);
}

ContextSlot* ClaimOwnSlot(Contexts& contexts) noexcept {
  const SavedErrno saved_errno;
  pthread_once(&set_up, [] {
    has_exit_key = pthread_key_create(&exit_key, ReleaseOwnSlot) == 0;
    pthread_atfork(nullptr, nullptr, MoveSlotInChild);
  });
  if (!has_exit_key || pthread_setspecific(exit_key, &contexts) != 0) return nullptr;
  return own_slot = contexts.directory.Claim(gettid());
}

ContextSlot* SlotIfAny(int64_t virtual_id) noexcept {
  if (virtual_id == 0) return own_slot;
  const Contexts* const contexts = ContextsIfUsed();
  return contexts != nullptr ? contexts->directory.Find(VirtualOwner(virtual_id)) : nullptr;
}

// Null if there is no room, which is counted.
[[gnu::noinline]] ContextSlot* ClaimSlot(int64_t virtual_id) noexcept {
  Contexts* const contexts = UseContexts();
  if (contexts == nullptr) return nullptr;
  ContextSlot* const slot = virtual_id == 0 ? ClaimOwnSlot(*contexts)
                                            : contexts->directory.Claim(VirtualOwner(virtual_id));
  if (slot == nullptr) contexts->labels.CountOverflow();
  return slot;
}

ContextSlot* SlotToWrite(int64_t virtual_id) noexcept {
  return virtual_id == 0 && own_slot != nullptr ? own_slot : ClaimSlot(virtual_id);
}

void ReleaseIfIdle(int64_t virtual_id, const ContextSlot& slot) noexcept {
  if (virtual_id != 0 && slot.IsEmpty()) ContextsIfUsed()->directory.Release(slot);
}

}  // namespace

ThreadContext OwnContext(int64_t virtual_id) noexcept {
  const ContextSlot* const slot = SlotIfAny(virtual_id);
  return slot != nullptr ? slot->ReadOwn() : ThreadContext{};
}

void SetOwnContext(int64_t virtual_id, const ThreadContext& context) noexcept {
  ContextSlot* const slot =
      context == ThreadContext{} ? SlotIfAny(virtual_id) : SlotToWrite(virtual_id);
  if (slot == nullptr) return;
  slot->Write(context);
  ReleaseIfIdle(virtual_id, *slot);
}

LabelId SetOwnLabel(int64_t virtual_id, LabelId label) noexcept {
  ContextSlot* const slot = label != 0 ? SlotToWrite(virtual_id) : nullptr;
  if (slot == nullptr) return 0;
  if (const std::optional<LabelId> earlier = slot->Replace(label, label)) return *earlier;
  ContextsIfUsed()->labels.CountOverflow();
  return 0;
}

void RestoreOwnLabel(int64_t virtual_id, LabelId label, LabelId earlier) noexcept {
  ContextSlot* const slot = earlier == 0 ? SlotIfAny(virtual_id) : SlotToWrite(virtual_id);
  if (slot == nullptr || label == 0) return;
  slot->Replace(label, earlier);
  ReleaseIfIdle(virtual_id, *slot);
}

void ReportOwnSpan(int64_t virtual_id, LabelId name, int64_t length_ns) noexcept {
  if (name == 0) return;
  ThreadContext context = OwnContext(virtual_id);
  LabelId* const place = context.PlaceFor(name);
  (place != nullptr ? *place : context.labels.back()) = name;
  SpanSink::Report(context, virtual_id, length_ns);
}

}  // namespace prof
