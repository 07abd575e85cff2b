// What each backend takes, and how: one row for each. docs/push.md has the same in words.
// Context: allocates; never in a signal handler.
#pragma once

#include <absl/strings/string_view.h>

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

#include "control/config.h"
#include "output/proto/part.h"
#include "output/push/http.h"
#include "profile/batch.h"

namespace prof {

// One encoded message, and what a request must say about it.
struct Parcel {
  const Source& source;  // With the labels that BackendRules::fit_process has given it.
  EventKind kind;        // The first, if there are several.
  const ProtoPart& part;
  size_t number;  // Counts the messages of one kind and process, from 1.
  bool compresses;
  absl::string_view message;
};

struct BackendRules {
  absl::string_view path;
  bool speaks_otlp;      // Otherwise pprof.
  bool takes_all_kinds;  // In one message.
  size_t most_samples;
  size_t most_bytes;  // Of a message, uncompressed.
  size_t most_frames;

  bool (*is_retried)(int status);
  // Gives a process's labels, which include host and service, the names that the backend knows.
  Labels (*fit_process)(const Source& source);
  // For pprof: what a sample may keep of its labels.
  Labels (*fit_sample)(const Labels& labels, const Labels& of_process);
  // Null if the names are those in our files.
  std::string (*name_type)(const SampleType& type);
  HttpRequest (*wrap)(const Parcel& parcel);
};

const BackendRules& RulesOf(Backend backend);

// For the files that hold the rows.

extern const BackendRules kPyroscopeRules;
extern const BackendRules kParcaRules;
extern const BackendRules kDatadogRules;
extern const BackendRules kOtlpRules;

struct LabelName {
  const char* ours;
  const char* theirs;
};
Labels WithNames(Labels labels, std::span<const LabelName> names);

// For a protocol that does not list them: timeouts, too many requests, and faults of the server.
bool IsPassingFault(int status);
// In the form of a UUID, and the same for the same bytes.
std::string IdOf(absl::string_view bytes);

}  // namespace prof
