#include "output/read/frame_names.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/numbers.h>
#include <absl/strings/strip.h>

#include <algorithm>
#include <string>
#include <utility>

#include "output/frame_spelling.h"

namespace prof {
namespace {

// A class's name has a capital or a dollar at the start of a part, which Go's packages and the
// paths of libraries seldom do.
bool LooksLikeJava(const Function& function) {
  const auto is_allowed = [](char c) {
    return absl::ascii_isalnum(c) || static_cast<uint8_t>(c) >= 0x80 ||
           absl::StrContains("_$/.+", c);
  };
  const std::string& owner = function.owner;
  if (owner.empty() || owner[0] == '/' || !std::all_of(owner.begin(), owner.end(), is_allowed) ||
      function.name.empty() || absl::ascii_isdigit(function.name[0])) {
    return false;
  }
  for (size_t at = 0; at < owner.size(); ++at) {
    const bool starts_part = at == 0 || owner[at - 1] == '/' || owner[at - 1] == '.';
    if (starts_part && (absl::ascii_isupper(owner[at]) || owner[at] == '$')) return true;
  }
  return false;
}

}  // namespace

Function JavaFunctionNamed(absl::string_view text) {
  const size_t signature = std::min(text.find('('), text.size());
  size_t dot = text.substr(0, signature).rfind('.');
  if (dot == 0) dot = text.npos;
  return {.kind = FunctionKind::kJava,
          .owner = std::string(dot == text.npos ? "" : text.substr(0, dot)),
          .name = std::string(text.substr(dot + 1, signature - (dot + 1))),
          .signature = std::string(text.substr(signature))};
}

ParsedFrame NativeOrSyntheticFrame(absl::string_view name) {
  const bool is_synthetic = absl::StartsWith(name, "[") && absl::EndsWith(name, "]");
  return {{.kind = is_synthetic ? FunctionKind::kSynthetic : FunctionKind::kNative,
           .name = std::string(name)},
          absl::StrContains(name, "::") ? FrameType::kCpp : FrameType::kNative};
}

ParsedFrame ParseFrame(absl::string_view text) {
  std::optional<FrameType> marked;
  for (const FrameType type : {FrameType::kKernel, FrameType::kInterpreted, FrameType::kC1,
                               FrameType::kCompiled, FrameType::kInlined}) {
    const absl::string_view suffix = FrameSuffix(type, {.annotate = true});
    if (text.size() > suffix.size() && absl::ConsumeSuffix(&text, suffix)) {
      marked = type;
      break;
    }
  }
  if (marked == FrameType::kKernel) {
    return {{.kind = FunctionKind::kKernel, .name = std::string(text)}, FrameType::kKernel};
  }
  ParsedFrame frame = NativeOrSyntheticFrame(text);
  Function java = JavaFunctionNamed(text);
  if (LooksLikeJava(java) || (marked && marked != FrameType::kInlined)) {
    java.name += std::exchange(java.signature, {});
    frame.function = std::move(java);
  }
  frame.type = marked.value_or(frame.type);
  frame.is_annotated = marked.has_value();
  return frame;
}

std::optional<Thread> ParseThread(absl::string_view text) {
  constexpr absl::string_view kMark = "tid=";
  const size_t mark = text.rfind(kMark);
  Thread thread;
  if (mark == text.npos || text[0] != '[' ||
      !absl::SimpleAtoi(absl::StripSuffix(text.substr(mark + kMark.size()), "]"), &thread.tid)) {
    return {};
  }
  thread.os_name = std::string(absl::StripSuffix(text.substr(1, mark - 1), " "));
  if (thread == Thread{} || SpellThread(thread) != text) return {};
  return thread;
}

}  // namespace prof
