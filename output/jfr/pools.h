// Turns definitions into the constant pools of one JFR file.
// Context: allocates; never in a signal handler. Threads: one at a time.
// Readers cache what a key means, so no key is ever given a second meaning, even when ids restart.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "base/hash_map.h"
#include "output/jfr/encoder.h"
#include "output/jfr/metadata.h"
#include "profile/definitions.h"
#include "profile/event.h"

namespace prof::jfr {

// Indexed by FrameType, and by FunctionKind.
inline constexpr absl::string_view kFrameTypeNames[] = {
    "Interpreted", "JIT compiled", "Inlined", "Native", "C++", "Kernel", "C1 compiled"};
inline constexpr absl::string_view kFunctionKindNames[] = {"java", "native", "kernel", "synthetic",
                                                           "class"};

// What async-profiler's files give for functions that are not Java's.
inline constexpr char kNativeDescriptor[] = "()L;";
inline constexpr char kKernelDescriptor[] = "(Lk;)L;";

// STATE_DEFAULT, the only state that jfrconv counts as CPU time.
inline constexpr uint32_t kOnCpuState = 0;
constexpr uint32_t StateKey(ThreadState state) { return static_cast<uint32_t>(state) + 1; }

class Pools {
 public:
  Pools();

  // What follows will be in another chunk, which must define all that it uses.
  void StartChunk();
  // Forgets the ids so far, and frees what was kept for them.
  void RestartIds();
  // What JFR's own types have no field for goes to `events`, dated `ticks`.
  void Define(const Definitions& added, int64_t ticks, Encoder& events);

  // 0, which means null, for an id that was not defined.
  uint32_t StackKey(StackId id) const;
  // Of the class that is the stack's leaf, which JFR has in a field of the event instead.
  uint32_t ClassKey(StackId id) const;
  uint32_t LeafMethodKey(StackId id) const;
  uint32_t ThreadKey(ThreadId id) const;
  uint32_t LabelSetKey(LabelsId id) const;

  bool HasNew() const;
  // Moves the new entries to `out`, as the body of a checkpoint.
  void TakeNew(Encoder& out);

 private:
  struct Pool {
    Type type;
    Encoder entries;
    uint32_t new_count = 0;
    uint32_t last_key = 0;

    template <typename... Fields>
    void AddAs(uint32_t key, const Fields&... fields) {
      entries.Put(key, fields...);
      ++new_count;
    }
    template <typename... Fields>
    uint32_t Add(const Fields&... fields) {
      AddAs(++last_key, fields...);
      return last_key;
    }
  };
  enum PoolIndex : uint8_t {
    kFrameTypes,
    kThreadStates,
    kSymbols,
    kPackages,
    kClasses,
    kMethods,
    kStacks,
    kThreads,
  };

  struct Method {
    uint32_t key = 0;
    uint32_t class_key =
        0;  // Only for a function that stands for a class, which may have no `key`.
    bool marks_truncation = false;
  };
  struct EncodedFrame {
    std::array<char, 16> bytes;  // Three numbers of 32 bits, and the type.
    uint8_t size;                // 0 until it is first needed.
  };
  struct Leaf {
    uint32_t method_key = 0;
    uint32_t class_key = 0;
  };
  // Everything that lasts only until ids restart.
  struct Known {
    HashMap<std::string, uint32_t> symbols;
    HashMap<uint32_t, uint32_t> packages;                         // By name.
    HashMap<std::pair<uint32_t, std::string>, uint32_t> classes;  // By name, build id.
    std::vector<Method> methods;                                  // By FunctionId.
    std::vector<Frame> frames;                                    // By FrameId.
    std::vector<EncodedFrame> encoded_frames;                     // Likewise.
    std::vector<uint32_t> threads;                                // By ThreadId.
    std::vector<Leaf> leaves;                                     // By StackId.
    std::vector<uint32_t> label_sets;                             // By LabelsId.
  };

  uint32_t Symbol(absl::string_view text);
  uint32_t Package(absl::string_view class_name);
  uint32_t Class(const Function& function, int64_t ticks, Encoder& events);
  void DefineMethod(const Function& function, int64_t ticks, Encoder& events);
  uint32_t AddMethod(const Function& function, uint32_t type, int64_t ticks, Encoder& events);
  void DefineStack(std::span<const FrameId> stack, int64_t ticks, Encoder& events);
  EncodedFrame Encode(const Frame& frame, int64_t ticks, Encoder& events);
  uint32_t DefineThread(const Thread& thread);

  std::vector<Pool> pools_;  // By PoolIndex.
  Known known_;
  std::string scratch_;
  uint32_t last_label_set_ = 0;
  uint32_t chunk_ = 0;  // Counts them.
  // The thread that a tid stands for as a key.
  struct TidKey {
    size_t hash;
    uint32_t chunk;  // The last that defined it.
  };
  HashMap<uint32_t, TidKey> tid_keys_;
};

}  // namespace prof::jfr
