#include "engines/thread_probe.h"

#include "engines/probe/thread_viewer.h"

namespace prof {

ThreadProbe::ThreadProbe(const EngineContext& context, int signal)
    : context_(context), viewer_(std::make_unique<ThreadViewer>(context, signal)) {}

ThreadProbe::~ThreadProbe() = default;

void ThreadProbe::Sample(pid_t tid, RawSample sample) {
  const ThreadRecord* const thread = context_.threads.Of(tid);
  const SightingPtr sighting = thread != nullptr ? viewer_->Look(*thread, nullptr, {}) : nullptr;
  // The record may have passed to another thread meanwhile.
  if (sighting == nullptr || sighting->tid != tid) {
    return context_.recorder.Record(sample, tid,
                                    [](FrameList& frames) { frames.EndBroken(kThreadEndedFrame); });
  }
  viewer_->Hurry(*sighting);
  viewer_->Record(*sighting, sample);
}

int64_t ThreadProbe::Tend(int64_t now_ns) { return viewer_->Tend(now_ns); }
void ThreadProbe::Flush(int64_t /*now_ns*/) { viewer_->Flush(); }
void ThreadProbe::Stop() { viewer_->Stop(); }

}  // namespace prof
