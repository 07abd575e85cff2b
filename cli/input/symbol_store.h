// The unstripped programs, libraries and debug files that --symbols names, by build id.
// Context: allocates and reads files; never in a signal handler. Threads: one.
#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "base/log.h"
#include "binary/symbol_table.h"
#include "cli/input/debug_info.h"

namespace prof {

class SymbolStore {
 public:
  // Each path is a file, or a folder to search with those below it. Fails if one gives no file with
  // a build id.
  static StatusOr<std::shared_ptr<SymbolStore>> Open(const std::vector<std::string>& paths);

  bool Has(const std::string& build_id) const { return builds_.contains(build_id); }

  // As DebugInfo::FramesAt, for a build that it has. Without DWARF there is only the function.
  std::vector<SourceFrame> FramesAt(const std::string& build_id, uint64_t address, Log& log);

  // Warns once for each build.
  void ReportMissing(const std::string& library, const std::string& build_id, Log& log);

 private:
  struct Build {
    std::string path;
    int detail = -1;  // Of several files, the one that has the most is used.
    bool is_loaded = false;
    std::unique_ptr<SymbolTable> symbols;
    std::unique_ptr<DebugInfo> lines;
  };

  bool Add(const std::string& path);
  static void Load(Build& build, Log& log);

  std::map<std::string, Build> builds_;
  std::set<std::string> missing_;
};

}  // namespace prof
