#include "output/read/pprof_stacks.h"

#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/strip.h>

#include <string>

#include "base/text.h"
#include "output/files.h"
#include "output/proto/tables.h"
#include "output/read/frame_names.h"

namespace prof {
namespace {

constexpr size_t kMaxTextBytes = 65536;
constexpr size_t kMaxDepth = 65536;

Status Lacks(absl::string_view what, uint64_t id) {
  return Failure(absl::StrCat("it refers to ", what, " ", id, ", which the file lacks"));
}

ParsedFrame OwnFrame(absl::string_view name, absl::string_view system_name,
                     absl::string_view mapping) {
  const SpecialMapping* special = SpecialMappingNamed(mapping);
  if (special != nullptr) {
    if (special->kind == FunctionKind::kJava)
      return {JavaFunctionNamed(system_name), special->type};
    Function function{.kind = special->kind};
    (special->kind == FunctionKind::kClass ? function.owner : function.name) =
        std::string(system_name);
    return {std::move(function), special->type};
  }
  // The name is printable, and may have its library before it. The system name adds the signature.
  absl::ConsumePrefix(&name, ToPrintable(absl::StrCat(mapping, "`")));
  const std::string whole = ToPrintable(system_name);
  absl::string_view signature = whole;
  if (!absl::ConsumePrefix(&signature, name) || !absl::ConsumeSuffix(&system_name, signature)) {
    signature = "";
  }
  ParsedFrame frame = NativeOrSyntheticFrame(system_name);
  frame.function.signature = std::string(signature);
  if (!frame.function.signature.empty()) frame.type = FrameType::kCpp;
  return frame;
}

ParsedFrame ForeignFrame(absl::string_view name, absl::string_view mapping) {
  if (absl::StartsWith(mapping, "[kernel")) {
    return {{.kind = FunctionKind::kKernel, .name = std::string(name)}, FrameType::kKernel};
  }
  return NativeOrSyntheticFrame(name);
}

}  // namespace

absl::string_view PprofStrings::operator[](uint64_t index) const {
  if (index >= strings_.size()) return "";
  const absl::string_view text = strings_[index].substr(0, kMaxTextBytes);
  return budget_.Spend(text.size()) ? text : "";
}

Frame PprofStacks::FrameOf(const PprofMessage::Function& function,
                           const PprofMessage::Mapping& mapping, uint64_t address) {
  const absl::string_view path = strings_[mapping.file];
  const absl::string_view library = is_ours_ ? path : BaseNameOf(path);
  const absl::string_view system_name = strings_[function.system_name];
  std::string name(strings_[function.name]);
  if (name.empty()) name = std::string(system_name);
  if (name.empty()) {
    name = library.empty()
               ? absl::StrCat("0x", absl::Hex(address))
               : absl::StrCat(library, "+0x", absl::Hex(address - mapping.start + mapping.offset));
  }
  ParsedFrame parsed = is_ours_ && !system_name.empty() ? OwnFrame(name, system_name, library)
                                                        : ForeignFrame(name, library);
  if (!library.empty() && parsed.function.kind == FunctionKind::kSynthetic) {
    parsed.function.kind = FunctionKind::kNative;
  }
  if (parsed.function.kind == FunctionKind::kNative) {
    parsed.function.owner = std::string(library);
    parsed.function.build_id = std::string(strings_[mapping.build_id]);
  }
  parsed.function.file = std::string(strings_[function.file]);
  budget_.Spend(2 * sizeof(Function));
  return {.function = dictionary_.Intern(parsed.function), .type = parsed.type};
}

StatusOr<std::vector<FrameId>> PprofStacks::FramesOf(uint64_t location_id) {
  const auto found = message_.locations.find(location_id);
  if (found == message_.locations.end()) return Lacks("location", location_id);
  const PprofMessage::Location& location = found->second;
  const auto mapped = message_.mappings.find(location.mapping);
  const auto mapping = mapped == message_.mappings.end() ? PprofMessage::Mapping{} : mapped->second;
  if (!budget_.Spend((location.lines.size() + 1) * 4 * sizeof(Frame))) return budget_.Refusal();
  if (location.lines.empty()) {
    return std::vector{dictionary_.Intern(FrameOf({}, mapping, location.address))};
  }

  std::vector<FrameId> frames;
  for (const PprofMessage::Line& line : location.lines) {
    const auto entry = message_.functions.find(line.function);
    if (entry == message_.functions.end()) return Lacks("function", line.function);
    const PprofMessage::Function& function = entry->second;
    if (!strings_.Has(function.name)) return Lacks("string", function.name);
    const auto [known, is_new] =
        frame_by_function_and_mapping_.try_emplace({line.function, location.mapping});
    // A function without a name is named after each address.
    if (is_new || (function.name == 0 && function.system_name == 0)) {
      known.value() = FrameOf(function, mapping, location.address);
    }
    Frame frame = known->second;
    frame.line = line.number <= UINT32_MAX ? line.number : 0;
    if (&line != &location.lines.back() && frame.type != FrameType::kKernel) {
      frame.type = FrameType::kInlined;
    }
    frames.push_back(dictionary_.Intern(frame));
    if (budget_.is_overspent()) return budget_.Refusal();
  }
  return frames;
}

StatusOr<StackId> PprofStacks::StackOf(std::span<const uint64_t> locations) {
  stack_.clear();
  for (const uint64_t location : locations) {
    auto known = frames_by_location_.find(location);
    if (known == frames_by_location_.end()) {
      StatusOr<std::vector<FrameId>> frames = FramesOf(location);
      if (!frames.ok()) return frames.status();
      known = frames_by_location_.emplace(location, *std::move(frames)).first;
    }
    const std::vector<FrameId>& frames = known->second;
    if (!budget_.Spend(frames.size() * sizeof(FrameId))) return budget_.Refusal();
    if (stack_.size() + frames.size() > kMaxDepth) {
      return Failure(absl::StrCat("it is deeper than the limit of ", kMaxDepth, " frames"));
    }
    stack_.insert(stack_.end(), frames.begin(), frames.end());
  }
  return dictionary_.Intern(stack_);
}

}  // namespace prof
