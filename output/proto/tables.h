// A profile as both pprof and OTLP lay it out: numbered tables of strings, mappings, functions,
// locations and stacks, and samples that refer to them. In every table, entry 0 is empty.
// Context: allocates; never in a signal handler.
#pragma once

#include <absl/strings/string_view.h>

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "base/hash_map.h"
#include "output/proto/part.h"
#include "output/settings.h"
#include "profile/dictionary.h"
#include "profile/profile.h"

namespace prof {

// Code that lies in no library gets a mapping that says what it is. The names are stored in files.
struct SpecialMapping {
  absl::string_view name;
  FunctionKind kind;
  FrameType type;
};
inline constexpr SpecialMapping kSpecialMappings[] = {
    {"[kernel.kallsyms]", FunctionKind::kKernel, FrameType::kKernel},
    {"[java]", FunctionKind::kJava, FrameType::kCompiled},
    {"[java c1]", FunctionKind::kJava, FrameType::kC1},
    {"[java interpreted]", FunctionKind::kJava, FrameType::kInterpreted},
    {"[java inlined]", FunctionKind::kJava, FrameType::kInlined},
    {"[java native]", FunctionKind::kJava, FrameType::kNative},
    {"[java class]", FunctionKind::kClass, FrameType::kNative},
};
// Null if `name` is not one.
const SpecialMapping* SpecialMappingNamed(absl::string_view name);

// By ThreadState.
inline constexpr absl::string_view kStateNames[] = {"running", "blocked", "parked"};

// Numbers distinct runs of numbers.
class RunTable {
 public:
  RunTable() { Intern({}); }
  uint32_t Intern(std::span<const uint32_t> run) { return runs_.Intern(run); }
  std::span<const uint32_t> operator[](uint32_t index) const { return runs_.all().stacks[index]; }
  uint32_t size() const { return runs_.all().stacks.size(); }

 private:
  Dictionary runs_;
};

class ProtoTables {
 public:
  struct Mapping {
    uint32_t file;  // These and the fields of Function index strings().
    uint32_t build_id;
  };
  struct Function {
    uint32_t name;         // As the style spells it.
    uint32_t system_name;  // In full, with its signature.
    uint32_t file;
  };
  struct Line {
    uint32_t function;
    uint32_t number;
  };
  struct Location {
    uint32_t mapping;
    std::vector<Line> lines;  // Those that were inlined come first.
  };

  // Takes the samples of `kinds` that the style's filters keep, and those dropped as [dropped].
  // `part`, if any, must outlive it.
  ProtoTables(const Profile& profile, std::span<const EventKind> kinds, const TextStyle& style,
              const ProtoPart* part = nullptr);

  // In order of key. A key's stack is for LocationsOf(), and its thread may be kNoThread.
  const std::vector<Profile::Row>& rows() const { return rows_; }
  // With the leaf first; valid until the next call. Worked out afresh, since a copy of every stack
  // would double a window's memory.
  std::span<const uint32_t> LocationsOf(uint32_t stack);

  uint32_t stack_count() const { return stacks_.size(); }
  uint32_t mapping_count() const { return mappings_.size(); }
  uint32_t function_count() const { return functions_.size(); }
  uint32_t location_count() const { return locations_.size(); }
  // Not for index 0.
  Mapping mapping(uint32_t index) const;
  Function function(uint32_t index) const;
  Location location(uint32_t index) const;

  // The index of the text, made valid UTF-8.
  uint32_t String(absl::string_view text);
  const std::vector<std::string>& strings() const { return strings_; }

 private:
  struct Stack {
    StackId id;
    uint32_t only_location;  // If not 0, the id does not count.
  };

  void AddProgramMapping(const Profile& profile);
  size_t FramesToKeep(std::span<const FrameId> stack) const;
  uint32_t SyntheticLocation(const std::string& name);
  uint32_t MappingOf(const prof::Function& function, FrameType type);
  uint32_t FunctionOf(const prof::Function& function);
  std::span<const uint32_t> Locate(Stack source);
  uint32_t Intern(Stack source);
  uint32_t StackOf(StackId id);
  uint32_t SyntheticStack(const std::string& name);

  const Definitions& all_;
  const TextStyle style_;
  const ProtoPart* const part_;
  std::vector<Profile::Row> rows_;
  std::vector<std::string> strings_;
  HashMap<std::string, uint32_t> string_indexes_;
  RunTable mappings_;
  RunTable functions_;
  RunTable locations_;  // A mapping, then a function and a number for each line.
  std::vector<Stack> stacks_{1};
  HashMap<uint64_t, uint32_t> stack_by_fingerprint_;
  std::vector<uint32_t> scratch_;
  // By the profile's ids; kUnseen until needed.
  std::vector<uint32_t> function_of_id_;
  std::vector<uint32_t> mapping_of_frame_;
  std::vector<uint32_t> stack_of_id_;
};

// The name that a sample's thread goes by.
const std::string& NameOf(const Thread& thread);
// Whether a kind's samples tell states apart.
bool HasStates(EventKind kind);

}  // namespace prof
