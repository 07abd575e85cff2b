#include "output/proto/tables.h"

#include <absl/strings/str_cat.h>

#include <algorithm>
#include <array>

#include "base/text.h"
#include "output/frame_spelling.h"
#include "output/spelled_stacks.h"
#include "profile/idle_stacks.h"

namespace prof {
namespace {

constexpr uint32_t kUnseen = UINT32_MAX;

std::string SystemNameOf(const Function& function) {
  if (function.kind == FunctionKind::kClass) return function.owner;
  const bool has_class = function.kind == FunctionKind::kJava && !function.owner.empty();
  return absl::StrCat(has_class ? function.owner : "", has_class ? "." : "", function.name,
                      function.signature);
}

// A location's lines share its mapping.
bool CanInline(const Function& callee, const Function& caller) {
  return callee.kind == caller.kind &&
         (callee.kind == FunctionKind::kJava || callee.owner == caller.owner);
}

// Rows that differ only in what these formats lack, such as bytecode indexes, become one.
void MergeAlike(std::vector<Profile::Row>& rows) {
  std::stable_sort(rows.begin(), rows.end(),
                   [](const auto& left, const auto& right) { return left.key < right.key; });
  size_t kept = 0;
  for (const Profile::Row& row : rows) {
    if (kept == 0 || rows[kept - 1].key != row.key) {
      rows[kept++] = row;
      continue;
    }
    rows[kept - 1].count += row.count;
    rows[kept - 1].weight += row.weight;
    rows[kept - 1].occurrences += row.occurrences;
  }
  rows.resize(kept);
}

}  // namespace

const SpecialMapping* SpecialMappingNamed(absl::string_view name) {
  for (const SpecialMapping& mapping : kSpecialMappings) {
    if (mapping.name == name) return &mapping;
  }
  return nullptr;
}

ProtoTables::ProtoTables(const Profile& profile, std::span<const EventKind> kinds,
                         const TextStyle& style, const ProtoPart* part)
    : all_(profile.definitions()),
      style_(style),
      part_(part),
      function_of_id_(all_.functions.size(), kUnseen),
      mapping_of_frame_(all_.frames.size(), kUnseen),
      stack_of_id_(all_.stacks.size(), kUnseen) {
  String("");
  AddProgramMapping(profile);
  TextStyle of_kind = style;
  size_t rows_seen = 0;
  const auto is_in_part = [&](const Profile::Row& row) {
    if (row.key.process != part->process) return false;
    const size_t index = rows_seen++;
    return index >= part->first_row && index < part->end_row;
  };
  for (const EventKind kind : kinds) {
    of_kind.event = kind;
    ForEachKeptRow(profile, of_kind, [&](const Profile::Row& row, bool is_idle) {
      if (part != nullptr && !is_in_part(row)) return;
      Profile::Key& key = rows_.emplace_back(row).key;
      key.stack = is_idle ? SyntheticStack(kIdleFrame) : StackOf(key.stack);
      if (is_idle) key.thread = kNoThread;
    });
    for (uint32_t process = 0; process < profile.processes().size(); ++process) {
      const Tally& tally = profile.processes()[process].tallies[static_cast<size_t>(kind)];
      if (tally.dropped == 0) continue;
      if (part != nullptr && (process != part->process || part->first_row > 0)) continue;
      rows_.push_back({{kind, process, SyntheticStack(kDroppedFrame), kNoThread},
                       tally.dropped,
                       tally.dropped_weight});
    }
  }
  MergeAlike(rows_);
}

// Readers take the first mapping for the program.
void ProtoTables::AddProgramMapping(const Profile& profile) {
  if (profile.processes().empty()) return;
  const std::string& program =
      profile.processes()[part_ != nullptr ? part_->process : 0].source->program;
  if (program.empty()) return;
  const auto own = std::find_if(all_.functions.begin(), all_.functions.end(), [&](const auto& f) {
    return f.kind == FunctionKind::kNative && f.owner == program;
  });
  mappings_.Intern(
      std::array{String(program), own == all_.functions.end() ? 0 : String(own->build_id)});
}

uint32_t ProtoTables::String(absl::string_view text) {
  const auto [entry, is_new] = string_indexes_.try_emplace(
      part_ != nullptr ? ToValidUtf8(text, part_->most_text_bytes) : ToValidUtf8(text),
      strings_.size());
  if (is_new) strings_.push_back(entry->first);
  return entry->second;
}

uint32_t ProtoTables::MappingOf(const prof::Function& function, FrameType type) {
  for (const SpecialMapping& special : kSpecialMappings) {
    if (special.kind == function.kind &&
        (special.type == type || special.kind != FunctionKind::kJava)) {
      return mappings_.Intern(std::array{String(special.name), uint32_t{0}});
    }
  }
  if (function.kind != FunctionKind::kNative || function.owner.empty()) return 0;
  return mappings_.Intern(std::array{String(function.owner), String(function.build_id)});
}

uint32_t ProtoTables::FunctionOf(const prof::Function& function) {
  return functions_.Intern(std::array{String(SpellFunction(function, style_)),
                                      String(SystemNameOf(function)), String(function.file)});
}

std::span<const uint32_t> ProtoTables::LocationsOf(uint32_t stack) {
  return Locate(stacks_[stack]);
}

std::span<const uint32_t> ProtoTables::Locate(Stack source) {
  if (source.only_location != 0) return scratch_ = {source.only_location};
  const std::span<const FrameId> whole = all_.stacks[source.id];
  const std::span<const FrameId> stack = whole.first(FramesToKeep(whole));
  scratch_.clear();
  std::vector<uint32_t> location(1);
  for (size_t i = 0; i < stack.size(); ++i) {
    const Frame& frame = all_.frames[stack[i]];
    const prof::Function& function = all_.functions[frame.function];
    uint32_t& function_index = function_of_id_[frame.function];
    if (function_index == kUnseen) function_index = FunctionOf(function);
    location.push_back(function_index);
    location.push_back(frame.line);
    if (frame.type == FrameType::kInlined && i + 1 < stack.size() &&
        CanInline(function, all_.functions[all_.frames[stack[i + 1]].function])) {
      continue;
    }
    uint32_t& mapping = mapping_of_frame_[stack[i]];
    if (mapping == kUnseen) mapping = MappingOf(function, frame.type);
    location[0] = mapping;
    scratch_.push_back(locations_.Intern(location));
    location.resize(1);
  }
  if (stack.size() < whole.size()) scratch_.push_back(SyntheticLocation(kTruncatedFrame));
  return scratch_;
}

size_t ProtoTables::FramesToKeep(std::span<const FrameId> stack) const {
  if (part_ == nullptr) return stack.size();
  const size_t most = stack.size() > part_->most_frames ? part_->most_frames - 1 : stack.size();
  size_t bytes = 0;
  for (size_t kept = 0; kept < most; ++kept) {
    const prof::Function& function = all_.functions[all_.frames[stack[kept]].function];
    const size_t name = function.owner.size() + function.name.size() + function.signature.size();
    // It is there twice: as it is spelled, and in full.
    bytes += 2 * std::min(name, part_->most_text_bytes) + function.file.size();
    if (bytes > part_->most_stack_bytes) return kept;
  }
  return most;
}

uint32_t ProtoTables::Intern(Stack source) {
  const std::span<const uint32_t> locations = Locate(source);
  const uint64_t fingerprint = std::hash<std::string_view>()(
      {reinterpret_cast<const char*>(locations.data()), locations.size_bytes()});
  const auto [known, is_new] = stack_by_fingerprint_.try_emplace(fingerprint, stacks_.size());
  if (is_new) stacks_.push_back(source);
  return known->second;
}

uint32_t ProtoTables::StackOf(StackId id) {
  uint32_t& index = stack_of_id_[id];
  if (index == kUnseen)
    index = all_.stacks[id].empty() ? SyntheticStack(kNoStackFrame) : Intern({id, 0});
  return index;
}

uint32_t ProtoTables::SyntheticLocation(const std::string& name) {
  return locations_.Intern(std::array{uint32_t{0}, FunctionOf({.name = name}), uint32_t{0}});
}

uint32_t ProtoTables::SyntheticStack(const std::string& name) {
  return Intern({0, SyntheticLocation(name)});
}

ProtoTables::Mapping ProtoTables::mapping(uint32_t index) const {
  return {mappings_[index][0], mappings_[index][1]};
}

ProtoTables::Function ProtoTables::function(uint32_t index) const {
  return {functions_[index][0], functions_[index][1], functions_[index][2]};
}

ProtoTables::Location ProtoTables::location(uint32_t index) const {
  const std::span<const uint32_t> run = locations_[index];
  Location location{.mapping = run[0]};
  for (size_t i = 1; i < run.size(); i += 2) location.lines.push_back({run[i], run[i + 1]});
  return location;
}

const std::string& NameOf(const Thread& thread) {
  return thread.java_name.empty() ? thread.os_name : thread.java_name;
}

bool HasStates(EventKind kind) {
  return kind == EventKind::kWall || SpecOf(kind).engine == EventKind::kLock ||
         SpecOf(kind).engine == EventKind::kNativeLock;
}

}  // namespace prof
