#include "output/memory_journal.h"

#include <cmath>
#include <utility>

namespace prof {

void MemoryJournal::Add(const Batch& batch) {
  writer_.Add(batch, [&](absl::string_view piece) {
    if (!piece.empty()) pieces_.push_back(std::make_shared<std::string>(piece));
  });
}

WindowCopy MemoryJournal::Copy() const {
  JfrWriter::Ending ending = writer_.End();
  return {.header = std::move(ending.header),
          .pieces = pieces_,
          .last_bytes = std::move(ending.last_bytes),
          .jvm_chunks = std::move(ending.jvm_chunks)};
}

void MemoryJournal::WriteTo(ByteSink sink, const JfrWriter::Ending& ending) const {
  const auto write_body = [&](ByteSink body) {
    for (const auto& piece : pieces_) body(*piece);
    return OkStatus();
  };
  ending.WriteFile(write_body, sink).IgnoreError();
}

size_t MemoryJournal::bytes() const {
  constexpr size_t kOverheadOfPiece = 96;
  return writer_.size() + pieces_.size() * kOverheadOfPiece;
}

Profile CopyOfTotals(const Profile& profile) {
  Profile copy(SIZE_MAX / 2);
  const Profile::Process& process = profile.processes().front();
  const std::vector<Profile::Row> rows = profile.Rows();
  const auto add = [&](bool is_snapshot, int64_t start_ns, int64_t end_ns) {
    Batch batch{.source = process.source,
                .start_ns = start_ns,
                .end_ns = end_ns,
                .is_snapshot = is_snapshot,
                .restarts_ids = true,
                .added = profile.definitions()};
    for (const auto& row : rows) {
      if (IsSnapshotKind(row.key.kind) != is_snapshot) continue;
      // The size that keeps the estimated number of objects or waits.
      const bool has_size =
          row.occurrences > 0 && row.occurrences != static_cast<double>(row.count);
      const double size = has_size ? static_cast<double>(row.weight) / row.occurrences : 0;
      batch.samples.push_back({.time_ns = start_ns,
                               .weight = row.weight,
                               .count = row.count,
                               .size = static_cast<uint64_t>(std::llround(size)),
                               .stack = row.key.stack,
                               .thread = row.key.thread,
                               .kind = row.key.kind,
                               .state = row.key.state,
                               .labels = row.key.labels});
    }
    for (size_t kind = 0; kind < kEventKindCount; ++kind) {
      if (IsSnapshotKind(static_cast<EventKind>(kind)) == is_snapshot)
        batch.tallies[kind] = process.tallies[kind];
    }
    if (!is_snapshot) batch.cost = process.cost;
    copy.Add(batch);
  };
  add(/*is_snapshot=*/false, profile.start_ns(), profile.end_ns());
  if (process.snapshot_ns) add(/*is_snapshot=*/true, *process.snapshot_ns, *process.snapshot_ns);
  return copy;
}

}  // namespace prof
