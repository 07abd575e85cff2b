// The hooks on the allocator. They stay for good, and pass calls through while no sampler is on.
// Context: never in a signal handler or hook. Threads: one at a time.
#pragma once

#include <memory>

#include "base/status.h"
#include "engines/alloc/native_sampler.h"
#include "engines/alloc/native_survey.h"

namespace prof {

// Only the first call in a process installs anything; later ones repeat its answer.
Status HookAllocator(const AllocatorSurvey& survey);

// Makes a sampler, which sees every thread's next allocation. There can be one at a time.
std::unique_ptr<NativeSampler> StartNativeSampler(const NativeAllocSettings& settings,
                                                  const EngineContext& context);
void SlowDownNativeSampler(NativeSampler& sampler, uint32_t factor);
// On return no hook uses the sampler.
void StopNativeSampler();

}  // namespace prof
