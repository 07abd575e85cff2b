#include "agent/thread_dump.h"

#include <absl/strings/match.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>
#include <sys/syscall.h>

#include <algorithm>
#include <map>
#include <vector>

#include "agent/java_waits.h"
#include "agent/settings.h"
#include "base/text.h"
#include "engines/lock/native_lock_state.h"
#include "engines/probe/thread_viewer.h"
#include "host/own_thread.h"
#include "host/proc_files.h"
#include "host/virtual_threads.h"
#include "output/frame_spelling.h"
#include "profile/contexts.h"
#include "stacks/frame_namer.h"

namespace prof {
namespace {

constexpr int64_t kLongestWait = 500 * kMillisecond;  // For the stacks of running threads.
constexpr size_t kMostVirtualThreads = 10'000;
constexpr size_t kNamesPerGroup = 8;

// Who has the mutex, if that is what the thread waits for. glibc then waits for the value 2.
pid_t OwnerOfFutex([[maybe_unused]] pid_t tid) {
#ifdef __GLIBC__
  const std::string line = ReadThreadFile(tid, "syscall").value_or("");
  const std::vector<absl::string_view> words = absl::StrSplit(line, ' ');
  uintptr_t address = 0;
  if (words.size() < 4 || words[0] != absl::StrCat(SYS_futex) || words[3] != "0x2" ||
      !absl::SimpleHexAtoi(words[1], &address))
    return 0;
  return MutexOwner(address);
#else
  return 0;  // musl's waits do not show that they are for a mutex.
#endif
}

class ThreadDump {
 public:
  ThreadDump(Host& host, const Config& config, Log& log)
      : host_(host),
        walker_(host.modules, host.jvm, WalkSettingsFor(config), log),
        context_{host.threads, host.modules, host.jvm,
                 recorder_,    viewer_,      tickets_,
                 wakeup_,      log,          static_cast<uint64_t>(EpochNanos()),
                 costs_},
        viewer_(context_, config.signal, StackCatcher::kForDump) {}

  std::string Take() {
    host_.modules.Refresh();
    walker_.Update();
    WithPrivateDescriptors([this] { LookAtPlatformThreads(); });
    host_.jvm.WithJni([this](jvmtiEnv& jvmti, JNIEnv& jni) { AskJvm(jvmti, jni); });
    for (const Seen& seen : seen_) AddPlatformThread(seen);
    return Print();
  }

 private:
  struct Seen {
    SightingPtr sighting;
    pid_t futex_owner;
  };
  struct Group {
    double count = 0;
    std::vector<std::string> names;
  };

  void LookAtPlatformThreads() {
    ThreadRegistry& threads = host_.threads;
    threads.Scan();
    for (uint32_t index = 1; index < threads.index_limit(); ++index) {
      SightingPtr sighting = viewer_.Look(threads.At(index), nullptr, {});
      if (sighting == nullptr) continue;
      threads.At(index).NoteSampled();
      seen_.push_back({sighting, OwnerOfFutex(sighting->tid)});
    }
    threads.RefreshNames();
    const auto is_awaited = [](const Seen& seen) { return seen.sighting->stack == nullptr; };
    for (const int64_t end_ns = MonotonicNanos() + kLongestWait;
         MonotonicNanos() < end_ns && std::ranges::any_of(seen_, is_awaited);) {
      wakeup_.WaitUntil(MonotonicNanos() + 10 * kMillisecond);
      viewer_.Tend(MonotonicNanos());
    }
    viewer_.Flush();
    viewer_.Stop();
  }

  void AskJvm(jvmtiEnv& jvmti, JNIEnv& jni) {
    std::vector<jlong> ids;
    for (const Seen& seen : seen_) {
      if (const int64_t id = host_.threads.Describe(seen.sighting->tid).java_id; id > 0)
        ids.push_back(id);
    }
    java_locks_ = AwaitedLocks(jni, ids);
    if (host_.jvm.virtual_layout() == nullptr) return;
    VirtualThreadList list(jvmti, jni);
    if (!list.IsInUse()) return;
    Random random(context_.seed);
    std::vector<RawFrame> storage(kMaxKeptFrames);
    const Status status = list.VisitSome(kMostVirtualThreads, random, [&](const auto& unmounted) {
      FrameList frames(storage);
      AddUnmountedFrames(jvmti, unmounted.thread, frames);
      if (frames.truncated()) frames.EndBroken(kTruncatedFrame);
      Add(unmounted.is_runnable ? "runnable, virtual" : "blocked, virtual",
          AwaitedByParked(jni, unmounted.thread), Spell(frames.frames()),
          NameOfThread(jni, unmounted.thread), recorder_.WorkOfUnmounted(unmounted.id).context,
          unmounted.stands_for);
      if (unmounted.stands_for > 1)
        note_ = "The numbers of virtual threads are estimates from a random subset.\n";
    });
    if (!status.ok())
      absl::StrAppend(&note_, "Some virtual threads are missing: ", status.message(), ".\n");
  }

  std::string NameOf(pid_t tid) const {
    const ThreadNames names = host_.threads.Describe(tid);
    return absl::StrCat(names.java_name.empty() ? names.os_name : names.java_name, " (tid ", tid,
                        ")");
  }

  void AddPlatformThread(const Seen& seen) {
    const Sighting& sighting = *seen.sighting;
    std::string stack = Spell(sighting.stack->frames);
    if (sighting.stack->truncated) absl::StrAppend(&stack, "    ", kTruncatedFrame, "\n");
    std::string lock = java_locks_[host_.threads.Describe(sighting.tid).java_id];
    if (lock.empty() && host_.threads.Of(seen.futex_owner) != nullptr &&
        absl::StrContains(stack, "pthread_mutex_")) {
      lock = absl::StrCat("a mutex, held by ", NameOf(seen.futex_owner));
    }
    const int64_t virtual_id = sighting.work.virtual_id;
    Add(absl::StrCat(sighting.state == ThreadState::kRunning ? "running" : "blocked",
                     virtual_id != 0 ? ", virtual" : ""),
        lock, stack,
        absl::StrCat(virtual_id != 0 ? absl::StrCat("virtual-", virtual_id, " on ") : "",
                     NameOf(sighting.tid)),
        sighting.work.context, 1);
  }

  std::string Spell(std::span<const RawFrame> frames) {
    std::vector<FrameId> ids;
    namer_.Name(frames, dictionary_, ids);
    std::string text;
    for (const FrameId id : ids) {
      const Frame& frame = dictionary_.all().frames[id];
      absl::StrAppend(&text, "    ",
                      SpellFunction(dictionary_.all().functions[frame.function], {.dotted = true}),
                      frame.line != 0 ? absl::StrCat(":", frame.line) : "", "\n");
    }
    return text;
  }

  void Add(absl::string_view state, const std::string& lock, const std::string& stack,
           std::string name, const ThreadContext& context, double count) {
    Group& group = groups_[{
        absl::StrCat(state, lock.empty() ? "" : ", waiting for ", ToPrintable(lock)), stack}];
    group.count += count;
    if (group.names.size() == kNamesPerGroup) return;
    if (context != ThreadContext{})
      absl::StrAppend(
          &name, " {",
          absl::StrJoin(ContextsIfUsed()->Spell(context), ", ", absl::PairFormatter("=")), "}");
    group.names.push_back(ToPrintable(name));
  }

  std::string Print() const {
    std::vector<const Groups::value_type*> order;
    double total = 0;
    for (const auto& entry : groups_) {
      order.push_back(&entry);
      total += entry.second.count;
    }
    std::ranges::stable_sort(order, std::greater(),
                             [](const auto* entry) { return entry->second.count; });
    const auto threads = [](int64_t count) {
      return absl::StrCat(count, count == 1 ? " thread" : " threads");
    };
    std::string text = absl::StrCat(threads(std::llround(total)), "\n", note_);
    for (const auto* entry : order) {
      const auto& [what, group] = *entry;
      const int64_t count = std::llround(group.count);
      absl::StrAppend(&text, "\n", threads(count), ": ", what.first, "\n  ",
                      absl::StrJoin(group.names, "\n  "), "\n");
      if (count > std::ssize(group.names))
        absl::StrAppend(&text, "  and ", count - std::ssize(group.names), " more\n");
      text += what.second;
    }
    return text;
  }

  // By state and stack.
  using Groups = std::map<std::pair<std::string, std::string>, Group>;

  Host& host_;
  // What a viewer needs in order to look. Nothing is recorded.
  Wakeup wakeup_;
  CostMeter costs_;
  SampleBuffer buffer_{0, 0, wakeup_};
  StackWalker walker_;
  SampleRecorder recorder_{buffer_, walker_, host_.threads};
  LiveTickets tickets_{1};
  const EngineContext context_;
  ThreadViewer viewer_;

  FrameNamer namer_{host_.modules, host_.jvm};
  Dictionary dictionary_;
  std::vector<Seen> seen_;
  std::map<int64_t, std::string> java_locks_;
  Groups groups_;
  std::string note_;
};

}  // namespace

std::string DumpThreads(Host& host, const Config& config, Log& log) {
  return std::make_unique<ThreadDump>(host, config, log)->Take();
}

}  // namespace prof
