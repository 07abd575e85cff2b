#include "cli/input/coverage.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include "base/text.h"

namespace prof {

std::string DescribeProcess(const Source& source) {
  if (source.pid == 0) return Excerpt(source.program);
  if (source.program.empty()) return absl::StrCat("pid ", source.pid);
  return absl::StrCat(Excerpt(source.program), " (pid ", source.pid, ")");
}

void Coverage::Names::Add(std::string name) {
  constexpr size_t kMostNames = 20;
  if (name.empty() || first_.contains(name)) return;
  has_more_ = first_.size() == kMostNames;
  if (!has_more_) first_.insert(std::move(name));
}

std::string Coverage::Names::List() const {
  if (first_.empty()) return "none";
  return absl::StrCat(absl::StrJoin(first_, ", "), has_more_ ? " and more" : "");
}

void Coverage::Add(const Batch& batch) {
  const auto add_labels = [&](const Labels& labels) {
    for (const auto& [key, value] : labels) labels_.Add(Excerpt(absl::StrCat(key, "=", value)));
  };
  if (batch.start_ns != 0) time_.Widen({batch.start_ns, batch.end_ns});
  if (std::exchange(source_, batch.source) != batch.source) {
    processes_.Add(DescribeProcess(*source_));
    add_labels(source_->labels);
    for (const EngineInfo& engine : source_->engines) events_.Add(SpecOf(engine.kind).name);
  }
  for (const Thread& thread : batch.added.threads) {
    const std::string& name = thread.java_name.empty() ? thread.os_name : thread.java_name;
    threads_.Add(name.empty() && thread.tid != 0 ? absl::StrCat(thread.tid) : Excerpt(name));
  }
  for (const Labels& labels : batch.added.labels) add_labels(labels);
  for (const Sample& sample : batch.samples)
    counts_[static_cast<size_t>(sample.kind)] += sample.count;
}

std::string Coverage::Describe(const Selection& selection) const {
  Names sampled;
  for (size_t kind = 0; kind < kEventKindCount; ++kind) {
    if (counts_[kind] > 0 && kind != static_cast<size_t>(EventKind::kNativeFree)) {
      sampled.Add(kKindSpecs[kind].name);
    }
  }
  std::string text = absl::StrCat(
      "time: ", time_.is_everything() ? "not recorded" : DescribeTimeRange(time_, selection.zone));
  if (source_ == nullptr) return text;
  if (sampled.List() != events_.List())
    absl::StrAppend(&text, "\nevents recorded: ", events_.List());
  absl::StrAppend(&text, "\nevents with samples: ", sampled.List());
  if (!selection.processes.empty()) absl::StrAppend(&text, "\nprocesses: ", processes_.List());
  if (!selection.threads.empty()) absl::StrAppend(&text, "\nthreads: ", threads_.List());
  if (!selection.labels.empty()) absl::StrAppend(&text, "\nlabels: ", labels_.List());
  if (!selection.style.include.empty()) {
    text += "\n--include takes a frame's whole name; for a part of one, write '*part*'";
  }
  return text;
}

}  // namespace prof
