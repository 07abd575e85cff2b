// The HTML report: one file that holds the viewer and every event of a profile, or of two.
// docs/report-data.md describes the data. Context: allocates; never in a signal handler.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "output/byte_sink.h"
#include "output/diff/diff.h"
#include "output/settings.h"
#include "profile/profile.h"

namespace prof {

class DataStream;

inline constexpr uint32_t kPageDataVersion = 1;

struct PageSide {
  const Profile* profile = nullptr;  // With TimeAxis::kKept, if the page is to have a timeline.
  std::string name;                  // What a comparison calls it, such as a file's name.
};

struct PageContents {
  std::vector<PageSide> sides;  // One; or two, before and after.
  const Diff* diff = nullptr;   // For two sides. Its functions must be spelled in the same style.
  bool opens_on_tree = false;
};

void WritePage(const PageContents& contents, const TextStyle& style, ByteSink sink);

// The data alone, as gzip: what a page embeds, and what a server sends to the viewer.
void WritePageData(const PageContents& contents, const TextStyle& style, ByteSink sink);

// What the data starts with, for one who writes its sides by other means.
void WritePageDataHead(const PageContents& contents, const TextStyle& style, DataStream& out);

// A page with no data, whose viewer asks for it under `api`, a relative address.
void WriteServedPage(absl::string_view api, ByteSink sink);

// The formats `flamegraph` and `tree`.
void WriteFlameGraphPage(const Profile& profile, const TextStyle& style, ByteSink sink);
void WriteTreePage(const Profile& profile, const TextStyle& style, ByteSink sink);

}  // namespace prof
