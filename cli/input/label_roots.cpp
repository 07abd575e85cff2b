#include "cli/input/label_roots.h"

#include <absl/strings/str_cat.h>

#include <ranges>
#include <utility>

namespace prof {

void LabelRoots::Apply(Batch& batch) {
  if (batch.restarts_ids) ids_ = {};
  Definitions& added = batch.added;
  for (const Function& function : added.functions)
    ids_.functions.push_back(ids_.dictionary.Intern(function));
  for (Frame frame : added.frames) {
    frame.function = ids_.functions[frame.function];
    ids_.frames.push_back(ids_.dictionary.Intern(frame));
  }
  for (size_t i = 0; i < added.stacks.size(); ++i) ids_.stacks.Add(added.stacks[i]);
  ids_.labels.insert(ids_.labels.end(), added.labels.begin(), added.labels.end());
  ids_.rooted.clear();  // The process's own labels may have changed.
  for (Sample& sample : batch.samples) sample.stack = Root(sample, *batch.source);

  Definitions rooted = ids_.dictionary.TakeNew();
  rooted.threads = std::move(added.threads);
  rooted.labels = std::move(added.labels);
  added = std::move(rooted);
}

StackId LabelRoots::Root(const Sample& sample, const Source& source) {
  const auto [known, is_new] = ids_.rooted.try_emplace({sample.stack, sample.labels});
  if (!is_new) return known->second;
  std::vector<FrameId> stack;
  for (const FrameId frame : ids_.stacks[sample.stack]) stack.push_back(ids_.frames[frame]);
  Labels labels = sample.labels == kNoLabels ? Labels() : ids_.labels[sample.labels];
  labels.insert(source.labels.begin(), source.labels.end());
  for (const std::string& key : std::views::reverse(keys_)) {
    const auto label = labels.find(key);
    stack.push_back(ids_.dictionary.InternSynthetic(
        label != labels.end() ? absl::StrCat("[", key, "=", label->second, "]")
                              : absl::StrCat("[no ", key, "]")));
  }
  return known.value() = ids_.dictionary.Intern(stack);
}

}  // namespace prof
