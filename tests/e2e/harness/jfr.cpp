#include "tests/e2e/harness/jfr.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>

#include <cstdio>
#include <ctime>
#include <stdexcept>
#include <utility>

namespace prof {
namespace {

std::string RunJfr(const Jdk& jdk, const Words& arguments) {
  Outcome outcome = Run(TempFolder(), jdk.Tool("jfr", arguments));
  if (outcome.status != 0 || !outcome.err.empty()) {
    throw std::runtime_error("jfr cannot read " + arguments.back() + ": " + outcome.err);
  }
  return std::move(outcome.out);
}

// "pkg.Class.method(int) line: 12" becomes "pkg.Class.method:12".
std::string ParseFrame(const std::string& text) {
  const std::string marker = "line: ";
  const size_t line = text.rfind(marker);
  const int number = line == std::string::npos ? 0 : std::stoi(text.substr(line + marker.size()));
  return text.substr(0, text.rfind('(')) + ":" + std::to_string(number);
}

std::string Unquoted(const std::string& text) {
  const bool quoted = text.size() >= 2 && text.front() == '"' && text.back() == '"';
  return quoted ? text.substr(1, text.size() - 2) : text;
}

}  // namespace

JfrSummary SummarizeJfr(const Jdk& jdk, const std::string& path) {
  const std::string text = RunJfr(jdk, {"summary", path});
  const auto after = [&](const std::string& label) {
    const size_t at = text.find(" " + label + " ");
    if (at == std::string::npos) throw std::runtime_error("jfr summary shows no " + label);
    return text.substr(at + label.size() + 2);
  };
  tm start{};
  strptime(after("Start:").c_str(), "%Y-%m-%d %H:%M:%S", &start);
  return {static_cast<double>(timegm(&start)), std::stod(after("Duration:")),
          std::stod(after(kCpuSample))};
}

JfrFile::JfrFile(const Jdk& jdk, const std::string& path) {
  const std::string text = RunJfr(jdk, {"print", "--stack-depth", "64", path});
  bool in_stack = false;
  for (const absl::string_view raw : absl::StrSplit(text, '\n', absl::SkipWhitespace())) {
    const std::string line(absl::StripAsciiWhitespace(raw));
    if (raw.front() != ' ' && line.ends_with(" {")) {
      events_.push_back({.type = line.substr(0, line.size() - 2)});
    } else if (events_.empty()) {
      throw std::runtime_error("unexpected output from jfr print: " + line);
    } else if (line == "stackTrace = [" || line == "]") {
      in_stack = line != "]";
    } else if (in_stack) {
      Words& frames = events_.back().frames;
      frames.insert(frames.begin(), ParseFrame(line));
    } else if (const size_t equals = line.find(" = "); equals != std::string::npos) {
      events_.back().fields[line.substr(0, equals)] = Unquoted(line.substr(equals + 3));
    }
  }
}

std::vector<JfrEvent> JfrFile::Events(const std::string& type) const {
  std::vector<JfrEvent> found;
  for (const JfrEvent& event : events_) {
    if (event.type == type) found.push_back(event);
  }
  return found;
}

JfrEvent JfrFile::Event(const std::string& type) const {
  const std::vector<JfrEvent> found = Events(type);
  if (found.empty()) throw std::runtime_error("the file has no " + type);
  return found.front();
}

Stacks JfrFile::CpuStacks() const {
  Stacks stacks;
  for (const JfrEvent& sample : Events(kCpuSample)) stacks.Add(sample.frames, 1);
  std::puts(stacks.Summary().c_str());
  return stacks;
}

}  // namespace prof
