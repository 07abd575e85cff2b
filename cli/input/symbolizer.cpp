#include "cli/input/symbolizer.h"

#include <absl/strings/numbers.h>
#include <absl/strings/strip.h>

#include <utility>

#include "base/text.h"
#include "binary/demangle.h"

namespace prof {
namespace {

// From a name such as "libfoo.so+0x1a20"; otherwise 0.
uint64_t StartOfNameless(const Function& function) {
  absl::string_view name = function.name;
  uint64_t start = 0;
  return absl::ConsumePrefix(&name, function.owner) && absl::ConsumePrefix(&name, "+0x") &&
                 absl::SimpleHexAtoi(name, &start)
             ? start
             : 0;
}

}  // namespace

void Symbolizer::Apply(Batch& batch) {
  if (batch.restarts_ids) {
    dictionary_ = Dictionary();
    functions_.clear();
    frames_.clear();
    stacks_.clear();
  }
  Definitions& added = batch.added;
  functions_.insert(functions_.end(), added.functions.begin(), added.functions.end());
  for (const Frame& frame : added.frames) frames_.push_back(Expand(frame));
  std::vector<FrameId> stack;
  for (size_t i = 0; i < added.stacks.size(); ++i) {
    stack.clear();
    for (const FrameId id : added.stacks[i])
      stack.insert(stack.end(), frames_[id].begin(), frames_[id].end());
    stacks_.push_back(dictionary_.Intern(stack));
  }
  for (Sample& sample : batch.samples) sample.stack = stacks_[sample.stack];

  Definitions named = dictionary_.TakeNew();
  named.threads = std::move(added.threads);
  named.labels = std::move(added.labels);
  added = std::move(named);
}

std::vector<FrameId> Symbolizer::Expand(Frame frame) {
  const Function& original = functions_[frame.function];
  const uint64_t start = StartOfNameless(original);
  std::vector<SourceFrame> found;
  if (original.kind == FunctionKind::kNative && store_.Has(original.build_id)) {
    if (frame.position != 0) {
      found = store_.FramesAt(original.build_id, frame.position, log_);
    } else if (start != 0) {
      // A format of totals tells only which function it was.
      found = store_.FramesAt(original.build_id, start, log_);
      if (!found.empty()) found = {{found.back().symbol}};
    }
  } else if (start != 0 && !original.build_id.empty()) {
    store_.ReportMissing(original.owner, original.build_id, log_);
  }
  if (found.empty()) {
    frame.function = dictionary_.Intern(original);
    return {dictionary_.Intern(frame)};
  }

  std::vector<FrameId> ids;
  for (const SourceFrame& source : found) {
    const bool is_inlined = &source != &found.back();
    if (is_inlined && source.symbol.empty()) continue;
    Function function = original;
    function.file = ToValidUtf8(source.file);
    FrameType type = frame.type;
    if (is_inlined || (start != 0 && !source.symbol.empty())) {
      FunctionName name = Demangle(source.symbol);
      function.name = std::move(name.name);
      function.signature = std::move(name.signature);
      type = name.is_cpp ? FrameType::kCpp : FrameType::kNative;
    }
    // With no position left, a second conversion adds nothing twice. One without lines keeps it.
    const uint32_t position = found.size() == 1 && source.line == 0 ? frame.position : 0;
    ids.push_back(dictionary_.Intern(Frame{dictionary_.Intern(function), source.line, position,
                                           is_inlined ? FrameType::kInlined : type}));
  }
  return ids;
}

}  // namespace prof
